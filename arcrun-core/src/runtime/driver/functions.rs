//! Runs durable functions between the turns of the scheduler.
//!
//! A function gets a step's result before that is stored, so the result and the start of the next step are one commit. That is
//! safe since a function has effects only through its steps.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Notify, SetOnce, oneshot};

use crate::base::json::Json;
use crate::component::{Component, FunctionRun, Request, StepRequest, Target};
use crate::journal::{InnerKind, Seq};
use crate::model::{ErrorKind, Failure, Result, StepPath, step_key};
use crate::runtime::Runtime;
use crate::scheduler::{Call, Outcome, Reached, Scheduler, StepResult};
use crate::state::{InnerEnd, State, StepId};

/// A driver waits this long for a busy function to ask for its next step. After that it stores the last result by itself.
const PATIENCE: Duration = Duration::from_millis(5);

/// A step that an earlier owner started may be called before its function has come to it again.
pub(crate) type Closure = Arc<SetOnce<Arc<dyn Component>>>;

#[derive(Default)]
pub(crate) struct Functions {
    runs: BTreeMap<StepId, Running>,
    /// Of the inner steps that are under way.
    closures: HashMap<StepPath, Closure>,
    /// The steps that have just been called with no closure.
    early: Vec<StepPath>,
    /// The length of the journal when they last ran. An event or a place may wake one after that.
    seen: Seq,
    woken: Arc<Notify>,
    /// In a dry run, whose time must not move while a function is busy.
    is_patient: bool,
}

struct Running {
    run: FunctionRun,
    attempt: u32,
    signal: Arc<Signal>,
    waiting: HashMap<StepPath, oneshot::Sender<Result<Json, Failure>>>,
    /// How many of the steps that have ended it has heard of.
    told: usize,
    /// A step that it awaits, and that had been stopped for good.
    withdrawn: Option<StepPath>,
    is_busy: bool,
    /// Whether it has been busy for longer than its driver waits.
    is_slow: bool,
}

struct Signal {
    is_woken: AtomicBool,
    driver: Arc<Notify>,
}

impl Signal {
    /// Says whether it was woken in time.
    async fn wait(&self, patience: Duration) -> bool {
        let woken = async {
            loop {
                let notified = self.driver.notified();
                if self.is_woken.load(SeqCst) {
                    break;
                }
                notified.await;
            }
        };
        tokio::time::timeout(patience, woken).await.is_ok()
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        self.driver.notify_waiters();
    }
}

impl Functions {
    pub fn patient() -> Self {
        Self { is_patient: true, ..Self::default() }
    }

    /// Whether a function is at work on another thread.
    pub fn are_busy(&self) -> bool {
        self.runs.values().any(|running| running.is_busy)
    }

    /// Whether a call has been launched that cannot begin until its function has run.
    pub fn hold_up_a_call(&self) -> bool {
        !self.early.is_empty()
    }

    /// Runs each function that is awake until it waits. `is_run` says which are not stood in for.
    pub async fn run(
        &mut self,
        runtime: &Runtime,
        scheduler: &mut Scheduler,
        is_run: impl Fn(&State, &StepId) -> bool,
    ) -> Result<()> {
        let mut length = 0;
        // A function that returns may wake the one that called it, and a step that starts may be a function.
        while std::mem::replace(&mut length, scheduler.state().length) < length {
            let woken =
                self.runs.iter().filter(|(_, running)| running.signal.is_woken.load(SeqCst)).map(|(step, _)| step);
            let awake = scheduler.state().activity.awake().iter().filter(|step| is_run(scheduler.state(), step));
            for step in Vec::from_iter(awake.chain(woken).cloned()) {
                self.run_one(runtime, scheduler, &step).await?;
            }
        }
        for path in std::mem::take(&mut self.early) {
            if self.closures.get(&path).is_some_and(|closure| !closure.initialized()) {
                self.closures.remove(&path);
                scheduler.state().step(&path).iter().for_each(|step| scheduler.put_off(step));
            }
        }
        self.seen = scheduler.state().length;
        Ok(())
    }

    /// Completes when a function may have to run before any call returns.
    pub fn woken(&self, state: &State) -> impl Future<Output = ()> + use<> {
        let notified = self.woken.clone().notified_owned();
        let is_woken = self.seen < state.length
            || !self.early.is_empty()
            || self.runs.values().any(|running| running.signal.is_woken.load(SeqCst));
        async move {
            if !is_woken {
                notified.await;
            }
        }
    }

