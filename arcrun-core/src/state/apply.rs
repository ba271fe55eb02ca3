//! What each kind of record does to the state: the life of a step, on one screen.

use super::frame::StepOutput;
use super::{Active, Activity, ClosedPause, Due, InnerEnd, OpenPause, PassedOver, State, StepId, StepState, Turn};
use crate::base::json::{self, Json};
use crate::base::limits;
use crate::journal::{Attempt, Child, EdgeState, Event, JournalEntry, PauseHead, is_outcome_unknown};
use crate::model::{Failure, PauseKind, StepPath, Warning};

const MOST_WARNINGS: usize = 100;
const MOST_WARNINGS_OF_A_CODE: usize = 5;

impl State {
    /// Gives `None` if the entry cannot follow those before it.
    pub fn apply(&mut self, entry: &JournalEntry) -> Option<PassedOver> {
        self.count_usage(&entry.event);
        let mut passed = PassedOver::new();
        let (since, payload) = (entry.seq, || entry.payload.clone());
        match &entry.event {
            Event::Began(_) | Event::Defined(_) => return None,
            Event::Owed { undoes, kind, is_standing } => {
                self.owe_again(undoes, kind.as_deref(), &payload()?, *is_standing)?
            }
            Event::Reached { step, function, kind } => self.reach(step, function, kind, payload()?)?,
            Event::Awaiting { step } => {
                self.activity.enter(self.step(step)?, StepState::Hosting { is_due: false }, since)?
            }
            Event::Withdrawn { step } => {
                let step = self.step(step)?;
                self.owe(&step, since, None, false)?;
                self.end_inner(&step, InnerEnd::Withdrawn, since)?;
            }
            Event::Turned { step, calls, usage } => {
                self.add_turns(&self.step(step)?, vec![Turn::new(payload()?, calls.clone(), *usage)])?
            }
            Event::Recalled { step } => {
                self.add_turns(&self.step(step)?, json::parse_unchecked(payload()?.text()).ok()?)?
            }
            Event::Admitted => self.is_admitted = true,
            Event::Queued { step, attempt, key } => {
                self.activate(step, attempt, StepState::Queued { key: key.clone() })?
            }
            Event::Started { step, attempt, .. } => {
                self.activate(step, attempt, StepState::Calling { suspended: false })?
            }
            Event::Finished { step, error, detail, data_warnings, .. } if self.is_undo(step) => {
                data_warnings.iter().for_each(|warning| self.warn_of_data(warning));
                self.finish_undo(&self.step(step)?, error.as_deref(), detail.as_deref())?;
            }
            Event::Finished {
                step,
                error,
                detail,
                edges,
                breakpoint,
                warning,
                data_warnings,
                outcome_unknown,
                may_have_written,
                ..
            } => {
                self.warn(warning.as_ref());
                data_warnings.iter().for_each(|warning| self.warn_of_data(warning));
                let step = self.step(step)?;
                let output = StepOutput { json: self.output_in(entry), seq: entry.seq };
                self.owe(&step, since, error.is_none().then_some(&output.json), *outcome_unknown == Some(true))?;
                let problem = error.as_deref().or(warning.as_ref().map(|warning| &*warning.message));
                if let Some(problem) = problem.filter(|_| *may_have_written) {
                    self.note_doubt(&step, problem, error.is_some() && edges.contains(&EdgeState::Taken));
                }
                self.inner.forget_members(&step);
                match breakpoint {
                    _ if step.is_inner() => {
                        let failure = error.clone().map(|error| Failure {
                            path: self.path(&step).to_string(),
                            error,
                            detail: detail.clone(),
                            is_outcome_unknown: *may_have_written,
                        });
                        self.end_inner(
                            &step,
                            failure
                                .map_or(InnerEnd::Succeeded(output.json), |failure| InnerEnd::Failed(failure.into())),
                            since,
                        )?;
                    }
                    _ if self.conclusion.is_some() => {
                        self.activity.remove(&step)?;
                        self.undo_next();
                    }
                    Some(id) => {
                        self.finish(&step, output, error.as_deref(), detail.as_deref(), edges)?;
                        self.pause(step, PauseHead::new(id.clone(), PauseKind::Breakpoint), None, edges.to_vec())?
                    }
                    None => {
                        self.finish(&step, output, error.as_deref(), detail.as_deref(), edges)?;
                        self.activity.remove(&step)?;
                        self.settle(&step, edges, &mut passed)?;
                    }
                }
            }
            Event::Noted { step, .. } => self.step(step).into_iter().for_each(|step| self.activity.touch(&step, since)),
            Event::BackedOff { step, until, error, outcome_unknown, .. } => {
                let step = self.step(step)?;
                self.inner.forget_failures(&step);
                let mut active = self.activity.remove(&step)?;
                if let (Some(pause), Some(closed)) = (active.pause(), self.closed.last_mut())
                    && closed.id == pause.head.id
                {
                    closed.retried_by = Some(step.clone());
                }
                active.attempt.follows_unknown_outcome |= is_outcome_unknown(*outcome_unknown, error);
                self.activity.insert(step, Active { state: StepState::BackingOff { until: *until }, since, ..active });
            }
            Event::Slept { step, until } => {
                self.activity.enter(
                    self.step(step)?,
                    StepState::Sleeping { until: *until, output: payload()? },
                    since,
                )?;
            }
            Event::Paused { step, pause } => self.pause(self.step(step)?, pause.clone(), payload(), Vec::new())?,
            Event::ChildPaused { step, wake_at, is_asleep, pauses } => {
                let state = StepState::ChildPaused { wake_at: *wake_at, is_asleep: *is_asleep, pauses: pauses.clone() };
                self.activity.enter(self.step(step)?, state, since)?;
            }
            Event::Announced { step, hook_id, warning } => {
                let step = self.step(step)?;
                let mut active = self.activity.remove(&step)?;
                let StepState::Paused(pause) = &mut active.state else { return None };
                (pause.head.is_unannounced, pause.hook_id) = (false, hook_id.clone());
                self.activity.insert(step, active);
                self.children.extend(hook_id.clone().map(Child::hook));
                self.warn(warning.as_ref());
            }
            Event::Closed { pause, task, stamp, .. } => {
                task.iter().for_each(|task| _ = self.early_callbacks.remove(task));
                self.closed.push(ClosedPause {
                    id: pause.clone(),
                    task: task.clone(),
                    stamp: stamp.clone(),
                    retried_by: None,
                });
            }
            Event::Took { awaited, event } => self.taken.add(awaited, event),
            Event::Released { step } => {
                let step = self.step(step)?;
                let active = self.activity.remove(&step)?;
                self.settle(&step, &active.pause()?.held, &mut passed)?;
            }
            Event::CalledBackEarly { task, stamp } => {
                self.early_callbacks.insert(task.clone(), (stamp.clone(), payload()?));
            }
            Event::LoopBegan { step, list, count, is_guess, warning } => {
                let step = self.step(step).filter(|_| *count as usize <= limits::LOOP_ITEMS)?;
                self.take_due(&step, |due| matches!(due, Due::BeginLoop(_)))?;
                self.begin_loop(&step, list.clone(), *count, *is_guess)?;
                self.warn(warning.as_ref());
            }
            Event::Rested { step, until } => {
                let step = self.step(step)?;
                self.take_due(&step, |due| matches!(due, Due::ConcludeLoop(_)))?;
                let state = StepState::Resting { until: *until };
                self.activity.insert(step, Active { attempt: Attempt::default(), state, since });
            }
            Event::Repeated { step } => {
                let step = self.step(step)?;
                match self.activity.remove(&step) {
                    Some(active) => active.is_resting().then_some(())?,
                    None => self.take_due(&step, |due| matches!(due, Due::ConcludeLoop(_)))?,
                }
                self.repeat(&step)?;
            }
            Event::LoopEnded { step, error, edges } => {
                let step = self.step(step)?;
                self.take_due(&step, |due| matches!(due, Due::ConcludeLoop(_)))?;
                self.end_loop(&step, error.as_deref(), edges)?;
                self.settle(&step, edges, &mut passed)?;
            }
            Event::Suspended => self.activity.suspend(),
            Event::Concluding(conclusion) => self.conclude(conclusion)?,
            Event::Ended(ending) if !ending.status.is_finished() => return None,
            Event::Ended(ending) => {
                self.children.extend(ending.hook_id.clone().map(Child::hook));
                self.due.clear();
                self.activity = Activity::default();
                self.ended = Some((ending.clone(), payload()));
            }
        }
        (self.length, self.last_at) = (entry.seq + 1, entry.at);
        self.rows += passed.len() as u64;
        self.format = self.format.max(entry.event.format());
        self.counters.raise_percent();
        Some(passed)
    }

