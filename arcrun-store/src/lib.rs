//! Durable stores for the arcrun workflow engine, and the suites that check any store.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = arcrun_store::SqliteStore::open(folder.path().join("runs.db"))?;
//! let engine = arcrun_core::Engine::builder().store(store).require_resume(true).build()?;
//! # Ok(()) }
//! ```

#[cfg(feature = "contract")]
pub mod contract;
#[cfg(feature = "sqlite")]
mod copy;
mod encrypted;
#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
mod entry;
#[cfg(feature = "sqlite")]
mod location;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod notifier;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(any(feature = "postgres", feature = "redis", feature = "sqlite"))]
#[cfg_attr(not(feature = "sqlite"), allow(dead_code, reason = "only a copy uses it"))]
mod whole;

#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
#[cfg(feature = "sqlite")]
pub use copy::{Copied, copy};
pub use encrypted::EncryptedCredentials;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::{Durability, SqliteStore};

/// What the other arcrun crates share with this one. Like every hidden item, it may change in any release.
#[cfg(feature = "sqlite")]
#[doc(hidden)]
pub mod internal {
    pub use crate::copy::copy_between;
    pub use crate::location::{Location, OpenStore, usual_key_file};
}
