//! What happens when a stored deadline passes.

use super::{Scheduler, StepResult};
use crate::base::time::{self, Millis};
use crate::journal::{Attempt, Event};
use crate::state::{StepId, StepState};

impl Scheduler {
    /// While there is no room for a call, the end of a backoff is no reason to act.
    pub(super) fn next_timer(&self) -> Option<(Millis, &StepId)> {
        let activity = &self.state.activity;
        let is_backing_off =
            |step| activity.get(step).is_some_and(|active| matches!(active.state, StepState::BackingOff { .. }));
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
                let attempt = Attempt { number: active.attempt.number + 1, crashes: 0, ..active.attempt.clone() };
                match self.render_if_room(step) {
                    Some(Ok(parameters)) => self.call(step, attempt, parameters, false),
                    Some(Err(error)) => self.finish(step, StepResult::failed(&error)),
                    None => {}
                }
            }
            StepState::Queued { .. } => {}
            StepState::Resting { .. } => self.record(Event::Repeated { step: self.state.path(step) }, None),
            StepState::Sleeping { output, .. } if !timed_out => {
                self.finish(step, StepResult::succeeded(output.clone()))
            }
            StepState::ChildPaused { .. } if !timed_out => self.call_again(step, true, |_| {}),
            StepState::Paused(pause) if !timed_out => {
                let expired = time::rfc3339(pause.head.expires_at.unwrap_or(self.now));
                self.close_pause(step, None);
                self.finish(step, StepResult::failed(&format!("the question expired at {expired} with no answer")));
            }
            StepState::Calling { .. }
            | StepState::Sleeping { .. }
            | StepState::ChildPaused { .. }
            | StepState::Paused(_) => {
                let timeout = self.state.graph().nodes[step.node].policy.timeout.unwrap_or_default();
                let awaited =
                    active.awaited().map(|awaited| format!(" with no event `{}`", awaited.name)).unwrap_or_default();
                let error = format!(
                    "timed out after {}{awaited}; raise `policy.timeout` if it needs longer",
                    time::show_duration(timeout)
                );
                self.abandon(step, true);
                self.conclude_attempt(step, StepResult::failed(&error).retryable().outcome_unknown(true));
            }
        }
    }
}
