//! Who drives an execution: this engine, or whichever worker is free and has its components.

use std::time::Duration;

use tokio::time::Instant;

use super::{Permit, Runtime, SET_ASIDE};
use crate::base::{text, time};
use crate::model::{Error, ErrorKind, NextAction, Result, Status};
use crate::state::State;
use crate::store::Entry;

/// For whom an execution is started or resumed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Initiator {
    /// A caller who waits for the result.
    Caller,
    /// A caller who leaves it to any worker.
    DetachedCaller,
    /// The driver of its parent, or a schedule.
    Engine,
}

#[derive(Default)]
pub(crate) struct Dispatch {
    /// What a worker must have to drive it; `None` if none may.
    pub needs: Option<Vec<String>>,
    /// Whether it waits for a worker, and is not driven here.
    pub is_queued: bool,
    pub permit: Option<Permit>,
    /// Whether only a worker has its components.
    pub is_remote: bool,
}

/// Counting a queue takes as long as the queue is. So a count serves for a sixteenth as many further runs, or for a second.
#[derive(Clone, Copy)]
pub(super) struct QueueCount {
    counted: u64,
    at: Instant,
    asked_since: u64,
}

impl QueueCount {
    fn serve(&mut self) -> Option<u64> {
        self.asked_since += 1;
        let is_fresh = self.asked_since <= self.counted / 16 && self.at.elapsed() < Duration::from_secs(1);
        is_fresh.then_some(self.counted + self.asked_since)
    }
}

impl Runtime {
    /// `standing` are the needs that it is stored with, if it was dispatched to workers before.
    pub(crate) async fn dispatch(
        &self,
        state: &State,
        standing: Option<&[String]>,
        initiator: Initiator,
    ) -> Result<Dispatch> {
        let is_detached = initiator == Initiator::DetachedCaller;
        let parent = state.origin.began.parent.as_ref().filter(|_| initiator == Initiator::Engine);
        let is_remote = self.catalog().lacks_a_component(&state.program).await?;
        let is_for_workers = match parent {
            _ if is_remote => true,
            Some(parent) if !parent.detached => false,
            _ if standing.is_some() || is_detached || self.is_worker() => true,
            Some(parent) => self.is_dispatched(&parent.id).await?,
            None => false,
        };
        if !is_for_workers {
            return Ok(Dispatch::default());
        }
        let needs = self.needs(state, standing.unwrap_or_default()).await?;
        let worker = self
            .worker
            .as_ref()
            .filter(|_| !is_detached && !is_remote && self.process.budget.has_room(state.held_bytes()));
        let lane = || (self.store.namespace().to_string(), state.graph().name.clone());
        let permit = worker.and_then(|worker| worker.permits.take(Some(lane())));
        let is_queued = match &self.worker {
            Some(_) => permit.is_none(),
            // A worker runs it with what its operator allows, which may be less than this caller may do.
            None => {
                is_detached
                    || is_remote
                    || self.has_worker(standing.filter(|needs| *needs == [SET_ASIDE]).unwrap_or(&needs)).await?
            }
        };
        Ok(Dispatch { needs: Some(needs), is_queued, permit, is_remote })
    }

    pub(crate) async fn is_dispatched(&self, id: &str) -> Result<bool> {
        let Some(entry) = self.store.find(id).await? else { return Ok(false) };
        Ok(self.root_of(&entry).await?.needs.is_some())
    }

    /// Only a caller is refused: a driver has promised its child, and a tick has no one to tell.
    pub(crate) async fn check_room_in_queue(&self, initiator: Initiator) -> Result<()> {
        let Some(worker) = self.worker.as_ref().filter(|_| initiator != Initiator::Engine) else { return Ok(()) };
        let (namespace, limit) = (self.store.namespace(), worker.options.queue_limit);
        let known = worker.queues.lock().get_mut(namespace).and_then(QueueCount::serve);
        let depth = match known {
            Some(depth) => depth,
            None => {
                let counted = self.queue_depth().await?;
                worker
                    .queues
                    .lock()
                    .insert(namespace.clone(), QueueCount { counted, at: Instant::now(), asked_since: 0 });
                counted
            }
        };
        if depth >= limit {
            let message = format!("the limit of {limit} executions that wait for a worker is reached");
            return Err(Error::new(ErrorKind::RateLimited, message, "try again shortly; nothing was started")
                .or("or ask the operator to start more workers"));
        }
        Ok(())
    }

    pub async fn queue_depth(&self) -> Result<u64> {
        Ok(self.store.checkpoints().count_due(self.store.namespace()).await?)
    }

    /// What to do about an execution that was dispatched to workers, and that no live worker takes.
    pub(crate) async fn worker_advice(&self, entry: &Entry) -> Result<Option<NextAction>> {
        let root = self.root_of(entry).await?;
        Ok(match root.needs {
            None => None,
            Some(needs) if needs == [SET_ASIDE] => {
                let crashed = self.crash_advice(&root.incarnation).await?;
                Some(crashed.unwrap_or_else(|| "a worker could not run it; resume it to see why".into()).into())
            }
            Some(needs) => Some(match self.least_lacking(&needs).await? {
                Some(lacking) => {
                    format!("no live worker has all that it needs; the closest lacks {}", text::list(lacking)).into()
                }
                None => NextAction::StartWorker,
            }),
        })
    }

    /// Whether a process is driving it, or a live worker will when it is due.
    pub(crate) async fn is_attended(&self, entry: &Entry) -> Result<bool> {
        let root = self.root_of(entry).await?;
        Ok(entry.owned
            || root.owned
            || match &root.needs {
                Some(needs) => self.has_worker(needs).await?,
                None => false,
            })
    }
}

pub(crate) fn has_work(entry: &Entry) -> bool {
    let is_due = entry.has_messages || entry.wake_at.is_some_and(|at| at <= time::now());
    entry.status == Status::Running || (entry.status == Status::Paused && is_due)
}
