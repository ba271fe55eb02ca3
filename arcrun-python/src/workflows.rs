//! A Python workflow as a durable function. Its thread and the driver take turns: one asks for steps, the other gives results.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use arcrun_core::internal::{DurableFunction, IfGiven, Json, parse_duration};
use arcrun_core::{Contract, Error, ErrorKind, Failure, Flow, Output, Question, Result, Step, StepError};
use futures_util::future::{AbortHandle, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::jobs::{self, Job};
use crate::{ending, errors};

type Started = BoxFuture<'static, Result<Json, Failure>>;
/// A step's ticket, whether it succeeded, and its data or its failure.
type Ended = (u64, bool, String);

/// One run of a workflow from the top.
#[pyclass(frozen)]
pub struct Run {
    #[pyo3(get)]
    function: u64,
    #[pyo3(get)]
    input: String,
    thread: Mutex<ThreadSide>,
    results: Mutex<Receiver<Ended>>,
    turns: mpsc::UnboundedSender<Turn>,
}

#[derive(Default)]
struct ThreadSide {
    scopes: Vec<Flow>,
    tickets: u64,
    reserved: HashMap<u64, Started>,
    heard: usize,
    /// Since the last turn.
    changes: Vec<Change>,
}

enum Change {
    Start(u64, Started),
    Withdraw(u64),
}

enum Turn {
    /// If the thread now only waits, it says how many results it has heard, since more may be on their way.
    Wait {
        changes: Vec<Change>,
        idle_after: Option<usize>,
    },
    End(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Wanted {
    /// With a `concurrency`, the input is a list, and each item is that of a step.
    Call {
        component: String,
        input: Json,
        policy: Option<Value>,
        undo: Option<String>,
        concurrency: Option<usize>,
    },
    Sleep(String),
    WaitEvent {
        event: String,
        policy: Value,
    },
    Ask(Question),
}

impl Wanted {
    fn start(self, flow: &Flow, name: &str) -> Result<Started> {
        Ok(match self {
            Self::Call { component, input, policy, undo, concurrency } => match concurrency {
                Some(concurrency) => flow.call_each(name, &component, input.items()).concurrency(concurrency),
                None => flow.call(name, &component, input),
            }
            .if_given(policy, Step::policy)
            .if_given(undo, Step::undo)
            .into_future(),
            Self::Sleep(length) => {
                let refuse = |problem| Error::new(ErrorKind::Invalid, problem, "or give seconds, from 0");
                let sleeping = flow.sleep(name, parse_duration(&length).map_err(refuse)?);
                sleeping.into_future().map_ok(|()| Json::default()).boxed()
            }
            Self::WaitEvent { event, policy } => flow.wait_event(name, event).policy(policy).into_future(),
            Self::Ask(question) => flow.ask(name, question).boxed(),
        })
    }
}

#[pymethods]
impl Run {
    fn scope(&self, parent: usize, name: &str) -> usize {
        let scopes = &mut self.thread.lock().scopes;
        scopes.extend(scopes.get(parent).map(|parent| parent.scope(name)));
        scopes.len() - 1
    }

    /// Gives a step its path, and does not run it yet.
    fn reserve(&self, py: Python<'_>, scope: usize, name: &str, wanted: &str) -> PyResult<u64> {
        let flow = self.thread.lock().scopes.get(scope).cloned();
        let flow = flow.ok_or_else(|| pyo3::exceptions::PyIndexError::new_err("there is no such scope"))?;
        let started = errors::read(wanted).and_then(|wanted: Wanted| wanted.start(&flow, name));
        let (started, mut thread) = (started.map_err(|error| errors::exception(py, error))?, self.thread.lock());
        let ticket = thread.tickets;
        thread.tickets += 1;
        thread.reserved.insert(ticket, started);
        Ok(ticket)
    }

    fn start(&self, ticket: u64) {
        let mut thread = self.thread.lock();
        let started = thread.reserved.remove(&ticket);
        thread.changes.extend(started.map(|started| Change::Start(ticket, started)));
    }

    fn withdraw(&self, ticket: u64) {
        self.thread.lock().changes.push(Change::Withdraw(ticket));
    }

    /// Gives the steps that have ended, or `None` once the engine has let go of the workflow.
    fn wait(&self, py: Python<'_>, seconds: Option<f64>) -> Option<Vec<Ended>> {
        let patience = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        py.detach(|| {
            let (mut thread, results) = (self.thread.lock(), self.results.lock());
            let (changes, idle_after) =
                (std::mem::take(&mut thread.changes), patience.is_none().then_some(thread.heard));
            self.turns.send(Turn::Wait { changes, idle_after }).ok()?;
            let first = match results.recv_timeout(patience.unwrap_or(Duration::MAX)) {
                Err(RecvTimeoutError::Disconnected) => return None,
                first => first.ok(),
            };
            let ended = Vec::from_iter(first.into_iter().chain(results.try_iter()));
            thread.heard += ended.len();
            Some(ended)
        })
    }

    fn end(&self, ending: String) {
        let _ = self.turns.send(Turn::End(ending));
    }
}

pub fn component(contract: Contract, function: u64) -> DurableFunction {
    DurableFunction::new(contract, move |flow, input| drive(function, flow, input).boxed())
}

/// The driver's side. It is dropped when the execution comes to rest, which ends the thread's wait.
async fn drive(function: u64, flow: Flow, input: Json) -> Result<Output, StepError> {
    let ((tell, results), (turns, mut taken)) = (channel(), mpsc::unbounded_channel());
    let thread = ThreadSide { scopes: vec![flow.clone()], ..ThreadSide::default() }.into();
    flow.set_busy(true);
    jobs::push(Job::Run(Run { function, input: input.to_string(), thread, results: results.into(), turns }));
    let (mut steps, mut handles, mut told) = (FuturesUnordered::new(), HashMap::<_, AbortHandle>::new(), 0);
    loop {
        tokio::select! {
            biased;
            turn = taken.recv() => {
                let (changes, idle_after) = match turn.ok_or_else(|| StepError::new("the workflow's thread has ended"))? {
                    Turn::Wait { changes, idle_after } => (changes, idle_after),
                    Turn::End(text) => return ending::read(&text),
                };
                for change in changes {
                    match change {
                        Change::Start(ticket, started) => {
                            let (step, handle) = abortable(started);
                            handles.insert(ticket, handle);
                            steps.push(step.map_ok(move |result| (ticket, result)));
                        }
                        Change::Withdraw(ticket) => handles.remove(&ticket).iter().for_each(AbortHandle::abort),
                    }
                }
                flow.set_busy(idle_after != Some(told));
            }
            Some(ended) = steps.next() => {
                let Ok((ticket, result)) = ended else { continue };
                handles.remove(&ticket);
                told += 1;
                flow.set_busy(true);
                let _ = tell.send((ticket, result.is_ok(), result.map_or_else(failure_text, |data| data.to_string())));
            }
        }
    }
}

fn failure_text(failure: Failure) -> String {
    let is_outcome_unknown = failure.is_outcome_unknown();
    json!({"path": failure.path, "error": failure.error, "detail": failure.detail, "is_outcome_unknown": is_outcome_unknown})
        .to_string()
}
