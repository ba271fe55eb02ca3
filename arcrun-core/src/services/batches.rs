//! Retrying, cancelling or pruning all the executions that fit a filter.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::watch;

use crate::base::time;
use crate::journal::{Parent, Summary};
use crate::model::{Author, Caller, Error, ErrorKind, NextAction, Page, Result, Status};
use crate::report::ExecutionFilter;
use crate::runtime::{Retry, Runtime};
use crate::store::Entry;

/// Failures often have one cause, and the service behind them may only just be back.
const AT_ONCE: usize = 16;
const LISTED_ERRORS: usize = 100;

/// A request to do one thing to many executions. See [`Engine::start_batch`](crate::Engine::start_batch).
#[derive(Debug, Clone)]
#[must_use]
pub struct Batch {
    action: Action,
    filter: ExecutionFilter,
    latest: bool,
    dry_run: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Action {
    Retry,
    Cancel,
    Prune(Duration),
}

impl Batch {
    /// Retries those that failed, or succeeded with failed items. It takes cancelled ones only if the filter has their
    /// status or their ids, and whole successes only with that and [`latest`](Self::latest).
    pub fn retry(filter: ExecutionFilter) -> Self {
        Self { action: Action::Retry, filter, latest: false, dry_run: false }
    }

    /// Cancels those that have not finished, and runs their undos.
    pub fn cancel(filter: ExecutionFilter) -> Self {
        Self { action: Action::Cancel, ..Self::retry(filter) }
    }

    /// Removes those that finished longer ago than this, with their children. An agent cannot use it.
    pub fn prune(filter: ExecutionFilter, older_than: Duration) -> Self {
        Self { action: Action::Prune(older_than), ..Self::retry(filter) }
    }

    /// Retries each with the [latest version](Retry::latest) of its workflow.
    pub fn latest(self, latest: bool) -> Self {
        Self { latest, ..self }
    }

    /// Only chooses the executions.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    fn takes(&self, entry: &Entry, now: time::Millis) -> bool {
        let is_named = self.filter.status.is_some() || self.filter.ids.is_some();
        match (self.action, entry.status) {
            (Action::Retry, Status::Cancelled) => is_named,
            (Action::Retry, Status::Succeeded) => (is_named && self.latest) || has_failures(entry),
            (Action::Retry, status) => status.is_finished(),
            (Action::Cancel, status) => !status.is_finished(),
            (Action::Prune(age), status) => {
                status.is_finished() && entry.updated_at <= now.saturating_sub(time::millis(age))
            }
        }
    }
}

/// How far a [`Batch`] has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BatchReport {
    /// Whether it only chose the executions.
    pub dry_run: bool,
    /// How many executions it chose.
    pub count: u64,
    /// How many of them it has dealt with, refused ones included.
    pub done: u64,
    /// By status: how many stood so afterwards. A worker's engine does not wait for a retry, which is then `running`.
    /// A prune counts under `removed`.
    pub statuses: BTreeMap<String, u64>,
    /// How many were refused.
    pub error_count: u64,
    /// The first 100 of those.
    pub errors: Vec<BatchError>,
    /// The executions that it chose, oldest first.
    pub execution_ids: Vec<String>,
}

/// The part of a [`BatchReport`] that is cheap to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchProgress {
    /// How many executions it has dealt with.
    pub done: u64,
    /// How many it chose.
    pub count: u64,
}

/// Why a [`Batch`] left an execution as it was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BatchError {
    /// The execution.
    pub execution_id: String,
    /// See [`ErrorKind::code`].
    pub error_code: &'static str,
    /// The cause.
    pub message: String,
}

/// A [`Batch`] that is under way. Cheap to clone. Dropping it stops nothing.
#[derive(Debug, Clone)]
pub struct BatchHandle(watch::Receiver<BatchReport>);

impl BatchHandle {
    /// Waits for the next execution to be dealt with, and says how far the batch has come. `None` once the batch has ended.
    pub async fn progress(&mut self) -> Option<BatchProgress> {
        self.0.changed().await.ok()?;
        let report = self.0.borrow_and_update();
        Some(BatchProgress { done: report.done, count: report.count })
    }

    /// The batch as it stands.
    pub fn report(&self) -> BatchReport {
        self.0.borrow().clone()
    }

    /// Waits until every execution is dealt with, or the engine shuts down.
    pub async fn wait(mut self) -> BatchReport {
        while self.progress().await.is_some() {}
        self.report()
    }
}

pub(crate) async fn start(runtime: &Runtime, batch: Batch, caller: Caller) -> Result<BatchHandle> {
    if matches!(batch.action, Action::Prune(_)) && caller.author == Author::Agent {
        return Err(Error::new(
            ErrorKind::Forbidden,
            "an agent cannot remove executions",
            "ask a person to run `arcrun prune`",
        ));
    }
    let chosen = choose(runtime, &batch).await?;
    let (execution_ids, count) = (chosen.iter().map(|entry| entry.key.id.clone()).collect(), chosen.len() as u64);
    let (sender, handle) =
        watch::channel(BatchReport { dry_run: batch.dry_run, count, execution_ids, ..BatchReport::default() });
    if !batch.dry_run {
        runtime.process.tasks.spawn(work(runtime.clone(), batch, caller, chosen, sender));
    }
    Ok(BatchHandle(handle))
}

