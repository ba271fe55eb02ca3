//! The ways in which an execution ends: by itself, by a cancel or its time-out, or at a full limit.
//!
//! One that has undos to run or a hook to start first records its conclusion, in which nothing changes but that a cancel
//! can skip the undos.

use super::{Command, Scheduler};
use crate::base::json::Json;
use crate::base::{text, time};
use crate::journal::{Conclusion, Ending, Event, Hook};
use crate::model::{PauseKind, Status, Warning};
use crate::state::{Owed, StepId};

impl Scheduler {
    /// For an execution with no step left to run.
    pub(super) fn end(&mut self) {
        if self.state.conclusion.is_none() {
            let (ending, output) = self.outcome();
            let (undoes, hook) = (ending.status == Status::Failed && self.state.owes_undos(), self.hook_for(&ending));
            if !undoes && hook.is_none() {
                return self.record_end(ending, output);
            }
            self.record(
                Event::Concluding(Conclusion { status: ending.status, error: ending.error, undoes, hook }),
                None,
            );
        }
        if self.state.is_complete() && self.due_hook().is_none() {
            let (ending, output) = self.outcome();
            self.record_end(ending, output);
        }
    }

    /// How it ends, and with which output.
    pub fn outcome(&self) -> (Ending, Option<Json>) {
        let output = match (&self.state.conclusion, self.state.error()) {
            (Some(Conclusion { status: status @ (Status::Failed | Status::Cancelled), error, .. }), _) => {
                return (self.state.ending(*status, error.clone()), None);
            }
            (_, Some(error)) => Err(error),
            _ => self.state.output().map_err(|problem| format!("the execution's output cannot be built: {problem}")),
        };
        let status = if output.is_ok() { Status::Succeeded } else { Status::Failed };
        (self.state.ending(status, output.as_ref().err().cloned()), output.ok())
    }

    fn hook_for(&self, ending: &Ending) -> Option<Hook> {
        let own = self.state.graph().on_failure.as_ref();
        let has_failed =
            ending.status == Status::Failed || (ending.status == Status::Succeeded && ending.has_failed_items());
        // A hook has a parent too.
        let workflow =
            own.or(self.default_hook.as_ref()).filter(|_| has_failed && self.state.origin.began.parent.is_none())?;
        Some(Hook { workflow: workflow.clone(), is_default: own.is_none() })
    }

    /// The hook whose start is all that the end waits for.
    pub fn due_hook(&self) -> Option<&Hook> {
        self.state.conclusion.as_ref()?.hook.as_ref().filter(|_| self.state.is_complete() && self.state.ended.is_none())
    }

    /// Takes the id of the hook's execution, or why it has none.
    pub fn end_after_hook(&mut self, hook_id: Option<String>, warning: Option<Warning>) {
        let (mut ending, output) = self.outcome();
        ending.warnings.extend(warning);
        self.record_end(Ending { hook_id, ..ending }, output);
    }

    pub fn admit_execution(&mut self) {
        self.record(Event::Admitted, None);
    }

    /// Ends an execution that does not wait for its limit.
    pub fn skip(&mut self, key: &str) {
        let mut ending = self.state.ending(Status::Cancelled, None);
        let message =
            format!("the limit `{key}` was full, so nothing ran; run it again later, or remove `when_full: skip`");
        ending.warnings.push(Warning::new(Warning::LIMIT_FULL, message));
        self.record_end(Ending { is_skipped: self.state.program.defined.generation == 0, ..ending }, None);
    }

    fn record_end(&mut self, mut ending: Ending, output: Option<Json>) {
        let is_unlisted = |owed: &&Owed| {
            !ending.failures.iter().any(|failure| failure.path == self.state.path(&owed.step).to_string())
        };
        let cut_off = self.state.unpaid_undos().values().filter(is_unlisted);
        let left: Vec<_> =
            cut_off.chain(self.state.standing_undos()).map(|owed| owed.undoes.step.to_string()).collect();
        if ending.status != Status::Succeeded && !left.is_empty() {
            let message = format!(
                "it ended before the undo of {}; take that back by hand, or retry",
                text::list(left.iter().map(String::as_str))
            );
            ending.warnings.push(Warning::new(Warning::NOT_UNDONE, message));
        }
        self.record(Event::Ended(ending), output);
    }

    /// Whether a stop must wait for undos, of its own or of a child.
    pub(super) fn may_unwind(&self) -> bool {
        self.has_newer_child || self.state.has_undos()
    }

    /// Says that a child has a format in which it may have undos.
    pub fn note_newer_child(&mut self) {
        self.has_newer_child = true;
    }

    pub(super) fn time_out(&mut self) {
        let timeout = time::show_duration(self.state.graph().timeout.unwrap_or_default());
        let error = format!("the execution timed out after {timeout}; raise its `timeout` if it needs longer");
        self.stop(Status::Failed, Some(error), true);
    }

    pub(super) fn cancel(&mut self, undoes: bool) {
        if self.state.conclusion.is_none() || !(undoes || self.state.is_complete()) {
            let detached = self.state.children.iter().filter(|child| child.detached).cloned();
            let cancels: Vec<_> = detached.map(|child| Command::CancelChild { child, undoes }).collect();
            // One that has failed stays failed, and keeps its hook.
            let (status, error) = self
                .state
                .conclusion
                .as_ref()
                .map_or((Status::Cancelled, None), |conclusion| (conclusion.status, conclusion.error.clone()));
            self.stop(status, error, undoes);
            self.decisions.commands.extend(cancels);
        }
    }

    fn stop(&mut self, status: Status, error: Option<String>, undoes: bool) {
        let unwinds = undoes && self.state.is_admitted && self.may_unwind();
        let (mut stopped, mut children) = (Vec::new(), Vec::new());
        for (step, active) in self.state.activity.iter() {
            if !(unwinds && self.state.outlasts_a_stop(step, active)) {
                stopped.push(step.clone());
            } else if !self.state.is_undoing(step) && active.attempt.reuses.is_none() {
                children.push(step.clone());
            }
        }
        for step in stopped {
            self.abandon(&step, undoes);
            self.close_stopped_attempt(&step, Conclusion::error_of_stopped(status));
        }
        let ending = self.state.ending(status, error.clone());
        if status == Status::Cancelled && !unwinds {
            return self.record_end(ending, None);
        }
        self.record(
            Event::Concluding(Conclusion { status, error, undoes: unwinds, hook: self.hook_for(&ending) }),
            None,
        );
        for step in children {
            self.command(Command::Abandon(step.clone()));
            self.call_again(&step, true, |_| {});
        }
    }

    /// Whether a step is only left active to see its end.
    pub(super) fn is_stopped(&self, step: &StepId) -> bool {
        self.state.conclusion.is_some() && !self.state.is_undoing(step)
    }

    /// Gives the log and the sinks the end of an attempt whose start they have had.
    pub(super) fn close_stopped_attempt(&mut self, step: &StepId, error: &str) {
        let Some(active) = self.state.activity.get(step).filter(|active| !active.attempt.reads_journal()) else {
            return;
        };
        let is_at_breakpoint = active.pause().is_some_and(|pause| pause.head.kind == PauseKind::Breakpoint);
        if !is_at_breakpoint && !active.is_resting() && !active.is_before_attempt() {
            let (step, error) = (self.state.path(step), error.into());
            self.record(
                Event::BackedOff {
                    step,
                    error,
                    until: self.now,
                    outcome_unknown: Some(true),
                    usage: Default::default(),
                },
                None,
            );
        }
    }
}
