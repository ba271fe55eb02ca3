//! What the engine tells about executions and workflows. Each type serializes as the interfaces show it.

mod diagram;
mod diff;
mod execution;
mod log;
mod pause;
mod sink;
mod trace;

pub use diagram::DiagramFormat;
pub use diff::{Change, Diff};
pub use execution::{Execution, ExecutionRow};
pub use log::LogRow;
pub(crate) use log::read_log;
pub use pause::Pause;
pub use sink::{Phase, ProgressEvent, ProgressSink};
pub(crate) use sink::{SinkQueue, attempt_in};
pub(crate) use trace::{Rows, Tracer};
pub use trace::{StepStatus, TraceStep};
