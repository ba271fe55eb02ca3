//! An execution with its children and ancestors. A child's pause shows on its parents, and it is driven through them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Handle;
use crate::base::time::{self, Millis};
use crate::engine::Engine;
use crate::journal::{InboxMessage, Summary};
use crate::model::{Error, Result, Status};
use crate::report::Pause;
use crate::state::{ClosedPause, State};
use crate::store::Entry;

/// How often to look whether another process has read a message.
pub(crate) const POLL: Duration = Duration::from_millis(20);

/// What waits in an execution and below it.
#[derive(Default)]
pub(crate) struct PendingWaits {
    pub pauses: Vec<LocatedPause>,
    /// Children that have news which their parent has not heard.
    pub changed_children: Vec<Entry>,
    /// The ids of the executions that have a call in flight, whose callback may come early.
    pub calling: BTreeSet<String>,
}

pub(crate) struct LocatedPause {
    pub pause: Pause,
    /// The execution that the pause is in.
    pub execution_id: String,
    pub closes_at: Option<Millis>,
}

impl Engine {
    pub(crate) async fn pending_waits(&self, state: &State) -> Result<PendingWaits> {
        let mut waits = PendingWaits::default();
        self.collect_waits(state, "", None, &mut waits).await?;
        Ok(waits)
    }

