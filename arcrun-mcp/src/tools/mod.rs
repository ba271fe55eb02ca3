//! The tools. They hold no rules: each calls the engine and says what to call next.

mod batches;
mod call;
mod coordination;
mod discover;
mod dispatch;
mod executions;
mod extend;
mod files;
mod learn;
mod waiting;
mod workflows;

pub(crate) use call::Call;
pub(crate) use dispatch::name_for_telemetry;
