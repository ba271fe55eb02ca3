//! Waiting for an execution that somebody else drives.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Handle;
use super::dispatch::has_work;
use crate::engine::Engine;
use crate::model::{Result, Status};
use crate::report::Execution;
use crate::state::State;

const LONGEST_POLL: Duration = Duration::from_millis(250);

impl Engine {
    /// The handle of an execution that is left to a worker.
    pub(crate) async fn queued(&self, state: State) -> Result<Handle> {
        if self.1.detaches {
            return Ok(Handle::ready(self.report(state).await?));
        }
        let (engine, id) = (self.clone(), state.origin.id.clone());
        Ok(Handle::new(&state.origin.id, None, engine.wait_or_take_over(id)))
    }

    /// The worker that it was left to may die first.
    fn wait_or_take_over(self, id: Arc<str>) -> BoxFuture<'static, Result<Execution>> {
        async move {
            let execution = self.wait(&id).await?;
            let is_left = !self.is_worker() && !self.0.stop.is_cancelled() && has_work(&self.entry(&id).await?);
            match if is_left { self.acquire(&id).await? } else { None } {
                Some(handle) => handle.wait().await,
                None => Ok(execution),
            }
        }
        .boxed()
    }

    /// Stays with an execution that has gone from this call to the workers.
    pub(crate) async fn follow(&self, execution: Execution) -> Result<Execution> {
        let id = &execution.execution_id;
        if execution.status != Status::Running || !self.is_dispatched(id).await? {
            return Ok(execution);
        }
        let mut rested = self.wait(id).await?;
        let about_this_call: Vec<_> =
            execution.warnings.into_iter().filter(|warning| !rested.warnings.contains(warning)).collect();
        rested.warnings.extend(about_this_call);
        Ok(rested)
    }

    /// Waits until an execution ends or pauses, whichever process drives it.
    ///
    /// It returns sooner, with the execution as it stands, if nobody is left to drive it or the engine shuts down.
    pub async fn wait(&self, id: &str) -> Result<Execution> {
        let (with_retries, mut pause) = (self.with_retries(), Duration::from_millis(2));
        loop {
            if self.0.stop.is_cancelled() || !with_retries.goes_on(id).await? {
                return self.status(id).await;
            }
            self.0.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
            pause = (pause * 3 / 2).min(LONGEST_POLL);
        }
    }

    /// Whether an execution has work to do, and a live process or worker to do it.
    pub async fn goes_on(&self, id: &str) -> Result<bool> {
        let entry = self.entry(id).await?;
        Ok(has_work(&entry) && self.is_attended(&entry).await?)
    }
}
