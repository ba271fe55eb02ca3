//! Gets places for what the state has queued, and gives them back.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::base::time::{self, Millis};
use crate::journal::{Event, JournalEntry, LimitKey};
use crate::model::Result;
use crate::plan::Limit;
use crate::runtime::Runtime;
use crate::runtime::limits::{Claimant, Verdict};
use crate::scheduler::Scheduler;
use crate::state::{Active, State, StepId};
use crate::store::Block;

/// Then the calls that have been admitted start, before any more are.
const LONGEST_TURN: Duration = Duration::from_millis(10);

pub(super) struct Admission {
    runtime: Arc<Runtime>,
    claimant: Claimant,
    /// The key of the workflow's own limit.
    execution_key: Option<LimitKey>,
    queues: BTreeMap<LimitKey, Queue>,
    /// The places of the calls in flight.
    held: HashMap<StepId, (LimitKey, String)>,
    /// Places that are no longer needed. The next step of the same key can have one without a write.
    spare: BTreeMap<LimitKey, Vec<String>>,
    /// Of the calls that have been admitted and have not begun.
    starts: Vec<Block>,
    /// Whether the execution has been admitted, and has yet to leave the line.
    is_in_line: bool,
}

#[derive(Default)]
struct Queue {
    look_at: Millis,
    /// How many of its steps have come since it last took tickets.
    newcomers: usize,
    may_have_tickets: bool,
}

impl Admission {
    /// `None` for a workflow with no limit.
    pub fn new(runtime: &Arc<Runtime>, state: &State, token: u64) -> Result<Option<Box<Self>>> {
        if !state.graph().has_limits {
            return Ok(None);
        }
        let execution_key = state.execution_limit_key()?.map(LimitKey::Executions);
        let (queues, held, spare, starts, is_in_line) = Default::default();
        let mut admission = Self {
            runtime: runtime.clone(),
            claimant: Claimant::of(state, token),
            execution_key,
            queues,
            held,
            spare,
            starts,
            is_in_line,
        };
        let of_steps = state.activity.queues().map(|(key, _)| LimitKey::Steps(key.clone()));
        for key in of_steps.chain(admission.execution_key.clone().filter(|_| state.awaits_admission())) {
            admission.look_at_once(key);
        }
        Ok(Some(admission.into()))
    }

    pub async fn recover(&mut self, state: &State) -> Result<()> {
        self.is_in_line = self.execution_key.is_some() && state.is_admitted && state.ended.is_none();
        self.claimant.release_earlier(&self.runtime, state.is_admitted).await
    }

    pub fn look_at_once(&mut self, key: LimitKey) {
        let queue = self.queues.entry(key).or_default();
        (queue.look_at, queue.may_have_tickets) = (0, true);
    }

    pub fn next_look(&self) -> Option<Millis> {
        self.queues.values().map(|queue| queue.look_at).min()
    }

    pub fn notice(&mut self, entries: &[JournalEntry]) {
        for entry in entries {
            match &entry.event {
                Event::Queued { key, .. } => {
                    let queue = self.queues.entry(LimitKey::Steps(key.clone())).or_default();
                    (queue.look_at, queue.newcomers) = (0, queue.newcomers + 1);
                }
                Event::Concluding(_) | Event::Ended(_) => self.queues.values_mut().for_each(|queue| queue.look_at = 0),
                _ => {}
            }
        }
    }

    /// Lets the scheduler start whatever can have a place now.
    pub async fn admit(&mut self, scheduler: &mut Scheduler) -> Result<()> {
        let activity = &scheduler.state().activity;
        for (_, (key, place)) in self.held.extract_if(|step, _| !activity.get(step).is_some_and(Active::is_calling)) {
            self.queues.get_mut(&key).into_iter().for_each(|queue| queue.look_at = 0);
            self.spare.entry(key).or_default().push(place);
        }
        let began = Instant::now();
        while began.elapsed() < LONGEST_TURN {
            let Some((key, queue)) = self.queues.extract_if(.., |_, queue| queue.look_at <= time::now()).next() else {
                break;
            };
            let queue = self.admit_first(scheduler, &key, queue).await?;
            self.queues.extend(queue.map(|queue| (key, queue)));
        }
        Ok(())
    }

