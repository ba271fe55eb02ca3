//! The steps that have started and not yet settled, and their deadlines.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::StepId;
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::journal::{Attempt, Awaited, ChildPauses, EdgeState, PauseHead, Seq};
use crate::model::PauseKind;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Active {
    pub attempt: Attempt,
    pub state: StepState,
    /// The last record about it.
    pub since: Seq,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum StepState {
    /// It waits for the limit of this key.
    Queued {
        key: String,
    },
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
    /// The step has finished, and its `REPEAT` is between two rounds.
    Resting {
        until: Millis,
    },
    /// It waits for the steps inside it: a function's, or the tools of a model. `is_due` once those tools are done.
    Hosting {
        is_due: bool,
    },
    Paused(Box<OpenPause>),
    ChildPaused {
        wake_at: Option<Millis>,
        is_asleep: bool,
        pauses: Option<Box<ChildPauses>>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OpenPause {
    pub head: PauseHead,
    /// `{prompt, schema}`.
    pub details: Option<Json>,
    /// The edges that a breakpoint holds back.
    pub held: Vec<EdgeState>,
    /// The execution of its `on_pause` hook.
    pub hook_id: Option<String>,
}

impl Active {
    /// When the attempt times out. What waits for an operator, a limit or the next attempt cannot.
    pub fn deadline(&self) -> Option<Millis> {
        match &self.state {
            StepState::BackingOff { .. } | StepState::Queued { .. } => None,
            // Each turn of a model has its own time-out.
            StepState::Hosting { .. } if self.attempt.scope == 0 => None,
            StepState::Paused(pause) if matches!(pause.head.kind, PauseKind::InDoubt | PauseKind::Breakpoint) => None,
            _ => self.attempt.deadline,
        }
    }

    pub fn timer(&self) -> Option<Millis> {
        let own = match &self.state {
            StepState::Calling { .. } | StepState::Queued { .. } => None,
            StepState::Hosting { is_due } => is_due.then_some(0),
            StepState::BackingOff { until } | StepState::Sleeping { until, .. } | StepState::Resting { until } => {
                Some(*until)
            }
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

    /// Whether it waits for somebody to decide: at a question, or in doubt.
    pub fn is_question(&self) -> bool {
        self.pause().is_some_and(|pause| matches!(pause.head.kind, PauseKind::Input | PauseKind::InDoubt))
    }

    pub fn awaited(&self) -> Option<&Awaited> {
        self.pause()?.head.event.as_deref()
    }

    /// Whether it waits for an attempt to start.
    pub fn is_before_attempt(&self) -> bool {
        let is_between_turns = matches!(self.state, StepState::Hosting { .. }) && self.attempt.scope == 0;
        is_between_turns || matches!(self.state, StepState::BackingOff { .. } | StepState::Queued { .. })
    }

    pub fn is_hosting(&self) -> bool {
        matches!(self.state, StepState::Hosting { is_due: false })
    }

    /// Whether it is a function that has to run.
    fn is_awake(&self) -> bool {
        self.is_calling() && self.attempt.scope != 0 && self.attempt.reuses.is_none()
    }

    pub fn is_calling(&self) -> bool {
        matches!(self.state, StepState::Calling { .. })
    }

    pub fn is_resting(&self) -> bool {
        matches!(self.state, StepState::Resting { .. })
    }

    fn is_paused(&self) -> bool {
        matches!(self.state, StepState::Paused(_) | StepState::ChildPaused { is_asleep: false, .. })
    }

    /// Its own pause, or those that its child had when it was last heard of.
    fn pause_count(&self) -> u64 {
        match &self.state {
            StepState::ChildPaused { pauses: Some(pauses), .. } => pauses.count,
            _ => self.is_paused().into(),
        }
    }

    /// Its child, if that has not told how many pauses it has.
    fn uncounted_child(&self) -> Option<&str> {
        let is_untold = matches!(self.state, StepState::Calling { .. } | StepState::ChildPaused { pauses: None, .. });
        self.attempt.child.as_ref().filter(|child| is_untold && !child.detached).map(|child| child.id.as_str())
    }

    /// What it can be found by.
    fn names(&self) -> Vec<Name> {
        match &self.state {
            StepState::Paused(pause) => [Name::Pause(pause.head.id.clone())]
                .into_iter()
                .chain(pause.head.task.clone().map(Name::Task))
                .chain(self.awaited().map(|awaited| Name::Event(awaited.name.clone())))
                .collect(),
            StepState::ChildPaused { pauses, .. } => {
                let below = pauses.iter().flat_map(|pauses| pauses.names.iter().cloned().map(Name::InChild));
                below.chain(self.attempt.child.iter().map(|child| Name::Child(child.id.clone()))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn bytes(&self) -> usize {
        size_of::<(StepId, Self)>()
            + match &self.state {
                StepState::Sleeping { output, .. } => output.text().len(),
                StepState::Paused(pause) => pause.details.as_ref().map_or(0, |details| details.text().len()),
                _ => 0,
            }
    }
}

/// What a waiting step can be found by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Pause(String),
    Task(String),
    Event(String),
    Child(String),
    /// The id or the task of a pause in its child.
    InChild(String),
}

#[derive(Clone, Default)]
pub(crate) struct Activity {
    steps: BTreeMap<StepId, Active>,
    timers: BTreeSet<(Millis, StepId)>,
    /// Those that wait for a limit, by its key and in the order that they came.
    queues: BTreeMap<String, BTreeSet<(Seq, StepId)>>,
    /// Several steps may wait for one task or event.
    by_name: HashMap<Name, SmallVec<[StepId; 1]>>,
    pause_count: u64,
    bytes: usize,
    calling: usize,
    uncounted_children: usize,
    paused: usize,
    hosting: usize,
    busy_outside_loops: usize,
    awake: BTreeSet<StepId>,
    questions: usize,
    unannounced: BTreeSet<StepId>,
}

impl Activity {
    pub fn get(&self, step: &StepId) -> Option<&Active> {
        self.steps.get(step)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&StepId, &Active)> {
        self.steps.iter()
    }

    /// Those from a step on.
    pub fn iter_from(&self, first: &StepId) -> impl Iterator<Item = (&StepId, &Active)> + use<'_> {
        self.steps.range(first..)
    }

    pub fn find(&self, name: &Name) -> Option<&StepId> {
        self.by_name.get(name)?.iter().min()
    }

    /// Those that wait for an event of this name, in the order that they came.
    pub fn awaiting(&self, name: &str) -> Vec<StepId> {
        self.by_name.get(&Name::Event(name.into())).map(|steps| steps.to_vec()).unwrap_or_default()
    }

    /// Each key that is waited for, with its first step.
    pub fn queues(&self) -> impl Iterator<Item = (&String, &StepId)> {
        self.queues.iter().filter_map(|(key, queue)| Some((key, &queue.first()?.1)))
    }

    /// The first step that waits for a key, and how many do.
    pub fn queue(&self, key: &str) -> Option<(&StepId, usize)> {
        self.queues.get(key).and_then(|queue| Some((&queue.first()?.1, queue.len())))
    }

    /// The functions that have to run.
    pub fn awake(&self) -> &BTreeSet<StepId> {
        &self.awake
    }

    /// The questions whose `on_pause` hook has yet to start.
    pub fn unannounced(&self) -> &BTreeSet<StepId> {
        &self.unannounced
    }

    pub fn question_count(&self) -> usize {
        self.questions
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// From the earliest.
    pub fn timers(&self) -> impl Iterator<Item = (Millis, &StepId)> {
        self.timers.iter().map(|(at, step)| (*at, step))
    }

    pub fn next_timer(&self) -> Option<(Millis, &StepId)> {
        self.timers().next()
    }

    /// Its own, and those of its children as it last heard of them.
    pub fn pause_count(&self) -> u64 {
        self.pause_count
    }

    /// The ids of the children whose pauses are not in [`Activity::pause_count`].
    pub fn uncounted_children(&self) -> impl Iterator<Item = &str> {
        self.steps.values().filter_map(Active::uncounted_child).take(self.uncounted_children)
    }

    /// Whether a call that a crash cut off is being made again.
    pub fn repeats_a_crashed_call(&self) -> bool {
        self.steps.values().any(|active| active.is_calling() && active.attempt.crashes > 0)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_calls(&self) -> bool {
        self.calling > 0
    }

    pub fn has_pauses(&self) -> bool {
        self.paused > 0
    }

    pub(super) fn is_all_paused(&self) -> bool {
        self.has_pauses() && self.paused + self.hosting == self.steps.len()
    }

    pub(super) fn busy_outside_loops(&self) -> usize {
        self.busy_outside_loops
    }

    pub(super) fn insert(&mut self, step: StepId, active: Active) {
        self.count(&step, &active, |total| *total += 1);
        self.timers.extend(active.timer().map(|at| (at, step.clone())));
        active.names().into_iter().for_each(|name| self.by_name.entry(name).or_default().push(step.clone()));
        (self.pause_count, self.bytes) =
            (self.pause_count.wrapping_add(active.pause_count()), self.bytes + active.bytes());
        if let StepState::Queued { key } = &active.state {
            self.queues.entry(key.clone()).or_default().insert((active.since, step.clone()));
        }
        self.awake.extend(active.is_awake().then(|| step.clone()));
        self.unannounced.extend(active.pause().filter(|pause| pause.head.is_unannounced).map(|_| step.clone()));
        self.steps.insert(step, active);
    }

    pub(super) fn remove(&mut self, step: &StepId) -> Option<Active> {
        let (step, active) = self.steps.remove_entry(step)?;
        self.count(&step, &active, |total| *total -= 1);
        self.awake.remove(&step);
        self.unannounced.remove(&step);
        for name in active.names() {
            if let Entry::Occupied(mut named) = self.by_name.entry(name) {
                named.get_mut().retain(|other| *other != step);
                named.get().is_empty().then(|| named.remove());
            }
        }
        (self.pause_count, self.bytes) =
            (self.pause_count.wrapping_sub(active.pause_count()), self.bytes - active.bytes());
        if let StepState::Queued { key } = &active.state
            && let Some(queue) = self.queues.get_mut(key)
        {
            queue.remove(&(active.since, step.clone()));
            queue.is_empty().then(|| self.queues.remove(key));
        }
        if let Some(at) = active.timer() {
            self.timers.remove(&(at, step));
        }
        Some(active)
    }

    pub(super) fn touch(&mut self, step: &StepId, since: Seq) {
        self.steps
            .get_mut(step)
            .filter(|active| active.is_calling())
            .into_iter()
            .for_each(|active| active.since = since);
    }

    /// Moves an active step to another state of the same attempt.
    pub(super) fn enter(&mut self, step: StepId, state: StepState, since: Seq) -> Option<()> {
        let attempt = self.remove(&step)?.attempt;
        self.insert(step, Active { attempt, state, since });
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
            (&mut self.uncounted_children, active.uncounted_child().is_some()),
            (&mut self.paused, active.is_paused()),
            (&mut self.questions, active.is_question()),
            (&mut self.hosting, active.is_hosting()),
            (
                &mut self.busy_outside_loops,
                step.items.is_empty() && !step.is_inner() && !active.is_paused() && !active.is_resting(),
            ),
        ] {
            if applies {
                change(total);
            }
        }
    }
}

/// Only the steps, since all else follows from them.
impl Serialize for Activity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.steps)
    }
}

impl<'de> Deserialize<'de> for Activity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut activity = Self::default();
        Vec::<(StepId, Active)>::deserialize(deserializer)?
            .into_iter()
            .for_each(|(step, active)| activity.insert(step, active));
        Ok(activity)
    }
}
