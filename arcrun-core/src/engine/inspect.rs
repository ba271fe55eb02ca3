//! Reading executions. None of this claims one, so it works beside a live owner.

use super::Engine;
use crate::model::{Listing, Page, Progress, Result};
use crate::plan::Plan;
use crate::replay;
use crate::report::{self, Details, Execution, ExecutionFilter, ExecutionRow, LogRow, Pause, TraceStep};

impl Engine {
    /// An execution as it stands.
    pub async fn status(&self, id: &str) -> Result<Execution> {
        self.reports().complete(self.reports().status(id).await?).await
    }

    /// What an execution was given, by whom and when.
    pub async fn details(&self, id: &str) -> Result<Details> {
        self.reports().details(id).await
    }

    /// How far an execution has come. It reads neither the log nor any output.
    pub async fn progress(&self, id: &str) -> Result<Progress> {
        report::progress(self.store(), id).await
    }

    /// Executions, newest first.
    pub async fn executions(&self, filter: ExecutionFilter, page: Page) -> Result<Listing<ExecutionRow>> {
        report::executions(self.store(), filter, page).await
    }

    /// The executions that wait for an answer, newest first, with their pauses.
    pub async fn paused(&self, page: Page) -> Result<Listing<Execution>> {
        let (Listing { rows: reports, next_cursor }, mut rows) = (self.reports().paused(page).await?, Vec::new());
        for report in reports {
            rows.push(self.reports().complete(report).await?);
        }
        Ok(Listing { rows, next_cursor })
    }

    /// The open pauses of an execution and of its children, in the order of [`Execution::pauses`].
    pub async fn pauses(&self, id: &str, page: Page) -> Result<Listing<Pause>> {
        self.reports().pauses(id, page).await
    }

    /// The start and the end of each attempt, oldest first, across retries.
    pub async fn logs(&self, id: &str, page: Page) -> Result<Listing<LogRow>> {
        report::logs(self.store(), id, page).await
    }

    /// The steps since the last start or retry, in order of start. Large values are cut to a preview.
    ///
    /// A page ends before its limit if its values would take a quarter of the [memory budget](crate::EngineBuilder::memory_budget).
    pub async fn trace(&self, id: &str, page: Page) -> Result<Listing<TraceStep>> {
        self.reports().trace(id, page).await
    }

    /// Like [`trace`](Self::trace), from the first start on and through every retry, with a row for each attempt.
    pub async fn trace_history(&self, id: &str, page: Page) -> Result<Listing<TraceStep>> {
        self.reports().history(id, page).await
    }

    /// The step at a path such as `post[3]`, or `call/ask` in a child, with its values whole.
    pub async fn step(&self, id: &str, path: &str) -> Result<TraceStep> {
        self.reports().step(id, path).await
    }

    /// The workflow that an execution runs.
    pub async fn plan_of(&self, id: &str) -> Result<Plan> {
        Ok(replay::definition(self.store(), &self.store().entry(id).await?).await?.program.plan.clone())
    }
}
