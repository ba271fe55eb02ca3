//! Operating an engine: workers, shutdown, pruning, statistics and telemetry.

use std::path::Path;
use std::time::Duration;

use super::Engine;
use crate::base::time;
use crate::documents::{Document, Feedback, IssueType};
use crate::model::{Author, Error, ErrorKind, Listing, Page, Result};
use crate::runtime::{LimitRow, Statistics, Worker, WorkerRow};
use crate::services::{self, Pruned, retention};
use crate::telemetry::TelemetryEvent;

impl Engine {
    /// Starts a worker in the background. Until the [shutdown](Self::shutdown), it drives the executions that were dispatched
    /// to workers and whose components it has, fires their timers, and starts each tick of a stored `cron` workflow.
    ///
    /// It gives the engine for a server to use: whatever that engine starts is dispatched to workers too, so any of them resumes it
    /// after a crash.
    pub async fn start_worker(&self, worker: Worker) -> Result<Self> {
        let started = services::worker::start(&self.runtime, worker, self.caller.clone(), self.retention.clone());
        Ok(Self { runtime: started.await?, ..self.clone() })
    }

    /// The workers that are alive and work for this namespace, newest first.
    pub async fn workers(&self) -> Result<Vec<WorkerRow>> {
        self.runtime.live_workers().await
    }

    /// Fails unless the store takes a write.
    pub async fn check_store(&self) -> Result<()> {
        Ok(self.health.check(self.store()).await?)
    }

    /// Writes every namespace of the store, as it is at one moment, to a new SQLite file. Work goes on meanwhile.
    pub async fn back_up(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.caller.author == Author::Agent {
            return Err(Error::new(
                ErrorKind::Forbidden,
                "an agent cannot back up the store",
                "ask a person to run `arcrun backup`",
            ));
        }
        if self.store().checkpoints().back_up(path.as_ref()).await? {
            return Ok(());
        }
        let next = "check the store; a server has backups of its own, and `arcrun copy --to FILE` copies it while nothing runs";
        Err(Error::new(ErrorKind::NotFound, "there is no SQLite store to back up", next))
    }

    /// How many executions of the namespace wait for a worker.
    pub async fn queue_depth(&self) -> Result<u64> {
        self.runtime.queue_depth().await
    }

    /// The keys of the limits that something holds or waits for.
    pub async fn limits(&self, page: Page) -> Result<Listing<LimitRow>> {
        self.runtime.limits(page).await
    }

    /// Waits until this engine drives nothing: neither an execution whose handle was dropped, nor a child that nobody waits for.
    pub async fn idle(&self) {
        self.runtime.idle().await;
    }

    /// Stops for good, and leaves each execution resumable. From then on a start, a resume or a retry is an error, and reads
    /// still work. Each sink gets five seconds to catch up, and is then told how much it missed.
    ///
    /// Calls in flight get a second to finish, or
    /// their worker's [grace](Worker::grace).
    pub async fn shutdown(&self) {
        self.runtime.shutdown().await;
    }

    /// The [address](crate::EngineBuilder::public_url) at which others reach the engine's HTTP routes.
    pub fn public_url(&self) -> Option<&str> {
        self.runtime.process.public_url.as_deref()
    }

    /// Removes the executions that finished longer ago than this, expired cached results and events, and the [files](crate::Files) that
    /// only they held. Their idempotency keys
    /// [stay used](crate::EngineBuilder::key_retention).
    ///
    /// A child stays as long as its parent does, since a retry of the parent needs it. The store gives the freed disk space back.
    pub async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let pruned = retention::prune(&self.runtime, older_than, self.retention.keep_keys_for).await?;
        retention::give_space_back(&self.runtime).await;
        Ok(pruned)
    }

    /// Removes an execution that no process is running, with its children, and frees its idempotency key. It needs no
    /// readable journal. A child whose parent has not finished is refused.
    pub async fn delete_execution(&self, id: &str) -> Result<()> {
        self.runtime.remove(id).await.map(drop)
    }

    /// Like [`delete_execution`](Self::delete_execution), and counts what went and gives its disk space back.
    #[doc(hidden)]
    pub async fn prune_execution(&self, id: &str) -> Result<Pruned> {
        let executions = self.runtime.remove(id).await?;
        let pruned = Pruned { executions, files: self.files().sweep(time::now()).await?, ..Pruned::default() };
        retention::give_space_back(&self.runtime).await;
        Ok(pruned)
    }

    /// What this engine and its clones have done in the namespace.
    pub fn statistics(&self) -> Statistics {
        self.runtime.statistics()
    }

    /// The events of the engine's own key, or those with no key, newest first. They are kept 90 days, and only about the latest 10,000 of a namespace.
    pub async fn telemetry(&self, page: Page) -> Result<Listing<Document>> {
        self.documents().telemetry_of(&self.caller.client_info.key, page).await
    }

    /// Stores the events of the last second now, as a [shutdown](Self::shutdown) does.
    pub async fn store_telemetry(&self) {
        self.runtime.process.telemetry.flush().await;
    }

    /// Adds the call of an MCP tool to the telemetry.
    #[doc(hidden)]
    pub fn record_tool_call(&self, tool: &str, error: Option<ErrorKind>, duration: Duration) {
        let event =
            TelemetryEvent { event_type: "mcp_tool_call", workflow: None, component: Some(tool), error, duration };
        self.runtime.process.telemetry.record(self.store().namespace(), &self.caller.client_info, event);
    }

    /// Stores a report as a block of the type `agent-feedback`, which workflows can read.
    pub async fn report_feedback(&self, feedback: Feedback) -> Result<Document> {
        let helped = match feedback.skill.as_ref().filter(|_| feedback.issue_type == IssueType::SuccessStory) {
            Some(slug) => Some(self.catalog().skill(slug).await?),
            None => None,
        };
        let report = self.documents().add_feedback(feedback, &self.caller.client_info.client).await?;
        if let Some(skill) = helped {
            self.catalog().count_success(&skill, &report.id).await?;
        }
        Ok(report)
    }
}
