//! Durable functions: components that save their work midway.
//!
//! A function does nothing durable itself. It sends a request for each inner step, and its driver answers with the stored
//! result, or has the scheduler run the step like any other.

mod flow;
mod step;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub use flow::Flow;
pub use step::Step;

use super::closure::read_parameters;
use super::{Component, Contract, Output, StepContext};
use crate::base::json::Json;
use crate::model::{Failure, StepError, StepPath};

/// Makes a component of an async function whose work is done in the steps of a [`Flow`].
///
/// After a crash or a pause the function runs again from the top, and each step that has finished gives its stored result.
/// Its id is also the name of a workflow that runs it alone. `contract` may be just that id.
///
/// ```
/// use arcrun_core::{Engine, Failure, Flow, Run, Workflow, durable_fn};
///
/// async fn double(cx: Flow, numbers: Vec<u32>) -> Result<u32, Failure> {
///     let doubled = cx.for_each("double", numbers, async |number, _| Ok(2 * number)).retry(3).await?;
///     Ok(doubled.iter().sum())
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), arcrun_core::Error> {
/// let engine = Engine::builder().component(durable_fn("double", double)).build()?;
/// assert_eq!(engine.run(Run::new(Workflow::named("double")).input([1, 2])).await?.output, 6);
/// # Ok(()) }
/// ```
pub fn durable_fn<I, O, E, F, Call>(contract: impl Into<Contract>, function: F) -> impl Component
where
    I: DeserializeOwned,
    O: Serialize,
    E: Into<StepError>,
    F: Fn(Flow, I) -> Call + Send + Sync + 'static,
    Call: Future<Output = Result<O, E>> + Send + 'static,
{
    let (contract, function): (Contract, _) = (contract.into(), Arc::new(function));
    let id: Arc<str> = contract.id().into();
    let body = move |flow, input: Json| {
        let (id, function) = (id.clone(), function.clone());
        let called = async move {
            let running = function(flow, read_parameters(&id, input.to_value())?);
            let output = running.await.map_err(Into::into)?;
            Ok(Output::json_data(
                to_json(&output).map_err(|problem| StepError::new(format!("its result {problem}")).permanent())?,
            ))
        };
        called.boxed()
    };
    DurableFunction::new(contract, body)
}

type Returned = BoxFuture<'static, Result<Output, StepError>>;

/// What [`durable_fn`] makes.
pub struct DurableFunction {
    contract: Contract,
    body: Box<dyn Fn(Flow, Json) -> Returned + Send + Sync>,
}

/// One run of a function from the top. It moves only when its driver polls it.
pub(crate) struct FunctionRun {
    pub returned: Returned,
    requests: mpsc::UnboundedReceiver<Request>,
}

impl FunctionRun {
    /// If there is none, `waker` hears of the next, which another task may send.
    pub fn next_request(&mut self, waker: &Waker) -> Option<Request> {
        match pin!(tokio::task::unconstrained(self.requests.recv())).poll(&mut Context::from_waker(waker)) {
            Poll::Ready(request) => request,
            Poll::Pending => None,
        }
    }
}

pub(crate) enum Request {
    Step(Box<StepRequest>),
    /// Nothing awaits this step any more.
    Withdraw(StepPath),
    /// Whether this step has succeeded, before a retry or since.
    Recall(StepPath, oneshot::Sender<bool>),
    /// Whether it is at work on another thread, and so may ask for more steps though none ends.
    Busy(bool),
}

pub(crate) struct StepRequest {
    pub path: StepPath,
    pub input: Json,
    pub target: Target,
    /// As a node's.
    pub policy: Value,
    /// The component that takes it back.
    pub undo: Option<String>,
    /// For its `data`.
    pub reply: oneshot::Sender<Result<Json, Failure>>,
}

#[derive(Clone)]
pub(crate) enum Target {
    Closure(Arc<dyn Component>),
    Named(String),
}

impl DurableFunction {
    /// Like [`durable_fn`], for a function whose input and result are text already.
    pub fn new(mut contract: Contract, body: impl Fn(Flow, Json) -> Returned + Send + Sync + 'static) -> Self {
        contract.is_function = true;
        Self { contract, body: Box::new(body) }
    }

    pub(crate) fn start(&self, execution_id: Arc<str>, path: &StepPath, input: Json) -> FunctionRun {
        let (sender, requests) = mpsc::unbounded_channel();
        let called =
            AssertUnwindSafe((self.body)(Flow::new(execution_id, path.to_string(), sender), input)).catch_unwind();
        let returned =
            called.map(|called| called.unwrap_or_else(|panic| Err(StepError::of_panic("the function", &*panic))));
        // A function that Tokio's budget had put off would seem to be waiting for a step.
        FunctionRun { returned: tokio::task::unconstrained(returned).boxed(), requests }
    }
}

#[async_trait]
impl Component for DurableFunction {
    fn contract(&self) -> &Contract {
        &self.contract
    }

    async fn call(&self, _: Value, _: StepContext) -> Result<Output, StepError> {
        let message =
            format!("`{}` is a durable function, which only an engine can run; do not wrap it", self.contract.id());
        Err(StepError::new(message).permanent())
    }

    fn as_function(&self) -> Option<&DurableFunction> {
        Some(self)
    }
}

impl std::fmt::Debug for DurableFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DurableFunction").field(&self.contract.id()).finish()
    }
}

fn to_json(value: &impl Serialize) -> Result<Json, String> {
    let text = serde_json::to_string(value).map_err(|error| format!("is not JSON: {error}"))?;
    Json::parse(&text).map_err(|problem| format!("is not JSON: {problem}"))?.within_limits()
}
