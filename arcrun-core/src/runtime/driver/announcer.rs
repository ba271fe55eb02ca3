//! Turns what a commit has stored into events for the sinks.

use std::collections::HashMap;

use crate::journal::{Event, JournalEntry};
use crate::model::{Status, StepPath};
use crate::report::{ExecutionEvent, ProgressEvent, SinkEvent, attempt_in};
use crate::runtime::Runtime;
use crate::state::State;

pub(super) struct Announcer {
    /// The attempt that each unfinished step is at. Only the record of its start says so.
    attempts: HashMap<StepPath, u32>,
    status: Status,
}

impl Announcer {
    pub fn new(state: &State) -> Self {
        let attempts = state.activity.iter().map(|(step, active)| (state.path(step), active.attempt.number));
        Self { attempts: attempts.collect(), status: state.status() }
    }

    /// `state` is the one after `entries`.
    pub fn announce(&mut self, runtime: &Runtime, state: &State, entries: &[JournalEntry]) {
        let tell = |event: SinkEvent| runtime.process.sinks.iter().for_each(|sink| sink.tell(event.clone()));
        let names = || (runtime.store.namespace().to_string(), state.graph().name.clone(), state.origin.id.to_string());
        for JournalEntry { event, .. } in entries {
            if let Event::Started { step, attempt, .. } = event {
                self.attempts.insert(step.clone(), attempt.number);
            }
            if let Some((phase, step, error)) = attempt_in(event) {
                let ((namespace, workflow, execution_id), attempt) =
                    (names(), self.attempts.get(step).copied().unwrap_or(1));
                let (node, items, error) = (step.node.to_string(), step.items.to_vec(), error.map(Into::into));
                tell(SinkEvent::Attempt(ProgressEvent {
                    phase,
                    namespace,
                    workflow,
                    execution_id,
                    node,
                    items,
                    attempt,
                    error,
                }));
            }
            if let Event::Finished { step, .. } = event {
                self.attempts.remove(step);
            }
        }
        // One commit can hold an answer and the next question.
        let has_paused_anew = entries
            .iter()
            .any(|entry| matches!(entry.event, Event::Paused { .. } | Event::Finished { breakpoint: Some(_), .. }));
        let status = state.status();
        if (std::mem::replace(&mut self.status, status) != status || has_paused_anew) && status != Status::Running {
            let ((namespace, workflow, execution_id), error) =
                (names(), state.ended.as_ref().and_then(|(ending, _)| ending.error.clone()));
            tell(SinkEvent::Execution(ExecutionEvent { namespace, workflow, execution_id, status, error }));
        }
    }
}