    /// Gives the queue back, unless it is empty.
    async fn admit_first(
        &mut self,
        scheduler: &mut Scheduler,
        key: &LimitKey,
        mut queue: Queue,
    ) -> Result<Option<Queue>> {
        let gate = self.claimant.at(&self.runtime, key);
        let Some((Limit { capacity, skips, .. }, step, length)) = first_in_queue(scheduler.state(), key) else {
            return if queue.may_have_tickets { gate.leave().await.map(|()| None) } else { Ok(None) };
        };
        let (capacity, skips) = (*capacity, *skips);
        let mut spare = self.spare.get_mut(key).and_then(Vec::pop);
        let is_beneath =
            step.is_none() && scheduler.state().origin.began.parent.is_some() && gate.is_held_by_an_ancestor().await?;
        let verdict =
            if is_beneath { gate.enter_beneath(capacity).await? } else { gate.enter(capacity, &mut spare).await? };
        spare.into_iter().for_each(|place| self.spare.entry(key.clone()).or_default().push(place));
        let scheduler = scheduler.at(time::now());
        match (verdict, step) {
            (Verdict::Granted { start, .. }, None) => {
                scheduler.admit_execution();
                self.starts.extend(start.map(|start| *start));
                self.is_in_line = true;
                return Ok(None);
            }
            (Verdict::Granted { place, start }, Some(step)) => {
                scheduler.admit(&step);
                self.starts.extend(start.map(|start| *start));
                queue.newcomers = queue.newcomers.min(length - 1);
                match (place, scheduler.state().node(&step).runs_others()) {
                    (Some(place), true) => self.spare.entry(key.clone()).or_default().push(place),
                    (place, _) => self.held.extend(place.map(|place| (step, (key.clone(), place)))),
                }
            }
            // It lost a race, and the next look tells whether the limit is full.
            (Verdict::Full { look_at, .. }, _) if look_at <= time::now() => {}
            (Verdict::Full { .. }, _) if skips => scheduler.skip(key.text()),
            // It looks once more, since a place that was freed before it had a ticket woke nobody.
            (Verdict::Full { has_ticket: false, .. }, _) => {
                gate.join(capacity, length).await?;
                (queue.newcomers, queue.may_have_tickets) = (0, true);
            }
            (Verdict::Full { look_at, .. }, _) => {
                gate.join(capacity, std::mem::take(&mut queue.newcomers)).await?;
                (queue.look_at, queue.may_have_tickets) = (look_at, true);
            }
        }
        Ok((queue.may_have_tickets || first_in_queue(scheduler.state(), key).is_some()).then_some(queue))
    }

    /// Frees the places that no step has taken over. It borrows nothing, so that it can share a disk sync with a commit.
    pub fn release_spare(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        self.spare.retain(|_, places| !places.is_empty());
        let (runtime, claimant, spare) = (!self.spare.is_empty())
            .then(|| (self.runtime.clone(), self.claimant.clone(), std::mem::take(&mut self.spare)))?;
        Some(Box::pin(async move {
            for (key, places) in spare {
                claimant.at(&runtime, &key).release(&places).await?;
            }
            Ok(())
        }))
    }

    pub fn needs_commit(&self) -> bool {
        self.is_in_line
    }

    /// Call it once what was admitted has begun.
    pub async fn after_start(&mut self) -> Result<()> {
        self.runtime.move_late_starts(std::mem::take(&mut self.starts)).await?;
        match self.execution_key.as_ref().filter(|_| std::mem::take(&mut self.is_in_line)) {
            Some(key) => self.claimant.at(&self.runtime, key).leave().await,
            None => Ok(()),
        }
    }

    /// Whether the execution has ended, and has yet to pass its place on.
    pub fn must_leave(&self, state: &State) -> bool {
        state.ended.is_some() && self.execution_key.is_some()
    }

    /// Call it once the end is stored.
    pub async fn leave(&mut self) -> Result<()> {
        let Some(key) = self.execution_key.take() else { return Ok(()) };
        // An earlier owner may have died between the release and the wake-up.
        match self.claimant.release_all(&self.runtime).await? {
            true => Ok(()),
            false => self.claimant.at(&self.runtime, &key).leave().await,
        }
    }
}

/// The limit of the first that waits, its step unless it is the execution itself, and how many wait.
fn first_in_queue<'a>(state: &'a State, key: &LimitKey) -> Option<(&'a Limit, Option<StepId>, usize)> {
    match key {
        LimitKey::Executions(_) => Some((state.graph().limit.as_ref().filter(|_| state.awaits_admission())?, None, 1)),
        LimitKey::Steps(key) => state
            .activity
            .queue(key)
            .and_then(|(step, length)| Some((state.node(step).limit.as_ref()?, Some(step.clone()), length))),
    }
}
