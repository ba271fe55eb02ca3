//! Starting a step, trying it again, and finishing it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::previous::{End, inner_marks};
use super::{Call, Command, Outcome, Scheduler, StepResult, call_bytes, edges};
use crate::base::digest::{self, Fingerprint, Hasher};
use crate::base::json::Json;
use crate::base::{budget, limits, time};
use crate::expr::{Absent, Rendered};
use crate::journal::{Attempt, Child, EdgeState, Event, Undoes};
use crate::model::{FileValue, StepPath};
use crate::plan::{Action, Backoff, Node, Root};
use crate::state::{StageOutput, State, StepId, StepState, View};

impl Scheduler {
    pub(super) fn start(&mut self, step: &StepId) {
        let node = &*self.state.shared_node(step);
        let undoes = self.state.owed(step).map(|owed| owed.undoes.clone().into());
        let mut first = Attempt { number: 1, undoes, ..Attempt::default() };
        if node.undo.is_some() && matches!(node.action, Action::Input | Action::PassOn) {
            // It calls nothing, so only its path tells which step it is.
            first.key = digest::number(&self.state.path(step));
            first.replaces = Some(first.key);
        }
        let cached = self.state.owed(step).and_then(|owed| owed.cached.clone());
        self.decisions.commands.extend(cached.map(Command::Uncache));
        let result = match node.action {
            Action::Input => StepResult::succeeded(self.state.origin.input_as_output.clone()),
            Action::PassOn => self.pass_on(step),
            _ => match self.render_if_room(step) {
                None => return,
                Some(Ok(parameters)) => {
                    let attempt = self.first_attempt(step, node, &parameters, first);
                    return self.call(step, attempt, parameters, false);
                }
                Some(Err(error)) => StepResult::failed(&error),
            },
        };
        self.record(Event::Started { step: self.state.path(step), attempt: first, continued: false }, None);
        self.finish(step, result);
    }

    fn pass_on(&self, step: &StepId) -> StepResult {
        let passed = self.state.view(step).and_then(|view| view.predecessor()).map(StageOutput::whole);
        match passed.unwrap_or(Err(Absent::Unknown)) {
            Ok(output) if output.is_unknown() => StepResult::succeeded(output),
            Ok(output) => StepResult::of(output),
            Err(absent) => StepResult::failed(&absent.into_reason()),
        }
    }

    /// `None` if the call would not fit in this turn's room. The step then stays due.
    pub(super) fn render_if_room(&mut self, step: &StepId) -> Option<Result<Rendered, String>> {
        let rendered = self.state.parameters(step);
        let bytes = rendered.as_ref().map_or(0, call_bytes);
        self.wanted_bytes = (bytes > self.room).then_some(bytes);
        self.room = self.room.checked_sub(bytes)?;
        self.turn_bytes += bytes;
        Some(rendered)
    }

    pub(super) fn first_attempt(
        &mut self,
        step: &StepId,
        node: &Node,
        parameters: &Rendered,
        first: Attempt,
    ) -> Attempt {
        let (state, view) = (&self.state, self.state.view(step));
        let fingerprint =
            if step.is_inner() { inner_fingerprint(node, &parameters.value) } else { fingerprint(node, parameters) };
        let (path, defined) = (state.path(step), &state.program.defined);
        let mut attempt = Attempt {
            key: if node.is_pure() && !parameters.has_step_key() {
                state.length
            } else {
                key_number(state, &path, fingerprint, first.undoes.as_deref())
            },
            fingerprint: Some(fingerprint),
            items: view.iter().flat_map(View::item_marks).collect(),
            ..first
        };
        let function = state.inner_step(step).and_then(|inner| state.activity.get(inner.function.as_ref()?));
        if let Some(function) = function {
            attempt.items = inner_marks(&path, function.attempt.scope)[..].into();
            if !node.is_pure() {
                attempt.key =
                    key_number(state, &path, Fingerprint(digest::of(&(fingerprint, function.attempt.scope))), None);
            }
        }
        if node.is_function() {
            let marks = (
                &node.name,
                &attempt.items[..],
                self.previous.times_undone(&path, &attempt),
                attempt.undoes.as_ref().map(|undoes| undoes.seq),
            );
            attempt.scope = digest::number(&marks) | 1;
        }
        attempt.child = node.runs_child().then(|| {
            Box::new(Child {
                id: digest::hex(&(&state.origin.incarnation, attempt.key)),
                version: state
                    .program
                    .sources
                    .version_of(&parameters.value.get_or_null("workflow_name").as_str().unwrap_or_default()),
                definition_changed: false,
                detached: parameters.value.get_or_null("wait").as_text() == "false" && node.undoes.is_none(),
            })
        });
        let shows_item = node.parameters.roots.values().any(|root| matches!(root, Root::Item(_)));
        // An inner step may have moved among those of its name, but not to another function. A time or a random number also stays
        // in its branch, since nothing but its place tells it from the others.
        let is_fixed = |depth| depth == 0 || (depth == 1 && node.is_pure());
        let is_listed = |depth, mark| view.as_ref().map_or(is_fixed(depth), |view| view.lists(depth, mark));
        let Some(before) = self.previous.take(&path, &attempt, shows_item, is_listed) else { return attempt };
        attempt.follows = Some(before.seq);
        let has_undo = node.undo.is_some() || state.inner_step(step).is_some_and(|inner| inner.kind.undo.is_some());
        attempt.replaces = has_undo.then_some(before.attempt.key);
        attempt.recalls = before.last_turn.filter(|_| !matches!(before.end, End::Succeeded(_)));
        let outcome_unknown = before.is_in_doubt();
        // The child of an earlier step is retried where it stands, and is not started over.
        let mut is_current = true;
        if let Some((child, former)) = attempt.child.as_mut().zip(before.attempt.child) {
            child.definition_changed =
                child.version != former.version || (former.definition_changed && before.end == End::CutShort);
            (child.id, is_current) = (former.id, !child.definition_changed && !child.detached);
        }
        match before.end {
            End::Succeeded(seq) if is_current => attempt.reuses = Some(seq),
            _ if defined.new_keys => {}
            // A child keeps its input, and so a key that is in that.
            _ if outcome_unknown || defined.is_automatic || attempt.child.is_some() => {
                (attempt.key, attempt.key_kept) = (before.attempt.key, true);
                attempt.follows_unknown_outcome = outcome_unknown;
            }
            _ => {}
        }
        attempt
    }

