//! Reads where one execution stands. None of this claims it, so it works beside a live owner.

use futures_util::future::BoxFuture;

use super::{Execution, LimitWait, Pause, PendingWaits, Report, Reports};
use crate::base::json::Json;
use crate::base::text;
use crate::journal::{Event, JournalEntry, Reader, Summary};
use crate::model::{Error, ErrorKind, Format, Listing, Page, Progress, Result, Status, Warning};
use crate::replay;
use crate::state::State;
use crate::store::Store;

/// How many pauses a report lists.
const LISTED_PAUSES: usize = 100;
const LISTED_LIMITS: usize = 100;
/// So many children are asked which limits they wait for.
const ASKED_CHILDREN: usize = 10;

impl<'a> Reports<'a> {
    /// A finished execution takes no replay, since its last record holds all that it reports.
    pub async fn status(self, id: &str) -> Result<Report> {
        let entry = self.store.entry(id).await?;
        if !entry.status.is_finished() {
            return self.of_state(&*self.state(&entry).await?).await;
        }
        let last = entry.length.saturating_sub(1);
        replay::reading(self.store, &entry, async |reader| match reader.read(last).await? {
            JournalEntry { event: Event::Ended(ending), payload, .. } => {
                Ok(Report::new(id, &entry.workflow, ending, payload))
            }
            _ => Err(Reader::damaged(last)),
        })
        .await
    }

    pub async fn of_state(self, state: &State) -> Result<Report> {
        let mut pauses = PendingWaits::after(self, state, "", LISTED_PAUSES + 1).await?.into_pauses();
        let (ending, output) = state.ended.clone().unwrap_or_else(|| (state.ending(state.status(), None), None));
        let mut report = Report::new(&state.origin.id, &state.graph().name, ending, output);
        let recorded = if pauses.len() > LISTED_PAUSES { self.pause_count(state).await? } else { 0 };
        report.execution.pause_count = recorded.max(pauses.len() as u64);
        pauses.truncate(LISTED_PAUSES);
        report.execution.pauses = pauses;
        report.execution.waiting_for = self.limit_waits(state).await?;
        Ok(report)
    }

    fn limit_waits<'s>(self, state: &'s State) -> BoxFuture<'s, Result<Vec<LimitWait>>>
    where
        'a: 's,
    {
        Box::pin(async move {
            if state.status() != Status::Running || state.format == Format::FIRST {
                return Ok(Vec::new());
            }
            let own = state
                .execution_limit_key()?
                .filter(|_| state.awaits_admission())
                .map(|key| LimitWait { key, path: None });
            let of_steps = state
                .activity
                .queues()
                .map(|(key, step)| LimitWait { key: key.clone(), path: Some(state.path(step).to_string()) });
            let mut waits: Vec<_> = own.into_iter().chain(of_steps).take(LISTED_LIMITS).collect();
            let children = state
                .activity
                .iter()
                .filter_map(|(step, active)| Some((state.path(step), active.attempt.child.as_ref()?)));
            for (step, child) in Vec::from_iter(children.take(ASKED_CHILDREN)) {
                if let Some(entry) = self.store.find(&child.id).await?.filter(|entry| entry.status == Status::Running) {
                    waits.extend(self.limit_waits(&*self.state(&entry).await?).await?.into_iter().map(
                        |LimitWait { key, path }| LimitWait {
                            key,
                            path: Some(path.map_or_else(|| step.to_string(), |path| format!("{step}/{path}"))),
                        },
                    ));
                }
            }
            waits.truncate(LISTED_LIMITS);
            Ok(waits)
        })
    }

    fn pause_count<'s>(self, state: &'s State) -> BoxFuture<'s, Result<u64>>
    where
        'a: 's,
    {
        Box::pin(async move {
            let (mut count, children) =
                (state.activity.pause_count(), Vec::from_iter(state.activity.uncounted_children()));
            for child in children {
                if let Some(entry) = self.store.find(child).await?.filter(|entry| !entry.status.is_finished()) {
                    count = count.saturating_add(self.pause_count(&*self.state(&entry).await?).await?);
                }
            }
            Ok(count)
        })
    }

    /// The cursor is the path of the last pause, so answers between two pages make it skip nothing.
    pub async fn pauses(self, id: &str, page: Page) -> Result<Listing<Pause>> {
        let (after, entry) = (page.cursor.as_deref().unwrap_or_default(), self.store.entry(id).await?);
        if entry.status.is_finished() {
            return Ok(Vec::new().into());
        }
        let state = self.state(&entry).await?;
        if page.cursor.is_some() && state.split_path(after).is_none() {
            return Err(page.refusal());
        }
        let pauses = PendingWaits::after(self, &state, after, page.limit + 1).await?.into_pauses();
        Ok(page.cut(pauses, |pause| pause.path.clone()))
    }

    pub async fn with_all_pauses(self, mut report: Report) -> Result<Report> {
        if report.pause_count > report.pauses.len() as u64 {
            let all = self.pauses(&report.execution_id, Page::new().limit(usize::MAX)).await?.rows;
            (report.execution.pause_count, report.execution.pauses) = (all.len() as u64, all);
        }
        Ok(report)
    }

    /// The execution as the library gives it: with all its pauses, and with its output parsed.
    pub async fn complete(self, report: Report) -> Result<Execution> {
        let Report { mut execution, output, .. } = self.with_all_pauses(report).await?;
        execution.warnings.extend(rounding_of(&output));
        let output = self.budget.with_tree(&output, |tree| tree).map_err(|problem| {
            let message = format!("execution `{}` has succeeded, but its output {problem}", execution.execution_id);
            Error::new(ErrorKind::LimitExceeded, message, "raise `memory_budget`, and read its status again")
        })?;
        Ok(Execution { output, ..execution })
    }
}

/// The library gives the output as a `serde_json::Value`.
fn rounding_of(output: &Json) -> Option<Warning> {
    let digits = text::cut(output.rounded_in_a_tree()?, 50);
    let fix = "to get every digit, make it text in the workflow's `output`, with the filter `| json`";
    Some(Warning::new(
        Warning::NUMBER_ROUNDED,
        format!("the output's {digits} is past 64 bits, and was rounded; {fix}"),
    ))
}

/// It reads the summary alone.
pub(crate) async fn progress(store: &Store, id: &str) -> Result<Progress> {
    Ok(Summary::of(&store.entry(id).await?).map_err(|fault| Error::in_execution(id, fault))?.progress)
}
