//! The contracts of the store traits, as suites that any store can run, your own too.
//!
//! Each suite works in namespaces whose names start with `contract-`, which must be empty. As a test does, it panics at
//! the first broken promise, and at a check that has not ended after two minutes. It needs a Tokio runtime with timers.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! let store = arcrun_core::store::MemoryStore::new();
//! arcrun_store::contract::check_checkpoint_store(&store).await;
//! arcrun_store::contract::check_block_store(&store).await;
//! # }
//! ```

#![allow(clippy::unwrap_used, reason = "a suite reports a broken promise by panicking")]

mod blocks;
mod checkpoints;

pub use blocks::check_block_store;
pub use checkpoints::check_checkpoint_store;

/// Far longer than any check takes, so only a wake-up that is missed reaches it.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);

macro_rules! run_checks {
    ($store:ident: $($check:ident),+ $(,)?) => {$(
        let ended = tokio::time::timeout($crate::contract::PATIENCE, Box::pin($check($store))).await;
        assert!(ended.is_ok(), "the store never let this check end: {}", stringify!($check));
    )+};
}
use run_checks;
