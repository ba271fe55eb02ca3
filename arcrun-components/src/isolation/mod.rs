//! Runs work that may never return, or may take its process down: scripts, and parsers of strangers' files.
//!
//! With a helper program, the work runs in a process that is kept between calls and killed at a deadline. Without one it
//! runs on a thread, which can only be left behind.

mod helper;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, oneshot};

use helper::Helper;
pub use helper::serve_as_helper;

/// Twice the most that a script may use, since QuickJS aborts the process if it overruns the real stack.
pub(crate) const STACK_BYTES: usize = 16 << 20;
/// Threads that may be stuck before further calls are refused.
const MOST_STUCK: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    #[cfg(feature = "js")]
    Script(crate::code::Script),
    #[cfg(feature = "documents")]
    Parse(crate::documents::Unparsed),
}

/// JSON text, or why there is none.
pub(crate) type Performed = Result<String, Failure>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub message: String,
    pub is_permanent: bool,
}

/// Takes a line for the trace.
pub(crate) type Note = Box<dyn Fn(String)>;

impl Job {
    fn perform(self, note: Note) -> Performed {
        let performed = catch_unwind(AssertUnwindSafe(|| match self {
            #[cfg(feature = "js")]
            Self::Script(script) => script.run(note),
            #[cfg(feature = "documents")]
            Self::Parse(document) => document.parse(&note),
        }));
        performed.unwrap_or_else(|_| Err(Failure::permanent("its input is damaged in a way that cannot be read past")))
    }
}

impl Failure {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_permanent: true }
    }
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        if failure.is_permanent { crate::support::refuse(failure.message) } else { Self::new(failure.message) }
    }
}

pub(crate) struct Isolation {
    program: Option<Vec<OsString>>,
    /// One for each core, so that jobs do not spend their time limit waiting for each other.
    turns: Semaphore,
    threads: Arc<Semaphore>,
    idle: Mutex<Vec<Helper>>,
}

impl Isolation {
    pub fn new(program: Option<Vec<OsString>>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            program,
            turns: Semaphore::new(cores),
            threads: Semaphore::new(2 * cores + MOST_STUCK).into(),
            idle: Mutex::default(),
        }
    }

    /// `None` if the job was still running after `limit`.
    pub async fn run(&self, job: Job, limit: Duration, step: &StepContext) -> Result<Option<Performed>, StepError> {
        let _turn = self.turns.acquire().await?;
        let Some(program) = &self.program else { return self.run_on_a_thread(job, limit, step.clone()).await };
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find_map(Helper::if_alive);
        let mut helper = match idle {
            Some(helper) => helper,
            None => Helper::start(program)
                .await
                .map_err(|error| StepError::new(format!("the helper process cannot start: {error}; retry")))?,
        };
        // On every other way out of here the helper is dropped, which kills it.
        match tokio::time::timeout(limit, helper.perform(&job, step)).await {
            Ok(Ok(performed)) => {
                self.idle.lock().push(helper);
                Ok(Some(performed))
            }
            Ok(Err(_)) => {
                Ok(Some(Err(Failure::permanent("its helper process crashed, most likely for want of memory or stack"))))
            }
            Err(_) => Ok(None),
        }
    }

    async fn run_on_a_thread(
        &self,
        job: Job,
        limit: Duration,
        step: StepContext,
    ) -> Result<Option<Performed>, StepError> {
        let stuck =
            |_| StepError::new("too many jobs that timed out are still running; restart the process, then retry");
        let (thread, (finished, performed)) =
            (self.threads.clone().try_acquire_owned().map_err(stuck)?, oneshot::channel());
        std::thread::Builder::new().name("arcrun-job".into()).stack_size(STACK_BYTES).spawn(move || {
            let performed = job.perform(Box::new(move |line| step.note(&line)));
            drop(thread);
            let _ = finished.send(performed);
        })?;
        Ok(tokio::time::timeout(limit, performed).await.ok().transpose()?)
    }
}
