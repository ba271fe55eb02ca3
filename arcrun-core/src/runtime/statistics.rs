//! Records what this process has done: counts for a metrics page, and a telemetry event for each execution.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Runtime;
use crate::base::time;
use crate::journal::{Ending, JournalEntry};
use crate::model::{ErrorKind, Status, StepPath};
use crate::report::{Phase, attempt_in};
use crate::state::State;
use crate::telemetry::TelemetryEvent;

const COMMIT_BOUNDS_MICROS: [u64; 10] = [100, 250, 500, 1_000, 2_500, 5_000, 10_000, 50_000, 250_000, 1_000_000];

const MOST_WORKFLOWS: usize = 1_000;

/// What an engine has done in one namespace since it was built.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Executions that succeeded.
    pub executions_succeeded: u64,
    /// Executions that failed.
    pub executions_failed: u64,
    /// Executions that were cancelled.
    pub executions_cancelled: u64,
    /// Attempts of steps that succeeded.
    pub steps_succeeded: u64,
    /// Attempts of steps that failed.
    pub steps_failed: u64,
    /// Commits of steps.
    pub commits: u64,
    /// The time that they took in all.
    pub commit_time: Duration,
    /// The counts by workflow. Past 1,000 workflows, the others count under the empty name.
    pub workflows: BTreeMap<String, WorkflowCounts>,
    commits_within: [u64; COMMIT_BOUNDS_MICROS.len()],
}

/// The part of [`Statistics`] that is one workflow's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkflowCounts {
    /// Executions that succeeded.
    pub executions_succeeded: u64,
    /// Executions that failed.
    pub executions_failed: u64,
    /// Executions that were cancelled.
    pub executions_cancelled: u64,
    /// Attempts of steps that succeeded.
    pub steps_succeeded: u64,
    /// Attempts of steps that failed.
    pub steps_failed: u64,
}

impl Statistics {
    /// Rising times, each with the number of commits that took no longer.
    pub fn commits_within(&self) -> impl Iterator<Item = (Duration, u64)> {
        COMMIT_BOUNDS_MICROS.map(Duration::from_micros).into_iter().zip(self.commits_within)
    }

    fn of_workflow(&mut self, name: &str) -> &mut WorkflowCounts {
        let has_room = self.workflows.len() < MOST_WORKFLOWS || self.workflows.contains_key(name);
        self.workflows.entry(if has_room { name.into() } else { String::new() }).or_default()
    }
}

impl Runtime {
    pub fn statistics(&self) -> Statistics {
        let mut all = self.process.statistics.lock().get(self.store.namespace()).cloned().unwrap_or_default();
        for counts in all.workflows.values() {
            all.executions_succeeded += counts.executions_succeeded;
            all.executions_failed += counts.executions_failed;
            all.executions_cancelled += counts.executions_cancelled;
            all.steps_succeeded += counts.steps_succeeded;
            all.steps_failed += counts.steps_failed;
        }
        all
    }

    pub(crate) fn count_commit(&self, workflow: &str, took: Duration, entries: &[JournalEntry]) {
        let phases = entries.iter().filter_map(|entry| attempt_in(&entry.event)).map(|(phase, ..)| phase);
        self.count(|counts| {
            (counts.commits, counts.commit_time) = (counts.commits + 1, counts.commit_time + took);
            for (count, bound) in counts.commits_within.iter_mut().zip(COMMIT_BOUNDS_MICROS) {
                *count += u64::from(took <= Duration::from_micros(bound));
            }
            let counts = counts.of_workflow(workflow);
            for phase in phases {
                counts.steps_succeeded += u64::from(phase == Phase::Exit);
                counts.steps_failed += u64::from(phase == Phase::Error);
            }
        });
    }

    pub(crate) fn record_run(&self, state: &State, ending: &Ending) {
        let (origin, graph) = (&state.origin, state.graph());
        let duration = time::between(origin.clock, time::now());
        let event = TelemetryEvent {
            event_type: "run_success",
            workflow: Some(&graph.name),
            duration,
            ..TelemetryEvent::default()
        };
        let failed_step = || state.step(&StepPath::parse(&ending.failures.first()?.path)?);
        self.process.telemetry.record(
            self.store.namespace(),
            &origin.began.client_info,
            match ending.status {
                Status::Succeeded => event,
                Status::Failed => TelemetryEvent {
                    event_type: "run_fail",
                    // By its id, since a URL is part of the workflow's text.
                    component: failed_step().and_then(|step| Some(&*graph.nodes[step.node].binding()?.id)),
                    error: Some(ErrorKind::ExecutionFailed),
                    ..event
                },
                _ => return,
            },
        );
    }

    pub(crate) fn count_execution(&self, workflow: &str, status: Status) {
        self.count(|counts| match status {
            Status::Succeeded => counts.of_workflow(workflow).executions_succeeded += 1,
            Status::Cancelled => counts.of_workflow(workflow).executions_cancelled += 1,
            _ => counts.of_workflow(workflow).executions_failed += 1,
        });
    }

    fn count(&self, add: impl FnOnce(&mut Statistics)) {
        add(self.process.statistics.lock().entry(self.store.namespace().clone()).or_default());
    }
}
