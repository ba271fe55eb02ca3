//! An inner step, between its options and its result.

use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Flow, Request, StepRequest, Target, to_json};
use crate::base::json::Json;
use crate::base::time;
use crate::model::{Failure, StepPath};

/// A step of a [`Flow`], or those of one [`for_each`](Flow::for_each). Set its options, and await it.
///
/// Dropping it while it runs stops the step for good.
#[must_use = "a step runs only when it is awaited"]
pub struct Step<T> {
    calls: Calls,
    result: PhantomData<fn() -> T>,
}

struct Calls {
    flow: Flow,
    inputs: Vec<(StepPath, Result<Json, String>)>,
    is_list: bool,
    target: Target,
    policy: Value,
    undo: Option<String>,
    concurrency: usize,
}

impl<T> Step<T> {
    pub(super) fn one(flow: &Flow, name: &str, input: &impl Serialize, target: Target) -> Self {
        Self::new(flow, vec![(flow.next_path(name, false), to_json(input))], false, target)
    }

    pub(super) fn each(
        flow: &Flow,
        name: &str,
        items: impl IntoIterator<Item = impl Serialize>,
        target: Target,
    ) -> Self {
        Self::new(
            flow,
            items.into_iter().map(|item| (flow.next_path(name, true), to_json(&item))).collect(),
            true,
            target,
        )
    }

    fn new(flow: &Flow, inputs: Vec<(StepPath, Result<Json, String>)>, is_list: bool, target: Target) -> Self {
        let calls =
            Calls { flow: flow.clone(), inputs, is_list, target, policy: Value::Null, undo: None, concurrency: 1 };
        Self { calls, result: PhantomData }
    }

    /// Of a step that is no list.
    pub(super) fn path(&self) -> StepPath {
        self.calls.inputs[0].0.clone()
    }

    /// Makes up to this many attempts in all, after growing delays.
    pub fn retry(self, attempts: u32) -> Self {
        let mut retry = self.calls.policy["retry"].as_object().cloned().unwrap_or_default();
        retry.insert("attempts".into(), attempts.into());
        self.policy(json!({"retry": retry}))
    }

    /// Fails an attempt that takes longer than this.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.policy(json!({"timeout": time::show_duration(timeout)}))
    }

    /// Sets any keys of a node's `policy`, such as `json!({"limit": {"key": "payments", "rate": "10/s"}, "on_crash": "ask"})`.
    ///
    /// The key of a limit is taken as it stands.
    pub fn policy(mut self, policy: Value) -> Self {
        match (&mut self.calls.policy, policy) {
            (Value::Object(keys), Value::Object(more)) => keys.extend(more),
            (own, policy) => *own = policy,
        }
        self
    }

    /// Names the component that takes the step back, if the execution fails or is cancelled.
    ///
    /// Its parameters are the step's `input` and `output`, which is `null` after an unknown outcome. It has the step's policy. It is
    /// a component and no closure, since it may run long after the function has returned.
    pub fn undo(mut self, component: impl Into<String>) -> Self {
        self.calls.undo = Some(component.into());
        self
    }

    /// Runs this many items of a [`for_each`](Flow::for_each) at once; one by default.
    pub fn concurrency(mut self, items: usize) -> Self {
        self.calls.concurrency = items.max(1);
        self
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Step<T> {
    type Output = Result<T, Failure>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let path = self.calls.inputs.first().map(|(path, _)| path.clone());
        let decoded = move |data: Result<Json, Failure>| {
            decode(&data?)
                .map_err(|problem| failure(path.as_ref(), format!("its stored result does not fit the type: {problem}; change the type, or rename the step to run it again")))
        };
        self.calls.run().map(decoded).boxed()
    }
}

impl Calls {
    async fn run(mut self) -> Result<Json, Failure> {
        let mut inputs = std::mem::take(&mut self.inputs);
        if let Some((path, input)) = inputs.pop_if(|_| !self.is_list) {
            return self.run_one(path, input).await;
        }
        let running = inputs
            .into_iter()
            .enumerate()
            .map(|(place, (path, input))| self.run_one(path, input).map(move |result| (place, result)));
        let mut results: Vec<_> = stream::iter(running).buffer_unordered(self.concurrency).boxed().collect().await;
        results.sort_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect::<Result<Vec<_>, _>>().map(Json::list)
    }

    async fn run_one(&self, path: StepPath, input: Result<Json, String>) -> Result<Json, Failure> {
        let (input, (reply, replied)) =
            (input.map_err(|problem| failure(Some(&path), format!("its input {problem}")))?, oneshot::channel());
        let (target, policy, undo) = (self.target.clone(), self.policy.clone(), self.undo.clone());
        self.flow.send(Request::Step(StepRequest { path: path.clone(), input, target, policy, undo, reply }.into()));
        let mut awaited = Awaited { flow: &self.flow, path: Some(path) };
        // With no reply the function is over, or the step was stopped for good.
        let Ok(result) = replied.await else { return std::future::pending().await };
        awaited.path = None;
        result
    }
}

/// Withdraws a step whose future is dropped.
struct Awaited<'a> {
    flow: &'a Flow,
    path: Option<StepPath>,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.path.take().into_iter().for_each(|path| self.flow.send(Request::Withdraw(path)));
    }
}

impl<T> std::fmt::Debug for Step<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Step").field(&self.calls.inputs.first().map(|(path, _)| path.to_string())).finish()
    }
}

pub(super) fn decode<T: DeserializeOwned>(data: &Json) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(data.text()))
        .map_err(|error| error.to_string())
}

fn failure(path: Option<&StepPath>, error: String) -> Failure {
    Failure { path: path.map(ToString::to_string).unwrap_or_default(), error, detail: None, is_outcome_unknown: false }
}
