//! Starting, resuming, retrying and stopping executions.

use super::Engine;
use crate::dry_run::{self, Preview};
use crate::model::Result;
use crate::report::Execution;
use crate::runtime::{Callback, CalledBack, Event, Handle, Request, Resume, Retry, Run, Sent};
use crate::services::{Batch, BatchHandle, batches};

impl Engine {
    /// Runs a workflow until it ends or pauses. If its id is that of an unfinished execution, that one is resumed.
    /// After a crash, repeat a run only if it has [`Run::once`] or an idempotency key.
    ///
    /// An execution that fails is still `Ok`; [`Execution::output_as`] makes an error of it. Dropping the future
    /// leaves the execution running in the background.
    pub async fn run(&self, run: Run) -> Result<Execution> {
        self.start(run).await?.wait().await
    }

    /// Answers a pause, or resumes after a crash or a breakpoint, until the execution ends or pauses again.
    ///
    /// If another process is driving it, that one gets the answer, and the execution is reported as it stands.
    pub async fn resume(&self, resume: Resume) -> Result<Execution> {
        self.start(resume).await?.wait().await
    }

    /// Runs what did not succeed in a finished execution, and whatever then has different parameters.
    ///
    /// A step keeps its idempotency key if an earlier call of it may have had its effect.
    pub async fn retry(&self, retry: Retry) -> Result<Execution> {
        self.start(retry).await?.wait().await
    }

    /// Like [`run`](Self::run), [`resume`](Self::resume) or [`retry`](Self::retry), but returns once the request is stored.
    pub async fn start(&self, request: impl Into<Request>) -> Result<Handle> {
        let request = request.into();
        if request.is_run() {
            self.retention.apply(&self.runtime);
        }
        self.runtime.start(request, self.caller.clone()).await
    }

    /// Gives a callback to the execution that waits for its task. It returns once that is stored.
    pub async fn call_back(&self, callback: Callback) -> Result<CalledBack> {
        self.runtime.call_back(callback, self.caller.clone()).await
    }

    /// Stores an event, and tells every execution that waits for its name. Once this returns, no crash keeps it from them.
    ///
    /// A worker then drives those that were dispatched to workers. Any other takes it at its next [`resume`](Self::resume).
    pub async fn send_event(&self, event: Event) -> Result<Sent> {
        self.runtime.send_event(event).await
    }

    /// Stops an execution's running steps, closes its pauses and cancels its children, whichever process drives it.
    ///
    /// It returns once that is stored and its undos have run. A worker's engine waits at most 10 s for those. Cancelling twice
    /// is a no-op.
    pub async fn cancel(&self, id: &str) -> Result<Execution> {
        self.reports().complete(self.runtime.cancel(id, true, self.caller.author).await?).await
    }

    /// Like [`cancel`](Self::cancel), but it runs no undo, and stops one that is under way. An agent cannot use it.
    pub async fn cancel_without_undo(&self, id: &str) -> Result<Execution> {
        self.reports().complete(self.runtime.cancel(id, false, self.caller.author).await?).await
    }

    /// Chooses the executions that fit a filter now, and retries, cancels or prunes them in the background.
    ///
    /// One that is refused stops no other. A batch is not stored: after a crash, send it again for those that still fit.
    pub async fn start_batch(&self, batch: Batch) -> Result<BatchHandle> {
        batches::start(&self.runtime, batch, self.caller.clone()).await
    }

    /// Waits until an execution ends or pauses, whichever process drives it.
    ///
    /// It returns sooner, with the execution as it stands, if nobody is left to drive it or the engine shuts down.
    pub async fn wait(&self, id: &str) -> Result<Execution> {
        self.reports().complete(self.runtime.wait(id).await?).await
    }

    /// Whether an execution has work to do, and a live process or worker to do it.
    pub async fn goes_on(&self, id: &str) -> Result<bool> {
        self.runtime.goes_on(id).await
    }

    /// Shows what a run would do. It writes nothing and sends nothing.
    pub async fn preview(&self, run: Run) -> Result<Preview> {
        dry_run::preview(&self.runtime, run, false, &self.caller).await
    }

    /// Like [`preview`](Self::preview), but it really runs the steps that only read, such as a GET, and the children that
    /// do no more. So the writes are shown with their real values.
    pub async fn preview_with_reads(&self, run: Run) -> Result<Preview> {
        dry_run::preview(&self.runtime, run, true, &self.caller).await
    }

    /// Shows which steps a retry would reuse, and which it would run. It writes nothing and sends nothing.
    pub async fn preview_retry(&self, retry: Retry) -> Result<Preview> {
        dry_run::preview_retry(&self.runtime, retry, self.caller.author).await
    }
}
