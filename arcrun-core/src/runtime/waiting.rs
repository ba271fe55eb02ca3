//! Waiting for an execution that somebody else drives.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use super::dispatch::has_work;
use super::{Handle, Initiator, Runtime};
use crate::model::{Result, Status, Warning};
use crate::report::Report;
use crate::state::State;

/// How long a finished call waits for its events to be heard.
const SINK_TIMEOUT: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_millis(250);

impl Runtime {
    /// The handle of an execution that is left to a worker.
    pub(crate) async fn queued(&self, state: &State, is_remote: bool, initiator: Initiator) -> Result<Handle> {
        if initiator == Initiator::DetachedCaller {
            return Ok(Handle::ready(self.reports().of_state(state).await?));
        }
        let (runtime, id) = (self.clone(), state.origin.id.clone());
        if is_remote {
            return Ok(Handle::new(&state.origin.id, None, async move { runtime.wait(&id).await }));
        }
        Ok(Handle::new(&state.origin.id, None, runtime.wait_or_take_over(id, initiator)))
    }

    /// The worker that it was left to may die first.
    pub(super) fn wait_or_take_over(self, id: Arc<str>, initiator: Initiator) -> BoxFuture<'static, Result<Report>> {
        async move {
            let report = self.wait(&id).await?;
            let is_left =
                !self.is_worker() && !self.process.shutdown.has_begun() && has_work(&self.store.entry(&id).await?);
            match if is_left { self.acquire(&id, initiator).await? } else { None } {
                Some(handle) => handle.report().await,
                None => Ok(report),
            }
        }
        .boxed()
    }

    /// Makes a handle wait for whoever drives its execution next, and for the sink.
    pub(super) fn followed(&self, handle: Handle) -> Handle {
        let runtime = self.clone();
        handle.then(|report| async move {
            let mut report = runtime.follow(report).await?;
            // An engine that was given no store has said so at the start.
            if report.status == Status::Paused && runtime.process.has_store && !runtime.store.checkpoints().is_durable()
            {
                let message = "the store is in memory, so this pause is lost when the process ends";
                report.execution.warnings.push(Warning::new(Warning::RESUME_DEGRADED, message));
            }
            join_all(runtime.process.sinks.iter().map(|sink| sink.drain(SINK_TIMEOUT))).await;
            Ok(report)
        })
    }

    /// Stays with an execution that has gone from this call to the workers.
    async fn follow(&self, report: Report) -> Result<Report> {
        let id = &report.execution_id;
        if report.status != Status::Running || !self.is_dispatched(id).await? {
            return Ok(report);
        }
        let mut settled = self.wait(id).await?;
        let about_this_call: Vec<_> =
            report.execution.warnings.into_iter().filter(|warning| !settled.warnings.contains(warning)).collect();
        settled.execution.warnings.extend(about_this_call);
        Ok(settled)
    }

    pub async fn wait(&self, id: &str) -> Result<Report> {
        let (retrying, mut pause) = (self.with_retries(), Duration::from_millis(2));
        loop {
            if self.process.shutdown.has_begun() || !retrying.goes_on(id).await? {
                return self.reports().status(id).await;
            }
            self.process.shutdown.sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_POLL);
        }
    }

    pub async fn goes_on(&self, id: &str) -> Result<bool> {
        let entry = self.store.entry(id).await?;
        Ok(has_work(&entry) && self.is_attended(&entry).await?)
    }
}
