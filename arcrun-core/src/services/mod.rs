//! What a server needs around executions: API keys, webhook tokens, the worker loop, schedules, batches and retention.

pub(crate) mod batches;
mod health;
pub(crate) mod keys;
pub(crate) mod retention;
pub(crate) mod schedules;
mod signatures;
pub(crate) mod webhooks;
pub(crate) mod worker;

pub use batches::{Batch, BatchError, BatchHandle, BatchProgress, BatchReport};
pub(crate) use health::Health;
pub use keys::{ApiKey, Scope};
pub use retention::Pruned;
pub(crate) use retention::Retention;
pub use schedules::ScheduleRow;
pub use webhooks::Delivery;
