//! What happens when a stored deadline passes.

use super::{Command, Scheduler, StepResult};
use crate::base::time::{self, Millis};
use crate::journal::{Attempt, Event};
use crate::state::{StepId, StepState};

impl Scheduler {
    /// While there is no room for a call, the end of a backoff is no reason to act.
    pub(super) fn next_timer(&self) -> Option<(Millis, &StepId)> {
        let activity = &self.state.activity;
        let is_backing_off = |step| activity.get(step).is_some_and(|active| active.is_before_attempt());
        activity.timers().find(|(_, step)| self.wanted_bytes.is_none() || !is_backing_off(step))
    }

    /// When the first deadline passes, of a step or of the execution.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.next_timer().map(|(at, _)| at).into_iter().chain(self.state.deadline()).min()
    }

    pub(super) fn fire(&mut self, step: &StepId) {
        let Some(active) = self.state.activity.get(step) else { return };
        let timed_out = active.deadline() == active.timer();
        match &active.state {
            StepState::BackingOff { .. } => {
                let attempt = Attempt {
                    number: active.attempt.number + 1,
                    crashes: 0,
                    recalls: None,
                    has_timed_out: false,
                    ..active.attempt.clone()
                };
                match self.render_if_room(step) {
                    Some(Ok(parameters)) => self.call(step, attempt, parameters, false),
                    Some(Err(error)) => self.finish(step, StepResult::failed(&error)),
                    None => {}
                }
            }
            StepState::Queued { .. } => {}
            StepState::Hosting { is_due: true } => self.next_turn(step),
            StepState::Resting { .. } => self.record(Event::Repeated { step: self.state.path(step) }, None),
            StepState::Sleeping { output, .. } if !timed_out => {
                self.finish(step, StepResult::succeeded(output.clone()))
            }
            StepState::ChildPaused { .. } if !timed_out => self.call_again(step, true, |_| {}),
            StepState::Paused(pause) if !timed_out => {
                let expired = time::rfc3339(pause.head.expires_at.unwrap_or(self.now));
                self.close_pause(step);
                self.finish(step, StepResult::failed(&format!("the question expired at {expired} with no answer")));
            }
            StepState::Calling { .. }
            | StepState::Hosting { .. }
            | StepState::Sleeping { .. }
            | StepState::ChildPaused { .. }
            | StepState::Paused(_) => {
                let waits_for_child = active.attempt.child.as_ref().is_some_and(|child| !child.detached);
                if waits_for_child && self.may_unwind() {
                    self.command(Command::Abandon(step.clone()));
                    return self
                        .call_again(step, true, |attempt| (attempt.deadline, attempt.has_timed_out) = (None, true));
                }
                let result = self.timed_out(step);
                self.abandon(step, true);
                self.conclude_attempt(step, result);
            }
        }
    }

    pub(super) fn timed_out(&self, step: &StepId) -> StepResult {
        let timeout = time::show_duration(self.state.node(step).policy.timeout.unwrap_or_default());
        let awaited = self.state.activity.get(step).and_then(|active| active.awaited());
        let awaited = awaited.map(|awaited| format!(" with no event `{}`", awaited.name)).unwrap_or_default();
        let error = format!("timed out after {timeout}{awaited}; raise `policy.timeout` if it needs longer");
        StepResult::failed(&error).retryable().outcome_unknown(true)
    }
}
