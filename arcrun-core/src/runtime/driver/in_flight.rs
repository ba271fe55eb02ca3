//! The calls in flight, each in a task of its own.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use tokio::task::{Id, JoinError, JoinSet};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::functions::Closure;
use super::invoke::Wiring;
use super::{cache, child, invoke};
use crate::base::budget::{Account, Share};
use crate::base::cores::{self, HEAVY_BYTES};
use crate::component::LiveNotes;
use crate::journal::{Attempt, Origin, Program, Reader};
use crate::model::{Error, Result};
use crate::replay;
use crate::runtime::Runtime;
use crate::scheduler::{Call, Outcome, StepResult};
use crate::state::{State, StepId};
use crate::store::Claim;

/// A call's outcome and notes; `None` if it was stopped. An error is the engine's, not the step's.
pub(crate) type CallResult = Result<Option<(Outcome, Vec<String>)>>;

pub(super) struct InFlightCalls {
    runtime: Arc<Runtime>,
    /// The journal from before a retry.
    previous: Option<Reader>,
    tasks: JoinSet<CallResult>,
    by_task: HashMap<Id, RunningCall>,
    by_step: HashMap<StepId, Id>,
    pure: usize,
    live_notes: LiveNotes,
}

struct RunningCall {
    step: StepId,
    is_pure: bool,
    child: Option<ChildCallState>,
    memory: Share,
    _cancels_when_dropped: DropGuard,
}

/// What ties a call's task to its driver.
pub(super) struct Links {
    pub memory: Account,
    /// The execution's, if the call runs a child.
    pub claim: Option<Arc<Claim>>,
    pub cancellation: CancellationToken,
    live_notes: LiveNotes,
    closure: Option<Closure>,
}

struct ChildCallState {
    id: String,
    is_woken: bool,
    has_completed: CancellationToken,
}

pub(super) struct Completion {
    pub step: StepId,
    pub returned: CallResult,
    pub was_pure: bool,
    pub memory: Share,
    /// The step's child, if a message said that it has changed while the call was in flight.
    pub woken_child: Option<String>,
}

/// Whether a call may start, and its result may wait, before the commit that records it.
pub(super) fn is_pure(Call { node, attempt, .. }: &Call) -> bool {
    attempt.reads_journal() || (node.is_pure() && !node.policy.ask_on_crash && attempt.crashes == 0)
}

/// What stands in for a call that only reads the journal from before a retry.
pub(crate) async fn read_journal(reader: &Reader, attempt: &Attempt) -> Result<Outcome> {
    let read = match attempt.reuses {
        Some(seq) => reader.result(seq).await.map(|result| StepResult::reused(result).into()),
        None => replay::conversation(reader, attempt.recalls.unwrap_or_default()).await.map(Outcome::Recalled),
    };
    read.map_err(|fault| Error::in_execution(&reader.execution().key.id, fault))
}

impl InFlightCalls {
    pub fn new(runtime: Arc<Runtime>, previous: Option<Reader>, live_notes: LiveNotes) -> Self {
        Self {
            runtime,
            previous,
            tasks: JoinSet::new(),
            by_task: HashMap::new(),
            by_step: HashMap::new(),
            pure: 0,
            live_notes,
        }
    }

    pub fn has_pure(&self) -> bool {
        self.pure > 0
    }

    pub fn launch(
        &mut self,
        state: &State,
        claim: &Arc<Claim>,
        call: Box<Call>,
        memory: Share,
        closure: Option<Closure>,
    ) {
        let (step, is_pure, cancellation) = (call.step.clone(), is_pure(&call), CancellationToken::new());
        let child = call.attempt.child.as_ref();
        let child = child.map(|child| ChildCallState {
            id: child.id.clone(),
            is_woken: false,
            has_completed: CancellationToken::new(),
        });
        let completing = child.as_ref().map(|child| child.has_completed.clone().drop_guard());
        let previous = self.previous.clone().filter(|_| call.attempt.reads_journal());
        let (runtime, origin, program) = (self.runtime.clone(), state.origin.clone(), state.program.clone());
        let links = Links {
            memory: memory.clone(),
            claim: child.is_some().then(|| claim.clone()),
            cancellation: cancellation.clone(),
            live_notes: self.live_notes.clone(),
            closure,
        };
        let running = async move {
            let _completing = completing;
            let running = pin!(run_call(runtime, origin, program, previous, call, &links));
            cores::polled_in_place(|| links.memory.bytes() >= 4 * HEAVY_BYTES, running).await
        };
        let task = self.tasks.spawn(running.in_current_span());
        self.pure += usize::from(is_pure);
        self.by_step.insert(step.clone(), task.id());
        self.by_task.insert(
            task.id(),
            RunningCall { step, is_pure, child, memory, _cancels_when_dropped: cancellation.drop_guard() },
        );
    }

