//! Brings events to the steps that wait for them.

use std::collections::{BTreeSet, HashSet};

use crate::base::time::{self, Millis};
use crate::journal::{Event, JournalEntry};
use crate::model::{Result, StepPath};
use crate::runtime::Runtime;
use crate::scheduler::Scheduler;
use crate::state::State;

#[derive(Default)]
pub(super) struct Watches {
    /// The names to look for.
    names: BTreeSet<String>,
    /// The waits that have no watch yet.
    opened: Vec<StepPath>,
    /// The ids of the pauses that never needed one.
    unwatched: HashSet<String>,
    /// The ids of the pauses whose watches go once their end is stored.
    closed: Vec<String>,
}

impl Watches {
    pub fn look_for(&mut self, name: String) {
        self.names.insert(name);
    }

    /// An event that was stored in time beats the time-out, whether or not its sender has told anyone.
    pub fn look_before_time_outs(&mut self, state: &State, now: Millis) {
        let due = state.activity.timers().take_while(|(at, _)| *at <= now);
        self.names.extend(due.filter_map(|(_, step)| Some(state.activity.get(step)?.awaited()?.name.clone())));
    }

    pub fn notice(&mut self, entries: &[JournalEntry]) {
        for entry in entries {
            if let Event::Paused { step, pause } = &entry.event
                && let Some(awaited) = &pause.event
            {
                self.names.insert(awaited.name.clone());
                self.opened.push(step.clone());
                self.unwatched.insert(pause.id.clone());
            }
        }
    }

    pub fn has_work(&self) -> bool {
        !self.names.is_empty()
    }

    /// An event that is there already takes no watch.
    pub async fn look(&mut self, runtime: &Runtime, scheduler: &mut Scheduler) -> Result<()> {
        deliver(runtime, scheduler, std::mem::take(&mut self.names)).await?;
        let state = scheduler.state();
        let pauses = self.opened.drain(..).filter_map(|path| state.activity.get(&state.step(&path)?)?.pause());
        let waits: Vec<_> =
            pauses.filter_map(|pause| Some((pause.head.id.as_str(), pause.head.event.as_deref()?))).collect();
        waits.iter().for_each(|(pause, _)| _ = self.unwatched.remove(*pause));
        let names = waits.iter().map(|(_, awaited)| awaited.name.clone()).collect();
        runtime.watch(state, waits).await?;
        deliver(runtime, scheduler, names).await
    }

    pub fn close(&mut self, pause: String) {
        if !self.unwatched.remove(&pause) {
            self.closed.push(pause);
        }
    }

    /// Call it after a commit.
    pub fn remove_closed(&mut self, runtime: &Runtime, state: &State) {
        if !self.closed.is_empty() {
            runtime.unwatch(state, std::mem::take(&mut self.closed));
        }
    }
}

async fn deliver(runtime: &Runtime, scheduler: &mut Scheduler, names: BTreeSet<String>) -> Result<()> {
    for name in names {
        // No event is left that was sent since then.
        let mut none_since = Millis::MAX;
        for step in scheduler.state().activity.awaiting(&name) {
            let (state, active) = (scheduler.state(), scheduler.state().activity.get(&step));
            let Some(awaited) = active.and_then(|active| active.awaited()).filter(|awaited| awaited.since < none_since)
            else {
                continue;
            };
            let deadline = active
                .and_then(|active| active.deadline())
                .into_iter()
                .chain(state.deadline())
                .min()
                .unwrap_or(Millis::MAX);
            match runtime.next_event(awaited, state.taken.cursor(awaited), |event| scheduler.has_taken(event)).await? {
                Some((event, data)) if event.sent_at <= deadline => {
                    scheduler.at(time::now()).take_event(&step, event, data)
                }
                Some(_) => {}
                None => none_since = awaited.since,
            }
        }
    }
    Ok(())
}
