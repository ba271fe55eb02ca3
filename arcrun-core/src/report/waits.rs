//! The pauses of an execution and of its children, which show on their parent.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Pause, Reports};
use crate::base::time::Millis;
use crate::model::{Result, Status};
use crate::state::{Active, ClosedPause, Name, State, StepId};
use crate::store::Entry;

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

/// Which steps of an execution to look at.
#[derive(Clone, Copy)]
enum Search<'a> {
    All,
    /// Those after the pause at this path, until this many pauses are found.
    After(&'a str, usize),
    /// Those that may lead to the pause with this id or task.
    For(&'a str),
}

impl PendingWaits {
    /// All of it. `state` must not be partial.
    pub async fn of(reports: Reports<'_>, state: &State) -> Result<Self> {
        Self::search(reports, state, Search::All).await
    }

    /// Only a page of the pauses.
    pub async fn after(reports: Reports<'_>, state: &State, path: &str, most: usize) -> Result<Self> {
        Self::search(reports, state, Search::After(path, most)).await
    }

    /// Only the pause with this id or task. It goes by what children last told their parents, and so may miss one.
    pub async fn named(reports: Reports<'_>, state: &State, name: &str) -> Result<Self> {
        Self::search(reports, state, Search::For(name)).await
    }

    pub fn into_pauses(self) -> Vec<Pause> {
        self.pauses.into_iter().map(|open| open.pause).collect()
    }

    async fn search(reports: Reports<'_>, state: &State, search: Search<'_>) -> Result<Self> {
        let mut waits = Self::default();
        waits.collect(reports, state, search, "", None).await?;
        Ok(waits)
    }

    /// `deadline` is the earliest time-out of the steps that wait for this execution.
    fn collect<'a>(
        &'a mut self,
        reports: Reports<'a>,
        state: &'a State,
        search: Search<'a>,
        prefix: &'a str,
        deadline: Option<Millis>,
    ) -> BoxFuture<'a, Result<()>> {
        async move {
            // An undo outlasts the time-out of its execution.
            let deadline_of =
                |step| state.deadline().filter(|_| !state.is_undoing(step)).into_iter().chain(deadline).min();
            for (step, active, below) in search.steps(state) {
                if search.is_over(self.pauses.len()) {
                    break;
                }
                let path = || format!("{prefix}{}", state.path(step));
                if active.is_calling() && active.attempt.child.is_none() && matches!(search, Search::All) {
                    let retried = || state.closed.iter().filter(|closed| closed.retried_by.is_some()).count();
                    self.calling.entry(state.origin.id.to_string()).or_insert_with(retried);
                } else if let Some(open) = active.pause() {
                    let closes_at = active.timer().into_iter().chain(deadline_of(step)).min();
                    let pause = Pause::new(path(), open, closes_at);
                    self.pauses.push(LocatedPause { pause, execution_id: state.origin.id.to_string(), closes_at });
                } else if let Some(child) = active.attempt.child.as_ref().filter(|child| !child.detached)
                    && let Some(entry) = reports.store.find(&child.id).await?
                {
                    if !entry.status.is_finished() {
                        let child = match search {
                            Search::All => reports.whole_state(&entry).await?,
                            _ => reports.state(&entry).await?,
                        };
                        let deadline = active.deadline().into_iter().chain(deadline_of(step)).min();
                        self.collect(reports, &child, below, &format!("{}/", path()), deadline).await?;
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

impl<'a> Search<'a> {
    /// Each with the search to make in its child.
    fn steps(self, state: &'a State) -> Box<dyn Iterator<Item = (&'a StepId, &'a Active, Self)> + Send + 'a> {
        let (activity, with_search) = (&state.activity, move |(step, active)| (step, active, self));
        match self {
            Self::After(path, most) if let Some((first, below)) = state.split_path(path) => {
                Box::new(activity.iter_from(&first).filter_map(move |(step, active)| match *step == first {
                    true => (!below.is_empty() && active.pause().is_none()).then_some((
                        step,
                        active,
                        Self::After(below, most),
                    )),
                    false => Some((step, active, Self::After("", most))),
                }))
            }
            Self::All | Self::After(..) => Box::new(activity.iter().map(with_search)),
            Self::For(name) => {
                let named = [Name::Pause, Name::Task, Name::InChild]
                    .into_iter()
                    .find_map(|kind| activity.find(&kind(name.into())));
                match named {
                    Some(step) => Box::new(activity.iter_from(step).take(1).map(with_search)),
                    None => Box::new(activity.iter().filter(|(_, active)| active.pause().is_none()).map(with_search)),
                }
            }
        }
    }

    fn is_over(self, found: usize) -> bool {
        match self {
            Self::All => false,
            Self::After(_, most) => found >= most,
            Self::For(_) => found > 0,
        }
    }
}

/// The last pause that `fits` among those that are over, in an execution or else in its children.
pub(crate) fn find_closed_pause<'a>(
    reports: Reports<'a>,
    state: &'a State,
    fits: &'a (dyn Fn(&ClosedPause, &State) -> bool + Sync),
) -> BoxFuture<'a, Result<Option<ClosedPause>>> {
    async move {
        let mut found = state.closed.iter().rfind(|closed| fits(closed, state)).cloned();
        for child in state.children.iter().rev() {
            if found.is_none()
                && let Some(entry) = reports.store.find(&child.id).await?
            {
                found = find_closed_pause(reports, &*reports.whole_state(&entry).await?, fits).await?;
            }
        }
        Ok(found)
    }
    .boxed()
}