    pub fn closure_of(&mut self, state: &State, call: &Call) -> Option<Closure> {
        let is_closure =
            state.inner_step(&call.step).is_some_and(|inner| inner.kind.is_closure && inner.function.is_some());
        let closure = is_closure.then(|| self.closures.entry(call.path.clone()).or_default().clone())?;
        self.early.extend((!closure.initialized()).then(|| call.path.clone()));
        Some(closure)
    }

    /// For a step that nothing waits for any more.
    pub fn stop(&mut self, step: &StepId) {
        if let Some(running) = self.runs.remove(step) {
            running.waiting.keys().for_each(|path| _ = self.closures.remove(path));
        }
    }

    async fn run_one(&mut self, runtime: &Runtime, scheduler: &mut Scheduler, step: &StepId) -> Result<()> {
        let active = scheduler.state().activity.get(step).filter(|active| active.is_calling() || active.is_hosting());
        let Some(attempt) = active.map(|active| active.attempt.number) else {
            self.stop(step);
            return Ok(());
        };
        let mut running = match self.runs.remove(step).filter(|running| running.attempt == attempt) {
            Some(running) => running,
            None => match self.start(runtime, scheduler.state(), step, attempt).await? {
                Ok(running) => running,
                Err(outcome) => {
                    scheduler.function_returned(step, outcome.into());
                    return Ok(());
                }
            },
        };
        if self.advance(runtime, scheduler, step, &mut running).await? {
            self.runs.insert(step.clone(), running);
        } else {
            running.waiting.keys().for_each(|path| _ = self.closures.remove(path));
        }
        Ok(())
    }

    async fn start(
        &mut self,
        runtime: &Runtime,
        state: &State,
        step: &StepId,
        attempt: u32,
    ) -> Result<Result<Running, StepResult>> {
        let key =
            || step_key(&state.origin.incarnation, state.activity.get(step).map_or(0, |active| active.attempt.key));
        // A credential stays a name, since the input of each inner step is stored.
        let input = match state.parameters(step) {
            Ok(parameters) if parameters.partial => return Ok(Err(StepResult::succeeded(Json::unknown()))),
            Ok(parameters) => parameters.unseal(key, |_| Ok(None)).map_err(|error| error.message().into()),
            Err(error) => Err(error),
        };
        let component = match state.node(step).binding() {
            Some(binding) => Some(runtime.catalog().component(&state.origin.id, binding).await?),
            None => None,
        };
        let started = input.and_then(|input| {
            let function = component.as_ref().and_then(|component| component.as_function());
            let function =
                function.ok_or("its component is no longer a durable function; give that another version")?;
            Ok(function.start(state.origin.id.clone(), &state.path(step), input))
        });
        let (signal, told) =
            (Arc::new(Signal { is_woken: true.into(), driver: self.woken.clone() }), state.members(step).1.len());
        Ok(started
            .map(|run| Running {
                run,
                attempt,
                signal,
                waiting: HashMap::new(),
                told,
                withdrawn: None,
                is_busy: false,
                is_slow: false,
            })
            .map_err(|error| StepResult::failed(&error)))
    }

