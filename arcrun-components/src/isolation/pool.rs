//! Gives each job a helper process or a thread, and stops waiting for it at its deadline.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::helper::Helper;
use super::job::{Job, JobError, JobResult, STACK_BYTES, run_catching_panics};

/// Threads that may be stuck before further calls are refused.
const MOST_STUCK: usize = 16;

pub(crate) struct Isolation {
    program: Option<Vec<OsString>>,
    threads: Arc<Semaphore>,
    idle: Mutex<Vec<Helper>>,
}

impl Isolation {
    pub fn new(program: Option<Vec<OsString>>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { program, threads: Semaphore::new(2 * cores + MOST_STUCK).into(), idle: Mutex::default() }
    }

    /// `None` if the job was still running after `limit`.
    pub async fn run(
        &self,
        job: impl Job,
        limit: Duration,
        step: &StepContext,
    ) -> Result<Option<JobResult>, StepError> {
        // First, so that jobs do not spend their time limit waiting for each other.
        step.take_core().await;
        let Some(program) = &self.program else { return self.run_on_a_thread(job, limit, step.clone()).await };
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find_map(Helper::if_alive);
        let mut helper = match idle {
            Some(helper) => helper,
            None => Helper::start(program)
                .await
                .map_err(|error| StepError::new(format!("the helper process cannot start: {error}; retry")))?,
        };
        // On every other way out of here the helper is dropped, which kills it.
        match tokio::time::timeout(limit, helper.run(job, step)).await {
            Ok(Ok(result)) => {
                self.idle.lock().push(helper);
                Ok(Some(result))
            }
            Ok(Err(_)) => Ok(Some(Err(JobError::permanent(
                "its helper process crashed, most likely because it ran out of memory or stack",
            )))),
            Err(_) => Ok(None),
        }
    }

    async fn run_on_a_thread(
        &self,
        job: impl Job,
        limit: Duration,
        step: StepContext,
    ) -> Result<Option<JobResult>, StepError> {
        let stuck =
            |_| StepError::new("too many jobs that timed out are still running; restart the process, then retry");
        let (permit, (finished, result)) =
            (self.threads.clone().try_acquire_owned().map_err(stuck)?, oneshot::channel());
        std::thread::Builder::new().name("arcrun-job".into()).stack_size(STACK_BYTES).spawn(move || {
            let result = run_catching_panics(job, Box::new(move |remark| remark.add_to(&step)));
            drop(permit);
            let _ = finished.send(result);
        })?;
        Ok(tokio::time::timeout(limit, result).await.ok().transpose()?)
    }
}
