//! Services around executions.

mod feedback;
mod keys;
mod retention;
mod schedules;
mod worker;

pub use feedback::{Feedback, IssueType};
pub use keys::{ApiKey, Scope};
pub use retention::Pruned;
pub use worker::Worker;
pub(crate) use worker::{SET_ASIDE, WorkerState};