    /// Says whether the function goes on.
    async fn advance(
        &mut self,
        runtime: &Runtime,
        scheduler: &mut Scheduler,
        step: &StepId,
        running: &mut Running,
    ) -> Result<bool> {
        let waker = Waker::from(running.signal.clone());
        loop {
            let state = scheduler.state();
            let ended = state.members(step).1.get(running.told..).unwrap_or_default();
            running.told += ended.len();
            for inner in ended.iter().filter_map(|ended| state.inner_step(ended)) {
                self.closures.remove(&inner.path);
                match (running.waiting.remove(&inner.path), inner.end.clone()) {
                    // A preview cannot go on past a step that it has not run.
                    (Some(_), Some(InnerEnd::Succeeded(output))) if output.is_unknown() => {
                        scheduler.function_returned(step, StepResult::succeeded(output).into());
                        return Ok(false);
                    }
                    (Some(reply), Some(end)) => running.tell(&inner.path, reply, end),
                    _ => {}
                }
            }
            if running.is_busy && !running.is_slow {
                running.is_slow = !running.signal.wait(if self.is_patient { Duration::MAX } else { PATIENCE }).await;
            }
            if !running.signal.is_woken.swap(false, SeqCst) {
                return Ok(running.is_busy || running.come_to_rest(scheduler, step));
            }
            if let Poll::Ready(returned) = running.run.returned.poll_unpin(&mut Context::from_waker(&waker)) {
                let outcome = Outcome::of(returned, &scheduler.state().origin.used_secrets.lock());
                scheduler.function_returned(step, outcome);
                return Ok(false);
            }
            while let Some(request) = running.run.next_request(&waker) {
                match request {
                    Request::Step(request) => {
                        if !self.reach(runtime, scheduler, step, running, *request).await? {
                            return Ok(false);
                        }
                    }
                    Request::Withdraw(path) => {
                        running.withdrawn.take_if(|withdrawn| *withdrawn == path);
                        scheduler.state().step(&path).iter().for_each(|inner| scheduler.withdraw(inner));
                        running.waiting.remove(&path);
                    }
                    Request::Recall(path, reply) => _ = reply.send(scheduler.has_succeeded(step, &path)),
                    Request::Busy(is_busy) => {
                        (running.is_busy, running.is_slow) = (is_busy, running.is_slow && is_busy)
                    }
                }
            }
        }
    }

    /// Says whether the function goes on.
    async fn reach(
        &mut self,
        runtime: &Runtime,
        scheduler: &mut Scheduler,
        step: &StepId,
        running: &mut Running,
        request: StepRequest,
    ) -> Result<bool> {
        let StepRequest { path, input, target, policy, undo, reply } = request;
        let kind = async {
            let binding = match &target {
                Target::Closure(closure) => closure.contract().binding(),
                Target::Named(id) => runtime.catalog().binding(id, &input).await?,
            };
            let undo = match &undo {
                Some(id) => Some(runtime.catalog().binding(id, &Json::default()).await?),
                None => None,
            };
            Result::<_>::Ok(InnerKind { binding, is_closure: matches!(target, Target::Closure(_)), policy, undo })
        };
        let reached = match kind.await {
            Ok(kind) => scheduler.reach(step, &path, kind, input),
            Err(error) if error.kind() == ErrorKind::StoreUnavailable => return Err(error),
            Err(error) => {
                scheduler.fail_function(
                    step,
                    &format!("`{path}` cannot run: {}; {}", error.message(), error.next_actions()[0]),
                );
                Reached::Refused
            }
        };
        match reached {
            Reached::Refused => return Ok(false),
            Reached::Ended(end) => running.tell(&path, reply, end),
            Reached::UnderWay => {
                if let Target::Closure(closure) = target {
                    let _ = self.closures.entry(path.clone()).or_default().set(closure);
                }
                running.waiting.insert(path, reply);
            }
        }
        Ok(true)
    }
}

impl Running {
    fn tell(&mut self, path: &StepPath, reply: oneshot::Sender<Result<Json, Failure>>, end: InnerEnd) {
        let result = match end {
            // A child has its output one level down.
            InnerEnd::Succeeded(output) => {
                Ok(output.get("data").or_else(|| output.get("sub_result")?.get("data")).unwrap_or(output))
            }
            InnerEnd::Failed(failure) => Err(*failure),
            InnerEnd::Withdrawn => {
                self.withdrawn = Some(path.clone());
                return;
            }
        };
        let _ = reply.send(result);
    }

    /// Lets a function rest whose steps all wait, so that its execution can pause or sleep. Says whether it goes on.
    fn come_to_rest(&self, scheduler: &mut Scheduler, step: &StepId) -> bool {
        if let Some(path) = self.withdrawn.as_ref().filter(|_| self.waiting.is_empty()) {
            let error = format!(
                "nondeterministic: the function awaits `{path}`, which it had dropped; use `Flow::race` to choose between branches, and retry"
            );
            scheduler.fail_function(step, &error);
            return false;
        }
        let state = scheduler.state();
        let is_calling = |step: &StepId| state.activity.get(step).is_some_and(|active| active.is_calling());
        if is_calling(step)
            && !self.waiting.is_empty()
            && !self.waiting.keys().any(|path| state.step(path).as_ref().is_some_and(is_calling))
        {
            scheduler.let_rest(step);
        }
        true
    }
}
