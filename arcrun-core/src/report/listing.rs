//! Lists of executions.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::Serialize;

use super::{ExecutionFilter, Pause, Report, Reports, labels};
use crate::base::time;
use crate::journal::Summary;
use crate::model::{ErrorKind, Listing, Page, Progress, Result, Status};
use crate::store::{Entry, Store};

/// Of one execution, in a list of questions.
const LISTED_QUESTIONS: usize = 5;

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
    /// Whether workers take it up when it is due.
    pub dispatched: bool,
    /// The start of its error, if it has failed. The first release stored none for lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// When it started, in RFC 3339.
    pub created_at: String,
    /// When it last changed, in RFC 3339.
    pub updated_at: String,
    /// Its labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// An execution that waits for somebody to decide.
#[derive(Debug, Clone)]
pub struct Asking {
    /// The execution.
    pub execution: ExecutionRow,
    /// Its first few questions and doubts. Those of a child are listed with the child.
    pub questions: Vec<Pause>,
    /// How many it has.
    pub count: usize,
}

impl ExecutionRow {
    pub(crate) async fn read(store: &Store, entry: Entry) -> Self {
        let summary = Summary::of(&entry).ok();
        Self {
            labels: labels::of(store, &entry).await,
            execution_id: entry.key.id,
            workflow: entry.workflow,
            status: entry.status,
            progress: summary.as_ref().map(|summary| summary.progress),
            failed_items: summary.as_ref().map_or(0, Summary::failed_items),
            error: summary.as_ref().and_then(|summary| summary.error.clone()),
            dispatched: entry.needs.is_some(),
            parent_id: summary.and_then(|summary| summary.parent).map(|parent| parent.id),
            owned: entry.owned,
            created_at: time::rfc3339(entry.created_at),
            updated_at: time::rfc3339(entry.updated_at),
        }
    }
}

pub(crate) async fn executions(store: &Store, filter: ExecutionFilter, page: Page) -> Result<Listing<ExecutionRow>> {
    let Listing { rows, next_cursor } = filter.find(store, &page, |_| true).await?;
    Ok(Listing { rows: join_all(rows.into_iter().map(|entry| ExecutionRow::read(store, entry))).await, next_cursor })
}

impl Reports<'_> {
    /// Those that still run beside their questions come first. A cursor is a status, and a position among those that have it.
    pub async fn asking(self, page: Page) -> Result<Listing<Asking>> {
        let (status, position) =
            page.cursor.as_deref().and_then(|cursor| cursor.split_once(':')).unwrap_or(("running", ""));
        let (mut status, mut cursor) =
            (status.parse()?, Some(position.to_owned()).filter(|position| !position.is_empty()));
        let asks = |entry: &Entry| {
            Summary::of(entry)
                .is_ok_and(|summary| summary.questions.map_or(entry.status == Status::Paused, |count| count > 0))
        };
        let mut rows = Vec::new();
        loop {
            let found =
                ExecutionFilter::new().status(status).find(self.store, &Page { cursor, ..page.clone() }, asks).await?;
            for entry in found.rows {
                match self.questions_of(entry).await {
                    Err(error) if error.kind() != ErrorKind::StoreUnavailable => {}
                    asking => rows.extend(Some(asking?).filter(|asking| asking.count > 0)),
                }
            }
            if found.next_cursor.is_some() || status == Status::Paused {
                return Ok(Listing {
                    rows,
                    next_cursor: found.next_cursor.map(|position| format!("{status}:{position}")),
                });
            }
            (status, cursor) = (Status::Paused, None);
        }
    }

    async fn questions_of(self, entry: Entry) -> Result<Asking> {
        let state = self.state(&entry).await?;
        let open = state.activity.iter().filter(|(_, active)| active.is_question()).take(LISTED_QUESTIONS);
        let questions = open
            .filter_map(|(step, active)| {
                Some(Pause::new(state.path(step).to_string(), active.pause()?, active.timer()))
            })
            .collect();
        Ok(Asking {
            execution: ExecutionRow::read(self.store, entry).await,
            questions,
            count: state.activity.question_count(),
        })
    }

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
