//! What a server needs around executions: API keys, webhook tokens, the worker loop, schedules and retention.

pub(crate) mod keys;
pub(crate) mod retention;
mod schedules;
mod signatures;
pub(crate) mod webhooks;
pub(crate) mod worker;

pub use keys::{ApiKey, Scope};
pub use retention::Pruned;
pub(crate) use retention::Retention;
pub use webhooks::Delivery;
