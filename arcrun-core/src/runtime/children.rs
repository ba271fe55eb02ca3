//! An execution with its children and ancestors. A child's pause shows on its parents, and it is driven through them.

use super::cancel::cancel_of;
use super::{Handle, Initiator, Runtime};
use crate::base::time;
use crate::journal::{InboxMessage, Origin, Parent, Summary};
use crate::model::{Error, Result, Status};
use crate::replay;
use crate::report::PendingWaits;
use crate::state::State;
use crate::store::Entry;

impl Runtime {
    /// The execution that started this one, whether or not it waits. `None` too if this one is damaged.
    pub(crate) async fn parent_of(&self, entry: &Entry) -> Result<Option<Entry>> {
        let Ok(Summary { parent: Some(parent), .. }) = Summary::of(entry) else { return Ok(None) };
        self.find_parent(&parent).await
    }

    /// `None` if it has been removed, even if another execution has its id now.
    pub(super) async fn find_parent(&self, parent: &Parent) -> Result<Option<Entry>> {
        Ok(self.store.find(&parent.id).await?.filter(|found| found.incarnation == parent.incarnation))
    }

    /// Cancels a child whose call is that of an owner who has lost the parent, if no step waits for the child any more. The
    /// owner may have stalled while its successor gave the step up, and found no child to cancel. Says whether it did.
    pub(super) async fn cancel_if_orphan(&self, child: &Origin) -> Result<bool> {
        let Some((parent, claim)) = child.began.parent.as_ref().zip(self.within.claim.as_ref()) else {
            return Ok(false);
        };
        let runtime = self.with_retries();
        if runtime.holds(claim).await? {
            return Ok(false);
        }
        let mut undoes = true;
        if let Some(entry) = runtime.find_parent(parent).await? {
            let state = replay::state(&runtime.store, &entry).await?;
            let started = state.activity.iter().filter(|(_, active)| !active.is_before_attempt());
            if started.filter_map(|(_, active)| active.attempt.child.as_ref()).any(|other| *other.id == *child.id) {
                return Ok(false);
            }
            undoes = entry.status != Status::Cancelled || state.conclusion.as_ref().is_some_and(|ended| ended.undoes);
        }
        let entry = runtime.store.entry(&child.id).await?;
        runtime.post(&entry, cancel_of(&entry, undoes)?).await.map(|_| true)
    }

    /// The executions that wait for this one, from its parent up.
    pub(super) async fn ancestors(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let mut ancestors = Vec::new();
        loop {
            let child = ancestors.last().unwrap_or(entry);
            let summary = Summary::of(child).map_err(|fault| Error::in_execution(&child.key.id, fault))?;
            let Some(parent) = summary.parent.filter(|parent| !parent.detached) else { return Ok(ancestors) };
            match self.find_parent(&parent).await? {
                Some(found) if !found.status.is_finished() => ancestors.push(found),
                _ => return Ok(ancestors),
            }
        }
    }

    /// The execution through which this one is driven, which may be itself.
    pub(crate) async fn root_of(&self, entry: &Entry) -> Result<Entry> {
        Ok(self.ancestors(entry).await?.pop().unwrap_or_else(|| entry.clone()))
    }

    /// Tells each ancestor that its child has changed, and gives the topmost: the one to drive.
    pub(crate) async fn wake_ancestors(&self, entry: &Entry) -> Result<Entry> {
        let mut child = entry.clone();
        for parent in self.ancestors(entry).await? {
            self.post(&parent, InboxMessage::Wake { child: child.key.id }).await?;
            child = parent;
        }
        Ok(child)
    }

    /// Drives an execution, through its ancestors if it has any. `None` if a live owner is doing so.
    pub(crate) async fn acquire_root(&self, entry: &Entry, initiator: Initiator) -> Result<Option<Handle>> {
        let (runtime, id, root) = (self.clone(), entry.key.id.clone(), self.wake_ancestors(entry).await?);
        let handle = self.acquire(&root.key.id, initiator).await?;
        Ok(match root.key.id == id {
            true => handle,
            false => {
                handle.map(|handle| handle.named(&id).then(|_| async move { runtime.reports().status(&id).await }))
            }
        })
    }

    /// Whether a paused execution has something to do without a further answer. Its changed children wake it.
    pub(crate) async fn wake_if_due(&self, entry: &Entry, waits: &PendingWaits) -> Result<bool> {
        for child in &waits.changed_children {
            self.wake_ancestors(child).await?;
        }
        Ok(entry.has_messages
            || !waits.changed_children.is_empty()
            || entry.wake_at.is_some_and(|at| at <= time::now()))
    }

    /// Drives the children that an execution did not wait for, if a crash or a stop has left them without an owner.
    pub(crate) async fn acquire_detached(&self, state: &State, initiator: Initiator) -> Result<()> {
        for child in state.children.iter().filter(|child| child.detached && state.status() != Status::Cancelled) {
            let Some(entry) = self.store.find(&child.id).await?.filter(|entry| entry.status == Status::Running) else {
                continue;
            };
            // A fault of a child that nobody waits for is no reason to stop its parent.
            let acquired = async {
                if self.is_attended(&entry).await? { Ok(None) } else { self.acquire(&child.id, initiator).await }
            };
            if let Err(error) = acquired.await {
                tracing::warn!(child = child.id, cause = error.message(), "a child cannot be resumed");
            }
        }
        Ok(())
    }

    /// Like [`Runtime::resume_if_due`], but a running execution with a live owner is an error.
    pub(crate) async fn resume_unfinished(&self, entry: &Entry, initiator: Initiator) -> Result<Handle> {
        if entry.status == Status::Running {
            return match self.acquire_root(entry, initiator).await? {
                Some(handle) => Ok(handle),
                None => Err(self.owned(&self.root_of(entry).await?.key.id).await),
            };
        }
        self.resume_if_due(entry, initiator).await
    }

    /// Drives an execution if it has work to do and no live owner. Otherwise it is only reported.
    pub(crate) async fn resume_if_due(&self, entry: &Entry, initiator: Initiator) -> Result<Handle> {
        let mut has_work = entry.status == Status::Running;
        if !has_work {
            let state = replay::state(&self.store, entry).await?;
            self.acquire_detached(&state, initiator).await?;
            has_work = entry.status == Status::Paused
                && self.wake_if_due(entry, &PendingWaits::of(self.reports(), &state).await?).await?;
        }
        match if has_work { self.acquire_root(entry, initiator).await? } else { None } {
            Some(handle) => Ok(handle),
            None => Ok(Handle::ready(self.reports().status(&entry.key.id).await?)),
        }
    }
}
