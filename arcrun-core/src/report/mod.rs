//! What the engine tells about executions and workflows. Each type serializes as the interfaces show it.
//!
//! This layer only reads: it claims no execution, and writes nothing.

mod diagram;
mod diff;
mod execution;
mod listing;
mod log;
mod pause;
mod reply;
mod reports;
mod sink;
mod sink_queue;
mod status;
mod step;
mod trace;
mod tracer;
mod waits;

pub use diagram::DiagramFormat;
pub use diff::{Change, Diff};
pub use execution::{Execution, LimitWait, Report};
pub(crate) use listing::executions;
pub use listing::{ExecutionFilter, ExecutionRow};
pub use log::LogRow;
pub(crate) use log::logs;
pub use pause::Pause;
pub use reply::Reply;
pub(crate) use reports::Reports;
pub(crate) use sink::attempt_in;
pub use sink::{ExecutionEvent, Phase, ProgressEvent, ProgressSink};
pub(crate) use sink_queue::{SinkEvent, SinkQueue};
pub(crate) use status::progress;
pub use step::{StepStatus, TraceStep};
pub(crate) use tracer::{Rows, Tracer};
pub(crate) use waits::{LocatedPause, PendingWaits, find_closed_pause};
