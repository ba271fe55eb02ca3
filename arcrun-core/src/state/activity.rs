//! The steps that have started and not yet settled, and their deadlines.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::StepId;
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::journal::{Attempt, EdgeState, PauseHead};
use crate::model::PauseKind;

pub(crate) struct Active {
    pub attempt: Attempt,
    pub state: StepState,
}

pub(crate) enum StepState {
    /// In flight. `suspended` if its owner then stopped on purpose.
    Calling {
        suspended: bool,
    },
    BackingOff {
        until: Millis,
    },
    Sleeping {
        until: Millis,
        output: Json,
    },
    Paused(Box<OpenPause>),
    ChildPaused {
        wake_at: Option<Millis>,
        is_asleep: bool,
    },
}

pub(crate) struct OpenPause {
    pub head: PauseHead,
    /// `{prompt, schema}`.
    pub details: Option<Json>,
    /// The edges that a breakpoint holds back.
    pub held: Vec<EdgeState>,
}

impl Active {
    /// When the attempt times out. What waits for an operator or for the next attempt cannot.
    pub fn deadline(&self) -> Option<Millis> {
        match &self.state {
            StepState::BackingOff { .. } => None,
            StepState::Paused(pause) if matches!(pause.head.kind, PauseKind::InDoubt | PauseKind::Breakpoint) => None,
            _ => self.attempt.deadline,
        }
    }

    pub fn timer(&self) -> Option<Millis> {
        let own = match &self.state {
            StepState::Calling { .. } => None,
            StepState::BackingOff { until } | StepState::Sleeping { until, .. } => Some(*until),
            StepState::Paused(pause) => pause.head.expires_at,
            StepState::ChildPaused { wake_at, .. } => *wake_at,
        };
        own.into_iter().chain(self.deadline()).min()
    }

    pub fn pause(&self) -> Option<&OpenPause> {
        match &self.state {
            StepState::Paused(pause) => Some(pause),
            _ => None,
        }
    }

    pub fn is_calling(&self) -> bool {
        matches!(self.state, StepState::Calling { .. })
    }

    fn is_paused(&self) -> bool {
        matches!(self.state, StepState::Paused(_) | StepState::ChildPaused { is_asleep: false, .. })
    }
}

#[derive(Default)]
pub(crate) struct Activity {
    steps: BTreeMap<StepId, Active>,
    timers: BTreeSet<(Millis, StepId)>,
    by_pause: HashMap<String, StepId>,
    calling: usize,
    paused: usize,
    busy_outside_loops: usize,
}

impl Activity {
    pub fn get(&self, step: &StepId) -> Option<&Active> {
        self.steps.get(step)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&StepId, &Active)> {
        self.steps.iter()
    }

    pub fn paused_under(&self, pause_id: &str) -> Option<&StepId> {
        self.by_pause.get(pause_id)
    }

    pub fn next_timer(&self) -> Option<(Millis, &StepId)> {
        self.timers.first().map(|(at, step)| (*at, step))
    }

    pub fn has_calls(&self) -> bool {
        self.calling > 0
    }

    pub fn has_pauses(&self) -> bool {
        self.paused > 0
    }

    pub(super) fn is_all_paused(&self) -> bool {
        self.has_pauses() && self.paused == self.steps.len()
    }

    pub(super) fn busy_outside_loops(&self) -> usize {
        self.busy_outside_loops
    }

    pub(super) fn insert(&mut self, step: StepId, active: Active) {
        self.count(&step, &active, |total| *total += 1);
        self.timers.extend(active.timer().map(|at| (at, step.clone())));
        self.by_pause.extend(active.pause().map(|pause| (pause.head.id.clone(), step.clone())));
        self.steps.insert(step, active);
    }

    pub(super) fn remove(&mut self, step: &StepId) -> Option<Active> {
        let (step, active) = self.steps.remove_entry(step)?;
        self.count(&step, &active, |total| *total -= 1);
        active.pause().into_iter().for_each(|pause| _ = self.by_pause.remove(&pause.head.id));
        if let Some(at) = active.timer() {
            self.timers.remove(&(at, step));
        }
        Some(active)
    }

    /// Moves an active step to another state of the same attempt.
    pub(super) fn enter(&mut self, step: StepId, state: StepState) -> Option<()> {
        let attempt = self.remove(&step)?.attempt;
        self.insert(step, Active { attempt, state });
        Some(())
    }

    pub(super) fn suspend(&mut self) {
        for active in self.steps.values_mut().filter(|active| active.is_calling()) {
            active.state = StepState::Calling { suspended: true };
        }
    }

    fn count(&mut self, step: &StepId, active: &Active, change: fn(&mut usize)) {
        for (total, applies) in [
            (&mut self.calling, active.is_calling()),
            (&mut self.paused, active.is_paused()),
            (&mut self.busy_outside_loops, step.items.is_empty() && !active.is_paused()),
        ] {
            if applies {
                change(total);
            }
        }
    }
}
