//! Reading executions. None of this claims one, so it works beside a live owner.

use super::Engine;
use crate::journal::{Event, JournalEntry, Reader, Summary};
use crate::model::{Error, ErrorKind, Listing, NextAction, Page, Progress, Result, Status, StepPath};
use crate::plan::Plan;
use crate::report::{self, Execution, ExecutionRow, LogRow, Rows, TraceStep, Tracer};
use crate::state::State;
use crate::store::{EntryQuery, StoreResult};

/// Which executions to list.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ExecutionFilter {
    status: Option<Status>,
    workflow: Option<String>,
}

impl ExecutionFilter {
    /// All of them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those of the workflow with this name.
    pub fn workflow(self, name: impl Into<String>) -> Self {
        Self { workflow: Some(name.into()), ..self }
    }
}

impl Engine {
    /// An execution as it stands.
    pub async fn status(&self, id: &str) -> Result<Execution> {
        let entry = self.entry(id).await?;
        if !entry.status.is_finished() {
            return self.report(self.replay(&entry).await?).await;
        }
        let (last, workflow) = (entry.length.saturating_sub(1), entry.workflow.clone());
        match self.reader(entry).read(last).await {
            Ok(JournalEntry { event: Event::Ended(ending), payload, .. }) => {
                Ok(Execution::new(id, &workflow, ending, payload, Vec::new()))
            }
            other => Err(Error::in_execution(id, other.err().unwrap_or_else(|| Reader::damaged(last)))),
        }
    }

    pub(crate) async fn report(&self, mut state: State) -> Result<Execution> {
        let pauses = self.pending_waits(&state).await?.pauses.into_iter().map(|open| open.pause).collect();
        let (ending, output) = state.ended.take().unwrap_or_else(|| (state.ending(state.status(), None), None));
        Ok(Execution::new(&state.origin.id, &state.graph().name, ending, output, pauses))
    }

    /// How far an execution has come. It reads neither the log nor any output.
    pub async fn progress(&self, id: &str) -> Result<Progress> {
        Ok(Summary::of(&self.entry(id).await?).map_err(|fault| Error::in_execution(id, fault))?.progress)
    }

    /// Executions, newest first.
    pub async fn executions(&self, filter: ExecutionFilter, page: Page) -> Result<Listing<ExecutionRow>> {
        let query = EntryQuery {
            namespace: self.namespace().to_owned(),
            status: filter.status,
            workflow: filter.workflow,
            updated_before: None,
            before: page.position()?,
            limit: page.limit + 1,
        };
        Ok(page.cut(self.0.checkpoints.list(&query).await?, |entry| entry.order).map(ExecutionRow::new))
    }

    /// The executions that wait for an answer, newest first, with their pauses.
    pub async fn paused(&self, page: Page) -> Result<Listing<Execution>> {
        let Listing { rows, next_cursor } =
            self.executions(ExecutionFilter::new().status(Status::Paused), page).await?;
        let mut paused = Vec::new();
        for row in rows {
            match self.status(&row.execution_id).await {
                // One that is damaged or gone must not hide the others.
                Err(error) if error.kind() != ErrorKind::StoreUnavailable => {}
                execution => paused.push(execution?),
            }
        }
        Ok(Listing { rows: paused, next_cursor })
    }

    /// The start and the end of each attempt, oldest first, across retries.
    pub async fn logs(&self, id: &str, page: Page) -> Result<Listing<LogRow>> {
        let (from, reader) = (page.position()?.map_or(0, |after| after + 1), self.reader(self.entry(id).await?));
        let rows =
            report::read_log(&reader, from, page.limit + 1).await.map_err(|fault| Error::in_execution(id, fault))?;
        Ok(page.cut(rows, |row| row.id))
    }

    /// The steps since the last start or retry, in order of start. Large values are cut to a preview.
    pub async fn trace(&self, id: &str, page: Page) -> Result<Listing<TraceStep>> {
        let from = page.position()?.map_or(0, |after| after + 1);
        let rows = self.trace_rows(id, Rows::Previews(from..from + page.limit as u64 + 1)).await?;
        Ok(page.cut(rows, |(place, _)| *place).map(|(_, row)| row))
    }

    /// The step at a path such as `post[3]`, or `call/ask` in a child, with its values whole.
    pub async fn step(&self, id: &str, path: &str) -> Result<TraceStep> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("execution `{id}` has no step `{path}`"),
                NextAction::Trace(id.into()),
            )
        };
        let mut found: Option<TraceStep> = None;
        for part in path.split('/') {
            let holder = found.map_or(Some(id.into()), |parent| parent.child_id).ok_or_else(missing)?;
            let rows = self.trace_rows(&holder, Rows::Whole(StepPath::parse(part).ok_or_else(missing)?)).await?;
            found = Some(rows.into_iter().next().ok_or_else(missing)?.1);
        }
        found.ok_or_else(missing)
    }

    /// The workflow that an execution runs.
    pub async fn plan_of(&self, id: &str) -> Result<Plan> {
        let state = State::defined(&self.reader(self.entry(id).await?))
            .await
            .map_err(|fault| Error::in_execution(id, fault))?;
        Ok(state.program.plan.clone())
    }

    async fn trace_rows(&self, id: &str, wanted: Rows) -> Result<Vec<(u64, TraceStep)>> {
        let reader = self.reader(self.entry(id).await?);
        let traced: StoreResult<_> = async {
            let state = State::defined(&reader).await?;
            let mut entries = reader.entries(state.length);
            let mut tracer = Tracer::new(state, wanted);
            while let Some(entry) = entries.next().await? {
                tracer.feed(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
            }
            Ok(tracer.into_rows())
        }
        .await;
        traced.map_err(|fault| Error::in_execution(id, fault))
    }
}
