//! Runs the real scheduler with no store and on virtual time, for previews, dry runs and tests.

mod expectation;
mod limits;
mod preview;
mod testing;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub use preview::{Preview, PreviewStep, Prospect};
pub(crate) use preview::{preview, preview_retry};
pub use testing::{Simulated, TestResult};
pub(crate) use testing::{simulate_test, test};

use crate::base::json::Json;
use crate::base::time::Millis;
use crate::component::CHILD;
use crate::journal::{Event, InboxMessage, Reader};
use crate::model::{Labels, PauseKind, Result, StepPath};
use crate::report::{Execution, Rows, TraceStep, Tracer};
use crate::runtime::Runtime;
use crate::runtime::driver::{self, Functions, Wiring};
use crate::scheduler::{Call, Command, Outcome, PreviousResults, Scheduler, StepResult};
use crate::state::{OpenPause, State, StepId};
use limits::Limits;

/// Decides what stands in for the world.
trait Stubs: Send + Sync {
    /// `None` calls the component. Otherwise the outcome comes after this many milliseconds.
    fn stub(&mut self, state: &State, call: &Call) -> Option<(Millis, Outcome)>;

    /// For a call that it would make, of a component that only a worker has.
    fn lacks(&mut self, call: &Call) -> Outcome;

    /// Whether it stands in for the whole of a durable function.
    fn has_mock(&self, _path: &StepPath) -> bool {
        false
    }

    /// Comes before [`stub`](Self::stub), and decides a call for which that cannot, since it must wait.
    fn intercept<'a>(
        &'a mut self,
        _runtime: &'a Runtime,
        _state: &'a State,
        _call: &'a Call,
    ) -> BoxFuture<'a, Result<Interception>> {
        Box::pin(async { Ok(Interception::None) })
    }

    /// Looks at what a component that was really called returned.
    fn review(&mut self, _path: &StepPath, outcome: Outcome) -> Outcome {
        outcome
    }

    /// The message that answers a pause, and after how many milliseconds.
    fn answer(&mut self, _path: &StepPath, _pause: &OpenPause) -> Option<(Millis, InboxMessage)> {
        None
    }
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
enum Interception {
    None,
    /// The component is called, whatever `stub` would say.
    Call,
    Outcome(Outcome),
}

/// Something that happens at a set time.
enum Pending {
    Return(StepId, Box<Outcome>, Vec<String>),
    Deliver(InboxMessage),
}

impl Pending {
    fn bytes(&self) -> usize {
        let Self::Return(_, outcome, _) = self else { return 0 };
        if let Outcome::Result(result) = &**outcome { result.output.text().len() } else { 0 }
    }
}

struct DryRunResult {
    execution: Execution,
    /// With every digit of each number.
    output: Json,
    steps: Vec<TraceStep>,
    elapsed: Millis,
    /// The workflow that its end would start.
    hook: Option<String>,
    /// The one that its questions would start, if it asked any.
    pause_hook: Option<String>,
    labels: Labels,
}

struct DryRun<'a, D> {
    runtime: Arc<Runtime>,
    stubs: &'a mut D,
    scheduler: Scheduler,
    tracer: Tracer,
    limits: Limits,
    functions: Functions,
    /// The components that only a worker has.
    remote: HashSet<Arc<str>>,
    previous: Option<Reader>,
    /// By time, then in the order that they were set.
    queue: BTreeMap<(Millis, u64), Pending>,
    queued: u64,
    has_asked: bool,
    /// Of the outputs in the queue.
    queued_bytes: usize,
    now: Millis,
}

async fn simulate(
    runtime: &Runtime,
    state: State,
    previous: Option<(PreviousResults, Reader)>,
    stubs: &mut impl Stubs,
) -> Result<DryRunResult> {
    let (start, (previous, reader)) = (state.origin.clock, previous.unzip());
    let mut remote = HashSet::new();
    for binding in state.graph().bindings.values().filter(|binding| &*binding.id != CHILD) {
        remote.extend(runtime.catalog().lacks(binding).await?.then(|| binding.id.clone()));
    }
    let (reports, budget) = (runtime.reports(), &runtime.process.budget);
    let tracer = Tracer::new(state.clone(), Rows::AllWhole, budget.pool());
    let scheduler = Scheduler::new(state, previous.unwrap_or_default(), budget.ceiling(), None);
    let mut run = DryRun {
        runtime: runtime.clone().into(),
        stubs,
        scheduler,
        tracer,
        limits: Limits::default(),
        functions: Functions::patient(),
        remote,
        previous: reader,
        queue: BTreeMap::new(),
        queued: 0,
        has_asked: false,
        queued_bytes: 0,
        now: start,
    };
    while run.turn().await? {}
    let mut report = reports.of_state(run.scheduler.state()).await?;
    let output = report.output;
    report.output = output.with_long_integers_as_text();
    Ok(DryRunResult {
        output,
        execution: reports.complete(report).await?,
        steps: run.tracer.into_rows().into_iter().map(|(_, row)| row).collect(),
        elapsed: run.now - start,
        pause_hook: run.scheduler.state().graph().on_pause.clone().filter(|_| run.has_asked),
        labels: run.scheduler.state().origin.began.labels.clone(),
        hook: run
            .scheduler
            .state()
            .conclusion
            .as_ref()
            .and_then(|conclusion| Some(conclusion.hook.as_ref()?.workflow.clone())),
    })
}

