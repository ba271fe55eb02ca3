//! Lists of executions.

use serde::Serialize;

use super::{Report, Reports};
use crate::base::time;
use crate::journal::Summary;
use crate::model::{ErrorKind, Listing, Page, Progress, Result, Status};
use crate::store::{Entry, EntryQuery, Store};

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

/// An execution as a list shows it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExecutionRow {
    /// Its id.
    pub execution_id: String,
    /// Its workflow's name.
    pub workflow: String,
    /// Where it stands.
    pub status: Status,
    /// How far it has come; `None` if its summary cannot be read.
    pub progress: Option<Progress>,
    /// How many of its loop items have failed. A child that succeeded with failed items counts as one.
    pub failed_items: u64,
    /// The execution whose child it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// Whether a live process is driving it.
    pub owned: bool,
    /// When it started, in RFC 3339.
    pub created_at: String,
    /// When it last changed, in RFC 3339.
    pub updated_at: String,
}

impl ExecutionRow {
    fn new(entry: Entry) -> Self {
        let summary = Summary::of(&entry).ok();
        Self {
            execution_id: entry.key.id,
            workflow: entry.workflow,
            status: entry.status,
            progress: summary.as_ref().map(|summary| summary.progress),
            failed_items: summary
                .as_ref()
                .map_or(0, |summary| summary.progress.items.failed + summary.incomplete_children.unwrap_or(0)),
            parent_id: summary.and_then(|summary| summary.parent).map(|parent| parent.id),
            owned: entry.owned,
            created_at: time::rfc3339(entry.created_at),
            updated_at: time::rfc3339(entry.updated_at),
        }
    }
}

pub(crate) async fn executions(store: &Store, filter: ExecutionFilter, page: Page) -> Result<Listing<ExecutionRow>> {
    let ExecutionFilter { status, workflow } = filter;
    let query =
        EntryQuery { status, workflow, before: page.position()?, limit: page.limit + 1, ..EntryQuery::default() };
    Ok(page.cut(store.list(query).await?, |entry| entry.order).map(ExecutionRow::new))
}

impl Reports<'_> {
    pub async fn paused(self, page: Page) -> Result<Listing<Report>> {
        let Listing { rows, next_cursor } =
            executions(self.store, ExecutionFilter::new().status(Status::Paused), page).await?;
        let mut paused = Vec::new();
        for row in rows {
            match self.status(&row.execution_id).await {
                // One that is damaged or gone must not hide the others.
                Err(error) if error.kind() != ErrorKind::StoreUnavailable => {}
                report => paused.push(report?),
            }
        }
        Ok(Listing { rows: paused, next_cursor })
    }
}