    /// Calls an active step again. `continued` resumes a child within the same attempt.
    pub(super) fn call_again(&mut self, step: &StepId, continued: bool, change: impl FnOnce(&mut Attempt)) {
        let Some(mut attempt) = self.state.activity.get(step).map(|active| active.attempt.clone()) else { return };
        change(&mut attempt);
        match self.state.parameters(step) {
            Ok(parameters) => self.call(step, attempt, parameters, continued),
            Err(error) => self.finish(step, StepResult::failed(&error)),
        }
    }

    /// Starts an attempt, or queues it if it has a limit.
    pub(super) fn call(&mut self, step: &StepId, attempt: Attempt, parameters: Rendered, continued: bool) {
        let key = if continued || attempt.reads_journal() { Ok(None) } else { self.state.limit_key(step) };
        match key {
            Ok(None) => self.call_now(step, attempt, parameters, continued),
            Ok(Some(key)) => self.record(Event::Queued { step: self.state.path(step), attempt, key }, None),
            Err(error) => {
                self.record(Event::Started { step: self.state.path(step), attempt, continued }, None);
                self.finish(step, StepResult::failed(&error));
            }
        }
    }

    /// Starts a queued attempt, which has its place now.
    pub fn admit(&mut self, step: &StepId) {
        match (self.state.activity.get(step), self.state.parameters(step)) {
            (Some(active), Ok(parameters)) => self.call_now(step, active.attempt.clone(), parameters, false),
            (Some(_), Err(error)) => self.finish(step, StepResult::failed(&error)),
            (None, _) => {}
        }
    }

    fn call_now(&mut self, step: &StepId, mut attempt: Attempt, parameters: Rendered, continued: bool) {
        if !continued && !attempt.reads_journal() {
            let timeout = self.state.node(step).policy.timeout;
            attempt.deadline = timeout.map(|timeout| time::after(self.now, timeout));
        }
        self.record(Event::Started { step: self.state.path(step), attempt: attempt.clone(), continued }, None);
        let (path, node, cancels_child) =
            (self.state.path(step), self.state.shared_node(step), self.is_stopped(step) || attempt.has_timed_out);
        let history = node
            .takes_turns()
            .then(|| self.state.conversation(step))
            .flatten()
            .map(|conversation| conversation.history());
        let call =
            Call { step: step.clone(), path, node, attempt, parameters, started_at: self.now, cancels_child, history };
        self.command(Command::Call(call.into()));
    }

