//! The handlers. They hold no rules: each calls the engine and shapes what it gives.

pub(crate) mod batches;
pub(crate) mod components;
pub(crate) mod coordination;
pub(crate) mod events;
pub(crate) mod executions;
pub(crate) mod files;
pub(crate) mod mcp;
pub(crate) mod metrics;
pub(crate) mod schedules;
pub(crate) mod service;
pub(crate) mod triggers;
mod waiting;
pub(crate) mod workflows;
