//! Runs jobs that may never return, or may take their process down, such as scripts and parsers of untrusted files.
//!
//! With a helper program, a job runs in a process that is kept between calls and killed at a deadline. Without one it
//! runs on a thread, which cannot be killed. This module knows no particular job: `jobs.rs` lists them.

mod helper;
mod job;
mod pool;

pub(crate) use helper::{JobKind, serve};
#[cfg(feature = "js")]
pub(crate) use job::STACK_BYTES;
pub(crate) use job::{Job, JobError, JobResult, Remark, Remarks};
pub(crate) use pool::Isolation;
