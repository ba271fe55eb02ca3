//! Runs executions.

mod callbacks;
mod cancel;
mod children;
mod dispatch;
pub(crate) mod driver;
mod handle;
mod lease;
mod presence;
pub(crate) mod requests;
mod resume;
mod retry;
mod run;
mod sessions;
mod statistics;
mod waiting;

pub use callbacks::{Callback, CalledBack};
pub use handle::Handle;
pub(crate) use lease::Lease;
pub use requests::{Request, Resume, Retry, Run, Workflow};
pub(crate) use resume::schema_violation;
pub(crate) use sessions::Launch;
pub use statistics::Statistics;