    /// Puts a step that is due or active at the start of an attempt.
    fn activate(&mut self, path: &StepPath, attempt: &Attempt, state: StepState) -> Option<()> {
        let step = self.step(path).filter(|_| attempt.is_in_range())?;
        if self.activity.remove(&step).is_none() {
            match self.is_undo(path) {
                true => self.start_undo(&step)?,
                false if step.is_inner() => self.inner_step(&step)?.end.is_none().then_some(())?,
                false => self.take_due(&step, |due| matches!(due, Due::Start))?,
            }
            self.rows += 1;
            self.children.extend(attempt.child.as_deref().cloned());
        }
        self.wake_function_of(&step, self.length);
        self.activity.insert(step, Active { attempt: attempt.clone(), state, since: self.length });
        Some(())
    }

    fn is_undo(&self, path: &StepPath) -> bool {
        (self.graph().has_undos || self.inner.has_undos)
            && self.step(path).is_some_and(|step| self.node(&step).undoes.is_some())
    }

    /// What a child has taken so far counts until its attempt ends with the whole.
    fn count_usage(&mut self, event: &Event) {
        match event {
            Event::ChildPaused { step, pauses: Some(pauses), .. } if !pauses.usage.is_zero() => {
                let step = self.step(step);
                self.child_usage.extend(step.map(|step| (step, pauses.usage)));
            }
            Event::Finished { step, usage, .. }
            | Event::BackedOff { step, usage, .. }
            | Event::Turned { step, usage, .. }
                if !usage.is_zero() =>
            {
                self.step(step).inspect(|step| _ = self.child_usage.remove(step));
                self.usage += *usage;
            }
            _ => {}
        }
    }