    /// Stops a call. A child's call is awaited, so that it cannot create the child after that was cancelled.
    pub async fn abandon(&mut self, step: &StepId) {
        let running = self.by_step.get(step).copied().and_then(|task| self.remove(task));
        if let Some(child) = running.and_then(|running| running.child) {
            child.has_completed.cancelled().await;
        }
    }

    pub fn note_wake(&mut self, child_id: &str) {
        let children = self.by_task.values_mut().filter_map(|running| running.child.as_mut());
        children.filter(|child| child.id == child_id).for_each(|child| child.is_woken = true);
    }

    /// The next call to land; `None` if none is in flight.
    pub async fn next(&mut self) -> Option<Completion> {
        while !self.by_task.is_empty() {
            let joined = self.tasks.join_next_with_id().await?;
            if let Some(completion) = self.completion(joined) {
                return Some(completion);
            }
        }
        None
    }

    pub fn try_next(&mut self) -> Option<Completion> {
        loop {
            let joined = self.tasks.try_join_next_with_id()?;
            if let Some(completion) = self.completion(joined) {
                return Some(completion);
            }
        }
    }

    /// `None` for a call that was abandoned.
    fn completion(&mut self, joined: Result<(Id, CallResult), JoinError>) -> Option<Completion> {
        let (task, returned) = joined.unwrap_or_else(|failed| (failed.id(), Ok(panicked(failed))));
        let RunningCall { step, is_pure, child, memory, .. } = self.remove(task)?;
        let woken_child = child.filter(|child| child.is_woken).map(|child| child.id);
        Some(Completion { step, returned, was_pure: is_pure, memory, woken_child })
    }

    fn remove(&mut self, task: Id) -> Option<RunningCall> {
        let running = self.by_task.remove(&task)?;
        self.by_step.remove(&running.step);
        self.pure -= usize::from(running.is_pure);
        Some(running)
    }
}

/// A panic in a component is caught where it is called; this is for one in a store or a source of credentials.
fn panicked(failed: JoinError) -> Option<(Outcome, Vec<String>)> {
    failed.is_panic().then(|| (StepResult::failed(&format!("the step's {failed}")).into(), Vec::new()))
}

async fn run_call(
    runtime: Arc<Runtime>,
    origin: Arc<Origin>,
    program: Arc<Program>,
    previous: Option<Reader>,
    call: Box<Call>,
    links @ Links { memory, cancellation, live_notes, closure, .. }: &Links,
) -> CallResult {
    // What few calls need is boxed, since each task is as large as its future, and is moved several times as it starts.
    if let Some(reader) = previous {
        return Ok(Some((Box::pin(read_journal(&reader, &call.attempt)).await?, Vec::new())));
    }
    let keeps_for = call.node.policy.cache.filter(|_| !call.cancels_child);
    let cached = keeps_for.map(|keeps_for| (keeps_for, cache::key(&origin, &program, &call.node, &call.attempt)));
    if let Some((keeps_for, key)) = cached.as_ref().filter(|_| call.attempt.turn == 0)
        && let Some(output) = Box::pin(cache::get(&runtime.store, key, *keeps_for)).await
    {
        return Ok(Some((StepResult::succeeded(output).into(), vec!["taken from the cache".into()])));
    }
    let returned = match call.attempt.child.clone() {
        Some(child) => Box::pin(child::run(&runtime, &origin, &program, *call, *child, links)).await?,
        None => {
            let wiring = Wiring {
                memory,
                cancellation: cancellation.clone(),
                live_notes: Some(live_notes.clone()),
                closure: closure.clone(),
            };
            let invoked = pin!(invoke(&runtime, &origin, &program, call, wiring));
            cancellation.run_until_cancelled(invoked).await.transpose()?
        }
    };
    if let Some((Outcome::Pending { task }, _)) = &returned {
        Box::pin(runtime.remember_task(task, &origin.id)).await?;
    }
    // The cache keeps no warning, so it keeps no result that has one.
    if let (Some((keeps_for, key)), Some((Outcome::Result(result), _))) = (&cached, &returned)
        && (result.error.is_none() && result.warning.is_none() && result.data_warnings.is_empty())
    {
        Box::pin(cache::put(&runtime, key, &result.output, *keeps_for)).await;
    }
    Ok(returned)
}
