//! What a durable function's inner steps come to: a stored result, a new step, or the function's failure.

use super::attempts::inner_fingerprint;
use super::{Outcome, Scheduler, StepResult};
use crate::base::json::Json;
use crate::base::{budget, limits, text};
use crate::expr::Rendered;
use crate::journal::{Attempt, Event, InnerKind};
use crate::model::StepPath;
use crate::state::{InnerEnd, StepId};

const SHOWN_INPUT_CHARS: usize = 300;
const NOT_AWAITED: &str = "its function no longer awaits it";

pub(crate) enum Reached {
    Ended(InnerEnd),
    UnderWay,
    /// The function has failed for it.
    Refused,
}

impl Scheduler {
    pub fn reach(&mut self, function: &StepId, path: &StepPath, kind: InnerKind, input: Json) -> Reached {
        self.try_to_reach(function, path, kind, input).unwrap_or_else(|error| {
            self.fail_function(function, &error);
            Reached::Refused
        })
    }

    fn try_to_reach(
        &mut self,
        function: &StepId,
        path: &StepPath,
        kind: InnerKind,
        input: Json,
    ) -> Result<Reached, String> {
        if path.node.contains('!') {
            return Err(format!(
                "`{}` cannot be a step's path; use only letters, digits, `_` and `-` in a name, and not the name `undo`",
                path.node.replace('!', "")
            ));
        }
        if path.node.matches('/').count() > limits::FUNCTION_DEPTH {
            return Err(format!(
                "functions and scopes nest deeper than the limit of {}; end the recursion, or use a loop",
                limits::FUNCTION_DEPTH
            ));
        }
        let node =
            self.state.inner_node(path, &kind).map_err(|problem| format!("`{path}` has a wrong policy: {problem}"))?;
        if let Some(step) = self.state.step(path)
            && let Some(known) = self.state.inner_step(&step)
        {
            let is_same = known.node.component() == node.component() && known.input.text() == input.text();
            if !is_same && inner_fingerprint(&known.node, &known.input) != inner_fingerprint(&node, &input) {
                let [then, now] = [&known.input, &input].map(|input| text::cut(&input.to_string(), SHOWN_INPUT_CHARS));
                return Err(format!(
                    "nondeterministic: `{path}` ran as `{}` with {then}, and is now reached as `{}` with {now}; take what varies from a \
                     step, or retry to run it as a changed step",
                    known.node.component(),
                    node.component()
                ));
            }
            let reached = known.end.clone().map_or(Reached::UnderWay, Reached::Ended);
            if self.state.activity.get(&step).is_some_and(|active| active.is_hosting() && active.attempt.scope == 0) {
                self.call_again(&step, false, |_| {});
            }
            return Ok(reached);
        }
        let fits = self.ceiling.check(self.state.held_bytes() + input.text().len());
        fits.map_err(|problem| format!("with `{path}`, the execution {problem}; {}", budget::ADVICE))?;
        self.record(
            Event::Reached { step: path.clone(), function: self.state.path(function), kind: kind.into() },
            Some(input.clone()),
        );
        let (step, parameters) = (self.state.step(path).ok_or("it is not running")?, Rendered::plain(input, false));
        let attempt = self.first_attempt(&step, &node, &parameters, Attempt { number: 1, ..Attempt::default() });
        self.call(&step, attempt, parameters, false);
        Ok(Reached::UnderWay)
    }

    /// Whether an inner step has succeeded, before a retry or since.
    pub fn has_succeeded(&self, function: &StepId, path: &StepPath) -> bool {
        let scope = self.state.activity.get(function).map_or(0, |active| active.attempt.scope);
        self.state.step(path).is_some() || self.previous.has_succeeded(path, scope)
    }

    pub fn function_returned(&mut self, function: &StepId, outcome: Outcome) {
        let Outcome::Result(mut result) = outcome else { return };
        // Its error is mostly that of an inner step, whose detail then belongs to it.
        let failures =
            self.state.members(function).1.iter().rev().filter_map(|step| match &self.state.inner_step(step)?.end {
                Some(InnerEnd::Failed(failure)) => Some(failure),
                _ => None,
            });
        let cause =
            result.error.as_ref().and_then(|error| failures.into_iter().find(|failure| error.contains(&failure.path)));
        result.detail = result.detail.or_else(|| cause?.detail.clone());
        self.conclude_attempt(function, result);
    }

    /// No further attempt could mend it.
    pub fn fail_function(&mut self, function: &StepId, error: &str) {
        self.finish(function, StepResult::failed(error));
    }

    pub fn let_rest(&mut self, function: &StepId) {
        self.record(Event::Awaiting { step: self.state.path(function) }, None);
    }

    /// For a step from before a restart, whose function has not come to it again. It waits, with its key, until that happens.
    pub fn put_off(&mut self, step: &StepId) {
        if self.state.activity.get(step).is_some_and(|active| active.is_calling()) {
            self.abandon(step, false);
            self.let_rest(step);
        }
    }

    pub fn withdraw(&mut self, step: &StepId) {
        if self.state.activity.get(step).is_some() {
            self.withdraw_members(step);
            self.abandon(step, true);
            self.close_stopped_attempt(step, NOT_AWAITED);
            self.record(Event::Withdrawn { step: self.state.path(step) }, None);
        }
    }

    /// For a function whose attempt is over.
    pub(super) fn withdraw_members(&mut self, function: &StepId) {
        let unfinished = self.state.members(function).0.iter().filter(|step| self.state.activity.get(step).is_some());
        Vec::from_iter(unfinished.cloned()).iter().for_each(|step| self.withdraw(step));
    }
}