    /// Takes a step from those that are due, if it waits for this kind of decision.
    fn take_due(&mut self, step: &StepId, is_awaited: fn(Due<'_>) -> bool) -> Option<()> {
        let graph = &self.program.plan.0;
        let slot = self.root.find_mut(graph, step)?.slot(graph, step.node);
        (self.due.remove(step) && is_awaited(slot.due(graph, step.node))).then_some(())
    }

    fn warn(&mut self, warning: Option<&Warning>) {
        let is_new = |warning: &&Warning| self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(warning);
        self.warnings.extend(warning.filter(is_new).cloned());
    }

    /// Only the first few of each code, so that the items of one loop cannot crowd out every other warning.
    pub(super) fn warn_of_data(&mut self, warning: &Warning) {
        let alike = self.warnings.iter().filter(|known| known.code == warning.code).count();
        self.warn(Some(warning).filter(|_| alike < MOST_WARNINGS_OF_A_CODE));
    }

    fn pause(&mut self, step: StepId, head: PauseHead, details: Option<Json>, held: Vec<EdgeState>) -> Option<()> {
        self.activity.enter(
            step,
            StepState::Paused(Box::new(OpenPause { head, details, held, hook_id: None })),
            self.length,
        )
    }

    /// The output of the step that an entry finishes. That of the input node is not stored.
    pub fn output_in(&self, entry: &JournalEntry) -> Json {
        entry.payload.clone().unwrap_or_else(|| self.origin.input_as_output.clone())
    }
}
