//! The scheduler: a pure state machine. Outcomes, messages and the time go in; journal entries and commands come out.
//!
//! It decides, writes the decision down as a [`JournalEntry`], and applies that to the [`State`]. It never calls a store or a
//! component, so the driver and a dry run run the very same rules.

mod attempts;
mod edges;
mod ending;
mod functions;
mod loops;
mod outcome;
mod pauses;
mod previous;
mod timers;
mod turns;

pub(crate) use functions::Reached;
pub(crate) use outcome::{Outcome, StepResult};
pub(crate) use previous::PreviousResults;

use crate::base::budget::Ceiling;
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::expr::Rendered;
use crate::journal::{Attempt, Child, Event, JournalEntry};
use crate::model::{Error, ErrorKind, Result, StepPath};
use crate::plan::SharedNode;
use crate::state::{Due, State, StepId};

/// Decisions in one turn. Past them, the driver gets to commit and to look at its inbox.
const TURN: usize = 512;
/// The same for the memory of the calls that one turn starts.
const TURN_BYTES: usize = 16 << 20;

/// What a call takes in memory before it asks for more: its task, and its parameters a few times over.
pub(crate) fn call_bytes(parameters: &Rendered) -> usize {
    2048 + 4 * parameters.value.text().len()
}

/// What the scheduler wants done.
pub(crate) enum Command {
    Call(Box<Call>),
    /// Nobody waits for this step's call any more.
    Abandon(StepId),
    CancelChild {
        child: Child,
        undoes: bool,
    },
    /// The result of this attempt is being undone.
    Uncache(Box<(SharedNode, Attempt)>),
    /// The pause of this id no longer waits for its event.
    Unwatch(String),
}

pub(crate) struct Call {
    pub step: StepId,
    pub path: StepPath,
    pub node: SharedNode,
    pub attempt: Attempt,
    pub parameters: Rendered,
    pub started_at: Millis,
    /// Whether it only cancels the step's child, and sees how that ends.
    pub cancels_child: bool,
    /// A model's earlier turns.
    pub history: Option<Json>,
}

/// What came of the turns since it was last taken.
#[derive(Default)]
pub(crate) struct Decisions {
    pub entries: Vec<JournalEntry>,
    pub commands: Vec<Command>,
}

pub(crate) struct Scheduler {
    state: State,
    previous: PreviousResults,
    /// The operator's `on_failure`.
    default_hook: Option<String>,
    /// Whether its questions start an `on_pause` hook.
    announces: bool,
    /// Whether a child that a template chose may have undos.
    has_newer_child: bool,
    now: Millis,
    decisions: Decisions,
    /// An entry of its own that the state refused.
    inconsistency: Option<String>,
    ceiling: Ceiling,
    /// The memory that the calls of this turn may still take, and what they have taken.
    room: usize,
    turn_bytes: usize,
    /// What the next call needs, if that was more than there was room for.
    wanted_bytes: Option<usize>,
}

impl Scheduler {
    pub fn new(state: State, previous: PreviousResults, ceiling: Ceiling, default_hook: Option<String>) -> Self {
        let (decisions, inconsistency, room, turn_bytes, wanted_bytes) = Default::default();
        Self {
            now: state.origin.clock,
            state,
            previous,
            default_hook,
            announces: false,
            has_newer_child: false,
            decisions,
            inconsistency,
            ceiling,
            room,
            turn_bytes,
            wanted_bytes,
        }
    }

    pub fn announcing(self, announces: bool) -> Self {
        Self { announces, ..self }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_parts(self) -> (State, PreviousResults) {
        (self.state, self.previous)
    }

    /// The memory that the next call is waiting for.
    pub fn wanted_bytes(&self) -> Option<usize> {
        self.wanted_bytes
    }

    /// Sets the time of what follows.
    pub fn at(&mut self, now: Millis) -> &mut Self {
        self.now = now;
        self
    }

    /// Takes one turn at what is due, and ends the execution once nothing is left. Its calls take at most `room` bytes.
    pub fn advance(&mut self, room: usize) {
        (self.room, self.turn_bytes) = (room, 0);
        self.wanted_bytes.take_if(|wanted| *wanted <= room || self.state.ended.is_some());
        for _ in 0..TURN {
            if self.turn_bytes > TURN_BYTES {
                break;
            } else if self.state.deadline().is_some_and(|at| at <= self.now) {
                self.time_out();
            } else if let Some((_, step)) = self.next_timer().filter(|(at, _)| *at <= self.now) {
                self.fire(&step.clone());
            } else if let Some(step) = self.next_due().cloned() {
                match self.state.view(&step).map(|view| view.due()) {
                    Some(Due::BeginLoop(edge)) => self.begin_loop(&step, edge),
                    Some(Due::ConcludeLoop(_)) => self.conclude_loop(&step, None),
                    Some(Due::Start) | None => self.start(&step),
                }
            } else {
                break;
            }
        }
        if self.state.is_complete() && self.state.ended.is_none() {
            self.end();
        }
    }

    /// Whether another turn would decide something at once.
    pub fn has_work(&self) -> bool {
        let can_end = self.state.is_complete() && self.state.ended.is_none();
        can_end || self.next_due().is_some() || self.next_deadline().is_some_and(|at| at <= self.now)
    }

    fn next_due(&self) -> Option<&StepId> {
        self.state.next_due().filter(|_| self.wanted_bytes.is_none())
    }

    /// Notes that the owner stops on purpose.
    pub fn suspend(&mut self) {
        if self.state.activity.has_calls() {
            self.record(Event::Suspended, None);
        }
    }

    /// Those that have not been taken yet.
    pub fn entries(&self) -> &[JournalEntry] {
        &self.decisions.entries
    }

    pub fn take_decisions(&mut self) -> Result<Decisions> {
        match &self.inconsistency {
            None => Ok(std::mem::take(&mut self.decisions)),
            Some(inconsistency) => Err(Error::new(
                ErrorKind::Internal,
                format!(
                    "execution `{}` reached a state that should be impossible: {inconsistency}",
                    self.state.origin.id
                ),
                "report this as a bug, with the workflow; nothing stored is lost",
            )),
        }
    }

    fn record(&mut self, event: Event, payload: Option<Json>) {
        let entry = JournalEntry { seq: self.state.length, at: self.now, event, payload };
        if self.state.apply(&entry).is_none() {
            self.inconsistency.get_or_insert_with(|| format!("{:?}", entry.event));
        }
        self.decisions.entries.push(entry);
    }

    fn command(&mut self, command: Command) {
        self.decisions.commands.push(command);
    }
}
