//! All the runs of one seed, each held against the uninterrupted one.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::Checked;
use super::scenario::Scenario;
use super::workflows::WorkflowSet;
use super::world::{self, Outcome};

/// One seed in so many is interrupted at every write, which takes about a hundred runs.
const SWEPT_ONE_IN: u64 = 200;
const LINES_SHOWN: u64 = 400;

pub(super) struct Trial {
    seed: u64,
    pub workflows: WorkflowSet,
    calm: Scenario,
    expected: Outcome,
    pub faulty: Scenario,
}

impl Trial {
    pub fn of_seed(seed: u64) -> Self {
        let (workflows, mut rng) = (WorkflowSet::of_seed(seed), Rng::with_seed(!seed));
        let calm = Scenario::uninterrupted(&mut rng);
        let expected = world::run(&workflows, &calm, false);
        let faulty = Scenario::with_random_faults(&mut rng, expected.writes);
        Self { seed, workflows, calm, expected, faulty }
    }

    /// Gives the number of runs with faults, or the report of the first that breaks a promise.
    pub fn judge(&self) -> Checked<usize> {
        if let Some(broken) = &self.expected.broken_promise {
            return Err(self.report(&self.calm, broken));
        }
        self.compare(&self.faulty)?;
        let mut runs = 1;
        for swept in self.calm.at_every_write(self.expected.writes).filter(|_| self.seed.is_multiple_of(SWEPT_ONE_IN)) {
            if self.compare(&swept)?.blows == 0 {
                return Err(self.report(&swept, "the run differs from the uninterrupted one before any fault"));
            }
            runs += 1;
        }
        Ok(runs)
    }

    fn compare(&self, scenario: &Scenario) -> Checked<Outcome> {
        let outcome = world::run(&self.workflows, scenario, false);
        match outcome.broken_promise.clone().or_else(|| difference(&self.expected, &outcome)) {
            Some(broken) => Err(self.report(scenario, &broken)),
            None => Ok(outcome),
        }
    }

    fn report(&self, scenario: &Scenario, broken: &str) -> String {
        report(self.seed, &world::run(&self.workflows, scenario, true).history, &self.workflows.texts, scenario, broken)
    }
}

pub(super) fn report(seed: u64, history: &[String], workflows: &[String], scenario: &Scenario, broken: &str) -> String {
    format!(
        "{}\n\n{}\n\n{scenario:?}\n\nseed {seed}: {broken}\n\
         rerun it with: ARCRUN_SIM_FIRST_SEED={seed} ARCRUN_SIM_SEEDS=1 cargo test -p arcrun-core --lib simulation",
        history[history.len().saturating_sub(super::setting("ARCRUN_SIM_LINES", LINES_SHOWN) as usize)..].join("\n"),
        workflows.join("\n"),
    )
}

fn difference(expected: &Outcome, got: &Outcome) -> Option<String> {
    let names: BTreeSet<_> = expected.results.keys().chain(got.results.keys()).collect();
    if let Some(name) = names.into_iter().find(|name| expected.results.get(*name) != got.results.get(*name)) {
        let show = |outcome: &Outcome| outcome.results.get(name).map_or("nothing".into(), ToString::to_string);
        return Some(format!("{name} gives {}, and uninterrupted it gives {}", show(got), show(expected)));
    }
    let attempt = expected.attempts.symmetric_difference(&got.attempts).next()?;
    Some(format!("only one of this run and the uninterrupted one makes {attempt}"))
}