    /// Recovers the steps that an earlier owner left in flight.
    pub fn recover(&mut self) {
        if !self.state.activity.has_calls() {
            return;
        }
        // A cancel may have called a child again already.
        let stored = self.state.length - self.decisions.entries.len() as u64;
        let in_flight =
            self.state.activity.iter().filter(|(_, active)| active.since < stored).filter_map(|(step, active)| {
                match active.state {
                    StepState::Calling { suspended } => Some((step.clone(), active.attempt.clone(), suspended)),
                    _ => None,
                }
            });
        for (step, attempt, suspended) in in_flight.collect::<Vec<_>>() {
            let crashes = if suspended { 0 } else { attempt.crashes + 1 };
            if attempt.child.is_some() || attempt.reads_journal() {
                self.call_again(&step, true, |_| {});
            } else if attempt.scope != 0 {
                // A function that is awake is run by whoever drives it.
            } else if self.state.node(&step).policy.ask_on_crash || crashes >= limits::CRASHES {
                self.doubt(&step, crashes);
            } else {
                self.call_again(&step, false, |attempt| {
                    (attempt.crashes, attempt.follows_unknown_outcome) = (crashes, true)
                });
            }
        }
    }

    /// Takes the notes of a call that is still in flight.
    pub fn noted(&mut self, path: StepPath, notes: Vec<String>) {
        if self
            .state
            .step(&path)
            .and_then(|step| self.state.activity.get(&step))
            .is_some_and(|active| active.is_calling())
        {
            self.record(Event::Noted { step: path, notes }, None);
        }
    }

    /// Takes the outcome of a step's call. One that comes too late is dropped.
    pub fn returned(&mut self, step: &StepId, outcome: Outcome, notes: Vec<String>) {
        if !self.state.activity.get(step).is_some_and(|active| active.is_calling()) {
            return;
        }
        let path = self.state.path(step);
        if !notes.is_empty() {
            self.record(Event::Noted { step: path.clone(), notes }, None);
        }
        // The output of an undo is not kept.
        let bytes = outcome.bytes().filter(|_| self.state.owed(step).is_none());
        if let Some(Err(problem)) = bytes.map(|bytes| self.ceiling.check(self.state.held_bytes() + bytes)) {
            let error = format!("with this step's output, the execution {problem}; {}", budget::ADVICE);
            return self.finish(step, StepResult::failed(&error).outcome_unknown(true));
        }
        match outcome {
            Outcome::Result(result)
                if result.error.is_some()
                    && self.state.activity.get(step).is_some_and(|active| active.attempt.has_timed_out) =>
            {
                let (data_warnings, usage) = (result.data_warnings, result.usage);
                self.conclude_attempt(step, StepResult { data_warnings, usage, ..self.timed_out(step) })
            }
            // A child that has left a part undone has not taken the step back.
            Outcome::Result(StepResult { warning: Some(warning), usage, .. }) if self.state.owed(step).is_some() => {
                self.conclude_attempt(step, StepResult { usage, ..StepResult::failed(&warning.message).retryable() })
            }
            Outcome::Result(result) if self.state.node(step).takes_turns() => {
                self.conclude_attempt(step, self.with_totals(step, result))
            }
            Outcome::Result(result) => self.conclude_attempt(step, result),
            Outcome::Turn(turned, usage) => self.call_tools(step, turned, usage),
            Outcome::Recalled(turns) => self.record(Event::Recalled { step: path }, Some(turns)),
            Outcome::Later { until, output } => self.record(Event::Slept { step: path, until }, Some(output)),
            Outcome::Question(question) => self.ask(step, question),
            Outcome::Event { name, since } => self.await_event(step, name, since),
            Outcome::Pending { task } => self.await_callback(step, task),
            Outcome::ChildPaused { wake_at, is_asleep, pauses } => {
                self.record(Event::ChildPaused { step: path, wake_at, is_asleep, pauses: Some(pauses.into()) }, None)
            }
        }
    }

    /// Finishes the step, unless it failed and its policy allows another attempt.
    pub(super) fn conclude_attempt(&mut self, step: &StepId, result: StepResult) {
        self.withdraw_members(step);
        let policy = &self.state.node(step).policy.retry;
        let made = self.state.activity.get(step).map_or(u32::MAX, |active| active.attempt.number);
        let (Some(error), Some(least), true) =
            (&result.error, result.retry_after, made < policy.attempts && !self.is_stopped(step))
        else {
            return self.finish(step, result);
        };
        let path = self.state.path(step);
        let chance = digest::of(&(&self.state.origin.incarnation, &path, made))[0];
        let until = time::after(self.now, delay(policy, made, chance).max(least));
        self.record(
            Event::BackedOff {
                step: path,
                error: error.clone(),
                until,
                outcome_unknown: Some(result.outcome_unknown),
                usage: result.usage,
            },
            None,
        );
    }

    /// A call of a model changes nothing outside, though its tools may.
    fn may_write(&self, step: &StepId) -> bool {
        match (self.state.node(step).binding(), self.state.parameters(step)) {
            (Some(binding), _) if binding.takes_turns => {
                self.state.conversation(step).is_some_and(|conversation| conversation.doubt.is_some())
            }
            (Some(binding), Ok(parameters)) => !binding.only_reads(&parameters.value),
            _ => true,
        }
    }