impl<D: Stubs> DryRun<'_, D> {
    /// Whether there may be more to do.
    async fn turn(&mut self) -> Result<bool> {
        // Calls return at once, so only their outputs pile up.
        let is_full = self.queued_bytes > self.runtime.process.budget.pool() && !self.queue.is_empty();
        self.scheduler.at(self.now).advance(if is_full { 0 } else { usize::MAX });
        let (stubs, remote) = (&*self.stubs, &self.remote);
        let is_run = |state: &State, step: &StepId| {
            !stubs.has_mock(&state.path(step)) && !remote.contains(state.node(step).component_identity())
        };
        self.functions.run(&self.runtime, &mut self.scheduler, is_run).await?;
        self.limits.admit(&mut self.scheduler, self.now);
        if self.scheduler.due_hook().is_some() {
            self.scheduler.end_after_hook(None, None);
        }
        let decisions = self.scheduler.take_decisions()?;
        for entry in &decisions.entries {
            self.tracer.feed(entry);
            let Event::Paused { step: path, .. } = &entry.event else { continue };
            let state = self.scheduler.state();
            let pause = state.step(path).and_then(|step| state.activity.get(&step)?.pause());
            self.has_asked |= pause.is_some_and(|pause| pause.head.kind == PauseKind::Input);
            if let Some((delay, message)) = pause.and_then(|pause| self.stubs.answer(path, pause)) {
                self.schedule(delay, Pending::Deliver(message));
            }
        }
        let has_admitted_a_function = decisions
            .commands
            .iter()
            .any(|command| matches!(command, Command::Call(call) if self.is_run_as_function(call)));
        for command in decisions.commands {
            match command {
                Command::Call(call) if self.is_run_as_function(&call) => {}
                Command::Call(call) => self.call(call).await?,
                Command::Abandon(step) => {
                    self.functions.stop(&step);
                    self.queue.retain(|_, pending| !matches!(pending, Pending::Return(of, ..) if *of == step))
                }
                Command::CancelChild { .. } | Command::Uncache(..) | Command::Unwatch(_) => {}
            }
        }
        let may_have_room = self.scheduler.wanted_bytes().is_some() && self.queue.is_empty();
        // A function that got its place only now has yet to run.
        Ok(has_admitted_a_function
            || self.scheduler.has_work()
            || may_have_room
            || (self.scheduler.state().ended.is_none() && self.jump()))
    }

    fn is_run_as_function(&self, call: &Call) -> bool {
        let is_stood_in_for = self.stubs.has_mock(&call.path) || self.remote.contains(call.node.component_identity());
        call.node.is_function() && call.attempt.reuses.is_none() && !is_stood_in_for
    }

    async fn call(&mut self, call: Box<Call>) -> Result<()> {
        let (state, step) = (self.scheduler.state(), call.step.clone());
        let (path, closure) = (call.path.clone(), self.functions.closure_of(state, &call));
        let is_remote = self.remote.contains(call.node.component_identity());
        let stubbed = |stubs: &mut D| stubs.stub(state, &call).or_else(|| is_remote.then(|| (0, stubs.lacks(&call))));
        let (delay, outcome, notes) = if state.activity.get(&step).is_none() {
            return Ok(());
        } else if let Some(reader) = self.previous.as_ref().filter(|_| call.attempt.reads_journal()) {
            (0, driver::read_journal(reader, &call.attempt).await?, Vec::new())
        } else if call.cancels_child {
            (0, StepResult::failed("the child was cancelled").into(), Vec::new())
        } else if let Some((delay, outcome)) = match self.stubs.intercept(&self.runtime, state, &call).await? {
            Interception::None => stubbed(self.stubs),
            Interception::Call => None,
            Interception::Outcome(outcome) => Some((0, outcome)),
        } {
            (delay, outcome, Vec::new())
        } else {
            let (memory, cancellation) = (self.runtime.process.budget.open(None), CancellationToken::new());
            let (outcome, notes) = driver::invoke(
                &self.runtime,
                &state.origin,
                &state.program,
                call,
                Wiring { memory: &memory, cancellation, live_notes: None, closure },
            )
            .await?;
            (0, self.stubs.review(&path, outcome), notes)
        };
        self.schedule(delay, Pending::Return(step, Box::new(outcome), notes));
        Ok(())
    }

    fn schedule(&mut self, delay: Millis, pending: Pending) {
        self.queued += 1;
        self.queued_bytes += pending.bytes();
        self.queue.insert((self.now.saturating_add(delay), self.queued), pending);
    }

    /// Moves time to the next cue or deadline, if there is one.
    fn jump(&mut self) -> bool {
        let timer = self.scheduler.next_deadline().into_iter().chain(self.limits.opens_at).min();
        let Some(pending) = self.queue.first_entry().filter(|pending| timer.is_none_or(|at| pending.key().0 < at))
        else {
            self.now = timer.unwrap_or(self.now);
            return timer.is_some();
        };
        (self.now, self.queued_bytes) = (pending.key().0, self.queued_bytes - pending.get().bytes());
        match pending.remove() {
            Pending::Return(step, outcome, notes) => self.scheduler.at(self.now).returned(&step, *outcome, notes),
            Pending::Deliver(message) => self.scheduler.at(self.now).receive(message),
        }
        true
    }
}
