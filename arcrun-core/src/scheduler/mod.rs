//! The scheduler: a pure state machine. Outcomes, messages and the time go in; journal entries and commands come out.
//!
//! It decides, writes the decision down as a [`JournalEntry`], and applies that to the [`State`]. It never calls a store or a
//! component, so the driver and a dry run run the very same rules.

mod attempts;
mod edges;
mod loops;
mod outcome;
mod pauses;
mod previous;
mod timers;

pub(crate) use outcome::{Outcome, StepResult};
pub(crate) use previous::PreviousResults;

use crate::base::json::Json;
use crate::base::time::Millis;
use crate::expr::Rendered;
use crate::journal::{Attempt, Child, Event, JournalEntry};
use crate::model::{Error, ErrorKind, Result, Status};
use crate::state::{Due, State, StepId};

/// Decisions in one turn. Past them, the driver gets to commit and to look at its inbox.
const TURN: usize = 512;

/// What the scheduler wants done.
pub(crate) enum Command {
    Call(Box<Call>),
    /// Nobody waits for this step's call any more.
    Abandon(StepId),
    CancelChild(Child),
}

pub(crate) struct Call {
    pub step: StepId,
    pub attempt: Attempt,
    pub parameters: Rendered,
    pub started_at: Millis,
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
    now: Millis,
    decisions: Decisions,
    /// An entry of its own that the state refused.
    inconsistency: Option<String>,
}

impl Scheduler {
    pub fn new(state: State, previous: PreviousResults) -> Self {
        Self { now: state.origin.clock, state, previous, decisions: Decisions::default(), inconsistency: None }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    /// Sets the time of what follows.
    pub fn at(&mut self, now: Millis) -> &mut Self {
        self.now = now;
        self
    }

    /// Takes one turn at what is due, and ends the execution once nothing is left.
    pub fn advance(&mut self) {
        for _ in 0..TURN {
            if let Some((_, step)) = self.state.activity.next_timer().filter(|(at, _)| *at <= self.now) {
                self.fire(&step.clone());
            } else if let Some(step) = self.state.due.first().cloned() {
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
        !self.state.due.is_empty() || self.state.activity.next_timer().is_some_and(|(at, _)| at <= self.now)
    }

    /// Notes that the owner stops on purpose.
    pub fn suspend(&mut self) {
        if self.state.activity.has_calls() {
            self.record(Event::Suspended, None);
        }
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

    fn end(&mut self) {
        let output = match self.state.error() {
            Some(error) => Err(error),
            None => self.state.output().map_err(|problem| format!("the execution's output cannot be built: {problem}")),
        };
        let status = if output.is_ok() { Status::Succeeded } else { Status::Failed };
        let ending = self.state.ending(status, output.as_ref().err().cloned());
        self.record(Event::Ended(ending), output.ok());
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