    pub(super) fn finish(&mut self, step: &StepId, result: StepResult) {
        self.withdraw_members(step);
        let (graph, active, node) = (self.state.graph(), self.state.activity.get(step), self.state.node(step));
        let is_unknown = result.outcome_unknown
            || active.is_some_and(|active| active.attempt.follows_unknown_outcome && !node.runs_others());
        let seen = StageOutput::plain(&result.output);
        let edges = edges::edge_states(graph, &node.outgoing, seen, result.error.is_some()).unwrap_or_default();
        let has_stopped_here = self.state.view(step).is_some_and(|view| view.output().is_some());
        let stops =
            self.state.program.defined.step_mode && node.interrupts() && !has_stopped_here && !self.is_stopped(step);
        let may_have_written =
            (result.error.is_some() || result.warning.is_some()) && is_unknown && self.may_write(step);
        let event = Event::Finished {
            step: self.state.path(step),
            breakpoint: (stops && !edges.contains(&EdgeState::Broken)).then(|| self.new_pause_id()),
            reused: active.is_some_and(|active| active.attempt.reuses.is_some()),
            error: result.error.clone(),
            detail: result.detail,
            outcome_unknown: result.error.is_some().then_some(result.outcome_unknown),
            warning: result.warning,
            data_warnings: result.data_warnings,
            has_files: FileValue::is_in(&result.output),
            usage: result.usage,
            may_have_written,
            edges,
        };
        if let Some(owed) = self.state.owed(step).filter(|_| result.error.is_none()) {
            self.previous.forget(&owed.undoes);
        }
        let is_the_input = matches!(node.action, Action::Input) && result.error.is_none();
        self.record(event, Some::<Json>(result.output).filter(|_| !is_the_input));
    }
}

/// The same for any order of keys, since a function's maps may have none.
pub(super) fn inner_fingerprint(node: &Node, input: &Json) -> Fingerprint {
    let version = node.binding().map(|binding| &binding.version);
    Fingerprint(digest::of(&(&node.name, node.component_identity(), version, input.sorted())))
}

/// The digest of `[component, version, {the parameters, by name}, whether they hold a credential]`.
fn fingerprint(node: &Node, parameters: &Rendered) -> Fingerprint {
    let version = node.binding().map(|binding| &binding.version);
    let mut hasher = Hasher::default().text("[").json(&node.component_identity()).text(",").json(&version).text(",{");
    let mut members = BTreeMap::from_iter(parameters.value.members());
    members.retain(|name, _| !(node.takes_turns() && super::turns::ADJUSTABLE.contains(&&**name)));
    // A function may take any value.
    members.extend(node.is_function().then(|| ("".into(), Json::of(&parameters.value.sorted()))));
    for (position, (name, value)) in members.iter().enumerate() {
        hasher = hasher.text(if position == 0 { "" } else { "," }).json(name).text(":").text(value.text());
    }
    Fingerprint(hasher.text("},").json(&parameters.has_credentials()).text("]").finish())
}

/// It follows from the step and its parameters, and not from the order in which steps start. So a dry run shows the real key,
/// and a store that has lost its last commits never gives one step the key that another has used.
fn key_number(state: &State, path: &StepPath, fingerprint: Fingerprint, undoes: Option<&Undoes>) -> u64 {
    let digest = digest::of(&(&state.origin.incarnation, state.program.defined.generation, path, fingerprint));
    // One generation may undo a step from before a retry, and then the same step of its own.
    let digest = undoes.map_or(digest, |undoes| digest::of(&(digest, undoes.seq)));
    // The top bit keeps it apart from the positions of records, which the first release used.
    (u128::from_be_bytes(digest) >> 64) as u64 | 1 << 63
}

/// The delay after `made` attempts. `chance` adds up to a quarter, so that steps which failed together spread out.
fn delay(policy: &Backoff, made: u32, chance: u8) -> Duration {
    let grown = policy.delay.as_secs_f64() * policy.factor.powf(f64::from(made - 1));
    let jittered = Duration::try_from_secs_f64(grown * (1.0 + f64::from(chance) / 1024.0));
    jittered.map_or(policy.max_delay, |delay| delay.min(policy.max_delay))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Policy;

    #[test]
    fn the_delay_grows_by_its_factor_up_to_the_cap() {
        let policy = Policy::default().retry;
        let delays = [1, 2, 3, 9, 10, u32::MAX].map(|made| delay(&policy, made, 0).as_secs());
        assert_eq!(delays, [1, 2, 4, 256, 300, 300]);
        assert_eq!(delay(&policy, 3, u8::MAX).as_millis(), 4996);
    }
}