    /// `deadline` is the earliest time-out of the steps that wait for this execution.
    fn collect_waits<'a>(
        &'a self,
        state: &'a State,
        prefix: &'a str,
        deadline: Option<Millis>,
        waits: &'a mut PendingWaits,
    ) -> BoxFuture<'a, Result<()>> {
        async move {
            for (step, active) in state.activity.iter() {
                let path = || format!("{prefix}{}", state.path(step));
                if active.is_calling() && active.attempt.child.is_none() {
                    waits.calling.insert(state.origin.id.to_string());
                } else if let Some(open) = active.pause() {
                    let closes_at = active.timer().into_iter().chain(deadline).min();
                    let pause = Pause::new(path(), open, closes_at);
                    waits.pauses.push(LocatedPause { pause, execution_id: state.origin.id.to_string(), closes_at });
                } else if let Some(child) = active.attempt.child.as_ref().filter(|child| !child.detached)
                    && let Some(entry) = self.find(&child.id).await?
                {
                    if !entry.status.is_finished() {
                        let deadline = active.deadline().into_iter().chain(deadline).min();
                        self.collect_waits(&self.replay(&entry).await?, &format!("{}/", path()), deadline, waits)
                            .await?;
                    }
                    if !active.is_calling() && (entry.status != Status::Paused || entry.has_messages) {
                        waits.changed_children.push(entry);
                    }
                }
            }
            Ok(())
        }
        .boxed()
    }

    /// The last pause that `fits` among those that are over, in an execution or else in its children.
    pub(crate) fn find_closed<'a>(
        &'a self,
        state: &'a State,
        fits: &'a (dyn Fn(&ClosedPause) -> bool + Sync),
    ) -> BoxFuture<'a, Result<Option<ClosedPause>>> {
        async move {
            let mut found = state.closed.iter().rfind(|closed| fits(closed)).cloned();
            for child in state.children.iter().rev() {
                if found.is_none()
                    && let Some(entry) = self.find(&child.id).await?
                {
                    found = self.find_closed(&self.replay(&entry).await?, fits).await?;
                }
            }
            Ok(found)
        }
        .boxed()
    }

    /// Gives the stamp of the first message that was posted for the same purpose.
    pub(crate) async fn post(&self, entry: &Entry, message: InboxMessage) -> Result<String> {
        let posted = async {
            let message = message.into_message(Summary::of(entry)?.generation());
            self.retrying(|| self.0.checkpoints.post(&entry.key, &entry.incarnation, message.clone())).await
        };
        posted.await.map_err(|fault| Error::in_execution(&entry.key.id, fault))
    }

    /// The executions that wait for this one, from its parent up.
    async fn ancestors(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let mut ancestors = Vec::new();
        loop {
            let child = ancestors.last().unwrap_or(entry);
            let summary = Summary::of(child).map_err(|fault| Error::in_execution(&child.key.id, fault))?;
            let Some(parent) = summary.parent.filter(|parent| !parent.detached) else { return Ok(ancestors) };
            match self.find(&parent.id).await? {
                Some(found) if found.incarnation == parent.incarnation && !found.status.is_finished() => {
                    ancestors.push(found)
                }
                _ => return Ok(ancestors),
            }
        }
    }

    /// The execution through which this one is driven, which may be itself.
    pub(crate) async fn root_of(&self, entry: &Entry) -> Result<Entry> {
        Ok(self.ancestors(entry).await?.pop().unwrap_or_else(|| entry.clone()))
    }

    /// Tells each ancestor that its child has news, and gives the topmost: the one to drive.
    pub(crate) async fn wake_ancestors(&self, entry: &Entry) -> Result<Entry> {
        let mut child = entry.clone();
        for parent in self.ancestors(entry).await? {
            self.post(&parent, InboxMessage::Wake { child: child.key.id }).await?;
            child = parent;
        }
        Ok(child)
    }

    /// Drives an execution, through its ancestors if it has any. `None` if a live owner is doing so.
    pub(crate) async fn acquire_root(&self, entry: &Entry, seen: Option<State>) -> Result<Option<Handle>> {
        let (engine, id, top) = (self.clone(), entry.key.id.clone(), self.wake_ancestors(entry).await?);
        let handle = self.acquire_replayed(&top.key.id, seen).await?;
        Ok(match top.key.id == id {
            true => handle,
            false => handle.map(|handle| handle.named(&id).then(|_| async move { engine.status(&id).await })),
        })
    }

    /// Whether a paused execution has something to do without a further answer. Restless children are announced.
    pub(crate) async fn wake_if_due(&self, entry: &Entry, waits: &PendingWaits) -> Result<bool> {
        for child in &waits.changed_children {
            self.wake_ancestors(child).await?;
        }
        Ok(entry.has_messages
            || !waits.changed_children.is_empty()
            || entry.wake_at.is_some_and(|at| at <= time::now()))
    }

    /// Drives the children that an execution did not wait for, if a crash or a stop has left them without an owner.
    pub(crate) async fn acquire_detached(&self, state: &State) -> Result<()> {
        for child in state.children.iter().filter(|child| child.detached && state.status() != Status::Cancelled) {
            let Some(entry) = self.find(&child.id).await?.filter(|entry| entry.status == Status::Running) else {
                continue;
            };
            // What ails a child that nobody waits for is no reason to stop its parent.
            let acquired =
                async { if self.is_attended(&entry).await? { Ok(None) } else { self.acquire(&child.id).await } };
            if let Err(error) = acquired.await {
                tracing::warn!(child = child.id, cause = error.message(), "a child cannot be taken up");
            }
        }
        Ok(())
    }

    /// Goes on with an unfinished execution as far as it can go without an answer.
    pub(crate) async fn resume_unfinished(&self, entry: &Entry) -> Result<Handle> {
        if entry.status == Status::Running {
            return self.acquire_root(entry, None).await?.ok_or_else(|| Error::owned(&entry.key.id));
        }
        self.resume_if_due(entry).await
    }

    /// Like [`Engine::go_on`], but content to report an execution that is finished or in other hands.
    pub(crate) async fn resume_if_due(&self, entry: &Entry) -> Result<Handle> {
        let mut has_work = entry.status == Status::Running;
        if !has_work {
            let state = self.replay(entry).await?;
            self.acquire_detached(&state).await?;
            has_work =
                entry.status == Status::Paused && self.wake_if_due(entry, &self.pending_waits(&state).await?).await?;
        }
        match if has_work { self.acquire_root(entry, None).await? } else { None } {
            Some(handle) => Ok(handle),
            None => Ok(Handle::ready(self.status(&entry.key.id).await?)),
        }
    }
}
