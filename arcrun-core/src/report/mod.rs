//! What the engine tells about executions and workflows. Each type serializes as the interfaces show it.
//!
//! This layer claims no execution, and writes nothing but the index of labels.

mod details;
mod diagram;
mod diff;
mod execution;
mod filter;
pub(crate) mod labels;
mod listing;
mod log;
mod outline;
mod overview;
mod pause;
mod reply;
mod reports;
mod sink;
mod sink_queue;
mod status;
mod step;
mod timeline;
mod trace;
mod tracer;
mod waits;

pub use details::Details;
pub use diagram::{DiagramFormat, Sketch, SketchEdge};
pub use diff::{Change, Diff};
pub use execution::{Execution, LimitWait, Report};
pub use filter::ExecutionFilter;
pub(crate) use listing::executions;
pub use listing::{Asking, ExecutionRow};
pub use log::LogRow;
pub(crate) use log::logs;
pub use outline::AttemptSpan;
pub use overview::{Backlog, Histogram, StatusCounts};
pub use pause::Pause;
pub use reply::Reply;
pub(crate) use reports::Reports;
pub(crate) use sink::attempt_in;
pub use sink::{ExecutionEvent, Phase, ProgressEvent, ProgressSink};
pub(crate) use sink_queue::{SinkEvent, SinkQueue};
pub(crate) use status::progress;
pub use step::{StepStatus, TraceStep};
pub(crate) use timeline::Outlines;
pub use timeline::{Items, Timeline, TimelineRow, Timer};
pub(crate) use tracer::{Rows, Tracer};
pub(crate) use waits::{LocatedPause, PendingWaits, find_closed_pause};
