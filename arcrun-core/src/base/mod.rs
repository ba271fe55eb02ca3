//! Helpers that know nothing of workflows.

pub(crate) mod budget;
pub(crate) mod cores;
pub(crate) mod cron;
pub(crate) mod digest;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod options;
pub(crate) mod schema;
pub(crate) mod shutdown;
#[cfg(test)]
pub(crate) mod simulated;
pub(crate) mod text;
pub(crate) mod time;
