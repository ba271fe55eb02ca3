//! The pauses of an execution and of its children, which show on their parent.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Pause;
use crate::base::time::Millis;
use crate::model::{Result, Status};
use crate::replay;
use crate::state::{ClosedPause, State};
use crate::store::{Entry, Store};

/// What waits in an execution and below it.
#[derive(Default)]
pub(crate) struct PendingWaits {
    pub pauses: Vec<LocatedPause>,
    /// Children that have changed without their parent knowing.
    pub changed_children: Vec<Entry>,
    /// The executions that have a call in flight, whose callback may come early. By id, how many of their pauses were retried.
    pub calling: BTreeMap<String, usize>,
}

pub(crate) struct LocatedPause {
    pub pause: Pause,
    /// The execution that the pause is in.
    pub execution_id: String,
    pub closes_at: Option<Millis>,
}

impl PendingWaits {
    pub async fn of(store: &Store, state: &State) -> Result<Self> {
        let mut waits = Self::default();
        waits.collect(store, state, "", None).await?;
        Ok(waits)
    }

    /// `deadline` is the earliest time-out of the steps that wait for this execution.
    fn collect<'a>(
        &'a mut self,
        store: &'a Store,
        state: &'a State,
        prefix: &'a str,
        deadline: Option<Millis>,
    ) -> BoxFuture<'a, Result<()>> {
        async move {
            for (step, active) in state.activity.iter() {
                let path = || format!("{prefix}{}", state.path(step));
                if active.is_calling() && active.attempt.child.is_none() {
                    let retried = || state.closed.iter().filter(|closed| closed.retried_by.is_some()).count();
                    self.calling.entry(state.origin.id.to_string()).or_insert_with(retried);
                } else if let Some(open) = active.pause() {
                    let closes_at = active.timer().into_iter().chain(deadline).min();
                    let pause = Pause::new(path(), open, closes_at);
                    self.pauses.push(LocatedPause { pause, execution_id: state.origin.id.to_string(), closes_at });
                } else if let Some(child) = active.attempt.child.as_ref().filter(|child| !child.detached)
                    && let Some(entry) = store.find(&child.id).await?
                {
                    if !entry.status.is_finished() {
                        let deadline = active.deadline().into_iter().chain(deadline).min();
                        self.collect(store, &replay::state(store, &entry).await?, &format!("{}/", path()), deadline)
                            .await?;
                    }
                    if !active.is_calling() && (entry.status != Status::Paused || entry.has_messages) {
                        self.changed_children.push(entry);
                    }
                }
            }
            Ok(())
        }
        .boxed()
    }
}

/// The last pause that `fits` among those that are over, in an execution or else in its children.
pub(crate) fn find_closed_pause<'a>(
    store: &'a Store,
    state: &'a State,
    fits: &'a (dyn Fn(&ClosedPause, &State) -> bool + Sync),
) -> BoxFuture<'a, Result<Option<ClosedPause>>> {
    async move {
        let mut found = state.closed.iter().rfind(|closed| fits(closed, state)).cloned();
        for child in state.children.iter().rev() {
            if found.is_none()
                && let Some(entry) = store.find(&child.id).await?
            {
                found = find_closed_pause(store, &replay::state(store, &entry).await?, fits).await?;
            }
        }
        Ok(found)
    }
    .boxed()
}
