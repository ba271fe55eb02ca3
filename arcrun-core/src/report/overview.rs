//! How many executions there are, by status, by time and by workflow.

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::future::try_join_all;

use super::{ExecutionFilter, Reports};
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::model::{Result, Status};
use crate::store::EntryQuery;

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
/// Each is a round time.
const SPAN_WIDTHS: [Millis; 7] = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 24 * HOUR];
const SPANS: Millis = 36;
const NEWEST_WATCHED: usize = 50;

/// A count for each of [`Status::ALL`].
pub type StatusCounts = [u64; Status::ALL.len()];

/// The executions of a filter, whatever their status.
#[derive(Debug, Clone)]
pub struct Histogram {
    /// All of them.
    pub totals: StatusCounts,
    /// Those that started in each span of time, from the oldest. The spans reach back to the first execution, up to 36 days.
    pub spans: Vec<(Range<i64>, StatusCounts)>,
}

/// What the store says of one workflow's executions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Backlog {
    /// Those that a process is driving.
    pub running: u64,
    /// Those that wait for a timer, a limit or a worker.
    pub waiting: u64,
    /// Those that wait for an answer.
    pub paused: u64,
    /// When one last succeeded.
    pub last_success: Option<i64>,
}

impl Reports<'_> {
    /// `None` for a filter that no store can count by.
    pub async fn histogram(self, filter: &ExecutionFilter) -> Result<Option<Histogram>> {
        if !filter.is_countable() {
            return Ok(None);
        }
        let (since, until) = (filter.since.unwrap_or(0), filter.until.unwrap_or(Millis::MAX));
        let count =
            |span: Range<Millis>| self.count(filter.workflow.as_deref(), span.start.max(since)..span.end.min(until));
        let (totals, now) = (count(since..until).await?, time::now().min(until - 1));
        let start_of = |width: Millis| (now / width + 1 - SPANS) * width;
        let mut width = SPAN_WIDTHS[0];
        // From the widest, since counting nothing is quick.
        for wider in SPAN_WIDTHS.windows(2).rev() {
            if count(since..start_of(wider[0])).await? != StatusCounts::default() {
                width = wider[1];
                break;
            }
        }
        let spans = (0..SPANS).map(|number| start_of(width) + number * width).map(|start| start..start + width);
        let spans =
            try_join_all(spans.map(async |span| count(span.clone()).await.map(|counts| (span, counts)))).await?;
        Ok(Some(Histogram { totals, spans }))
    }

    async fn count(self, workflow: Option<&str>, created: Range<Millis>) -> Result<StatusCounts> {
        if created.is_empty() {
            return Ok(StatusCounts::default());
        }
        let counts = self.store.checkpoints().count(self.store.namespace(), workflow, created).await?;
        Ok(Status::ALL.map(|status| counts.iter().filter(|(of, _)| *of == status).map(|(_, count)| count).sum()))
    }

    /// Of these workflows, and of any other that has unfinished executions. It reads the entry of each of those.
    pub async fn backlogs(self, workflows: Vec<String>) -> Result<BTreeMap<String, Backlog>> {
        let mut backlogs: BTreeMap<_, _> = workflows.into_iter().map(|name| (name, Backlog::default())).collect();
        for status in [Status::Running, Status::Paused] {
            let mut query = EntryQuery { status: Some(status), limit: 2_000, ..EntryQuery::default() };
            while let Some(entries) = self.store.next_entries(&mut query).await? {
                for entry in entries {
                    let backlog = backlogs.entry(entry.workflow).or_default();
                    *match (status, entry.owned) {
                        (Status::Paused, _) => &mut backlog.paused,
                        (_, true) => &mut backlog.running,
                        (_, false) => &mut backlog.waiting,
                    } += 1;
                }
            }
        }
        for (name, backlog) in &mut backlogs {
            let (status, workflow) = (Some(Status::Succeeded), Some(name.clone()));
            let newest = self
                .store
                .list(EntryQuery { status, workflow, limit: NEWEST_WATCHED, ..EntryQuery::default() })
                .await?;
            backlog.last_success = newest.iter().map(|entry| entry.updated_at).max();
        }
        Ok(backlogs)
    }

    /// A text that changes when an execution starts or ends, or one of the newest unfinished ones moves. With an id, it
    /// changes when that execution does.
    pub async fn revision(self, id: Option<&str>) -> Result<String> {
        let (mut entries, mut totals) = (Vec::new(), None);
        if let Some(id) = id {
            entries.extend(self.store.find(id).await?);
        } else {
            totals = Some(self.count(None, 0..Millis::MAX).await?);
            for status in [None, Some(Status::Running), Some(Status::Paused)] {
                entries.extend(
                    self.store.list(EntryQuery { status, limit: NEWEST_WATCHED, ..EntryQuery::default() }).await?,
                );
            }
        }
        let marks: Vec<_> =
            entries.iter().map(|entry| (entry.order, entry.created_at, entry.length, entry.owned)).collect();
        Ok(digest::short_hex(&(totals, marks)))
    }
}
