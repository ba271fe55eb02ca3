//! What a job is, and what it gives back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arcrun_core::{StepContext, StepError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::refuse;

/// Twice the most that a script may use, since QuickJS aborts the process if it overruns the real stack.
pub(crate) const STACK_BYTES: usize = 16 << 20;

/// Work that can be sent to another process as JSON.
pub(crate) trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// Tells a helper process which kind of job it got. One word, which no other kind has.
    const NAME: &str;

    fn run(self, remark: Remarks) -> JobResult;
}

/// JSON text, or why there is none.
pub(crate) type JobResult = Result<String, JobError>;

#[derive(Serialize, Deserialize)]
pub(crate) struct JobError {
    pub message: String,
    pub is_permanent: bool,
}

/// What a job says beside its result.
#[derive(Serialize, Deserialize)]
pub(crate) enum Remark {
    /// A line for the trace.
    Note(String),
    Warning {
        code: String,
        message: String,
    },
}

pub(crate) type Remarks = Box<dyn Fn(Remark)>;

impl Remark {
    pub fn warning(code: &str, message: impl Into<String>) -> Self {
        Self::Warning { code: code.into(), message: message.into() }
    }

    pub(super) fn add_to(self, step: &StepContext) {
        match self {
            Self::Note(line) => step.note(&line),
            Self::Warning { code, message } => step.warn(&code, &message),
        }
    }
}

impl JobError {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_permanent: true }
    }
}

impl From<JobError> for StepError {
    fn from(failure: JobError) -> Self {
        if failure.is_permanent { refuse(failure.message) } else { Self::new(failure.message) }
    }
}

pub(super) fn run_catching_panics(job: impl Job, remark: Remarks) -> JobResult {
    catch_unwind(AssertUnwindSafe(|| job.run(remark)))
        .unwrap_or_else(|_| Err(JobError::permanent("its input is damaged in a way that cannot be read past")))
}