/// Oldest first, so a parent comes before its children.
async fn choose(runtime: &Runtime, batch: &Batch) -> Result<Vec<Entry>> {
    let (now, all) = (time::now(), Page::new().limit(usize::MAX));
    let fitting = batch.filter.find(&runtime.store, &all, |entry| batch.takes(entry, now)).await?.rows;
    let (mut chosen, mut incarnations) = (Vec::new(), HashSet::new());
    for entry in fitting.into_iter().rev() {
        let parent = Summary::of(&entry).ok().and_then(|summary| summary.parent);
        // A parent's retry or cancel takes in its children, and a child is pruned only with its parent.
        let is_left_to_parent = match (batch.action, parent) {
            (_, None) => false,
            (Action::Retry, Some(parent)) if parent.detached => false,
            (Action::Retry, Some(parent)) => {
                incarnations.contains(&parent.incarnation)
                    || (batch.filter.ids.is_none() && is_settled_above(runtime, &entry).await?)
            }
            (Action::Cancel, Some(parent)) => incarnations.contains(&parent.incarnation),
            (Action::Prune(_), Some(_)) => runtime.parent_of(&entry).await?.is_some(),
        };
        if !(is_left_to_parent && matches!(batch.action, Action::Prune(_))) {
            incarnations.insert(entry.incarnation.clone());
        }
        chosen.extend((!is_left_to_parent).then_some(entry));
    }
    if let (Action::Prune(_), Some(oldest)) = (batch.action, chosen.first()) {
        let is_chosen = |parent: &Parent| incarnations.contains(&parent.incarnation);
        let children = runtime.descendants_of(is_chosen, oldest.order).await?;
        // What is below a child that stays, stays too.
        for child in children.into_iter().filter(|child| child.status.is_finished()) {
            let parent = Summary::of(&child).ok().and_then(|summary| summary.parent);
            if parent.is_some_and(|parent| incarnations.contains(&parent.incarnation)) {
                incarnations.insert(child.incarnation.clone());
                chosen.push(child);
            }
        }
    }
    Ok(chosen)
}

fn has_failures(entry: &Entry) -> bool {
    entry.status == Status::Failed || Summary::of(entry).is_ok_and(|summary| summary.failed_items() > 0)
}

/// Whether an execution that waited for this one has dealt with its failure, or was cancelled. A retry would then do unwanted work.
async fn is_settled_above(runtime: &Runtime, entry: &Entry) -> Result<bool> {
    let mut child = entry.clone();
    while Summary::of(&child).ok().and_then(|summary| summary.parent).is_some_and(|parent| !parent.detached)
        && let Some(parent) = runtime.parent_of(&child).await?
    {
        if parent.status == Status::Cancelled || !has_failures(&parent) {
            return Ok(true);
        }
        child = parent;
    }
    Ok(false)
}

async fn work(runtime: Runtime, batch: Batch, caller: Caller, chosen: Vec<Entry>, report: watch::Sender<BatchReport>) {
    let act = |entry: Entry| {
        let (runtime, batch, caller) = (&runtime, &batch, &caller);
        async move { (act(runtime, batch, caller, &entry).await, entry.key.id) }
    };
    // A child may go only once its parent has.
    let is_child = |entry: &Entry| {
        matches!(batch.action, Action::Prune(_)) && Summary::of(entry).is_ok_and(|summary| summary.parent.is_some())
    };
    let (children, others): (Vec<_>, Vec<_>) = chosen.into_iter().partition(is_child);
    for (entries, at_once) in [(others, AT_ONCE), (children, 1)] {
        let entries = stream::iter(entries).take_until(runtime.process.shutdown.begun());
        let mut outcomes = Box::pin(entries.map(act).buffer_unordered(at_once));
        while let Some((outcome, execution_id)) = outcomes.next().await {
            report.send_modify(|report| {
                report.done += 1;
                match outcome {
                    Ok(status) => *report.statuses.entry(status.into()).or_default() += 1,
                    Err(error) => {
                        report.error_count += 1;
                        let error = BatchError {
                            execution_id,
                            error_code: error.kind().code(),
                            message: error.message().into(),
                        };
                        report.errors.extend((report.errors.len() < LISTED_ERRORS).then_some(error));
                    }
                }
            });
        }
    }
    if matches!(batch.action, Action::Prune(_)) {
        let _ = runtime.files().sweep(time::now()).await;
        super::retention::give_space_back(&runtime).await;
    }
}

/// Gives how the execution stands afterwards.
async fn act(runtime: &Runtime, batch: &Batch, caller: &Caller, seen: &Entry) -> Result<&'static str> {
    let (id, now) = (&seen.key.id, runtime.store.entry(&seen.key.id).await?);
    let refuse = |problem| {
        Err(Error::new(ErrorKind::Conflict, format!("execution `{id}` {problem}"), NextAction::Status(id.clone())))
    };
    if now.incarnation != seen.incarnation || (batch.action != Action::Cancel && now.length != seen.length) {
        return refuse("was retried or started afresh after it was chosen");
    }
    Ok(match batch.action {
        Action::Retry => {
            let handle = runtime.start(Retry::new(id).latest(batch.latest).into(), caller.clone()).await?;
            // A worker bounds its own work.
            if runtime.is_worker() { Status::Running } else { handle.report().await?.status }.as_str()
        }
        Action::Cancel => runtime.cancel(id, true, caller.author).await?.status.as_str(),
        Action::Prune(_) if runtime.parent_of(seen).await?.is_some() => {
            return refuse("stays as long as its parent does");
        }
        Action::Prune(_) => runtime.drop_finished(seen).await.map(|()| "removed")?,
    })
}
