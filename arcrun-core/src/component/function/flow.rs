//! What a durable function does its work with.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::{Either, select};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::step::decode;
use super::{Request, Step, Target};
use crate::base::json::Json;
use crate::base::{digest, text, time};
use crate::component::{Contract, Effect, Output, QUESTION, Question, StepContext, component_fn, output_fn};
use crate::model::{Failure, StepError, StepPath};

/// Runs the steps of a [durable function](crate::durable_fn). Cheap to clone.
///
/// The function runs again from the top after a crash or a pause. So it must await nothing but its steps, and take the time and
/// random values from here. A step is known by its [scope](Self::scope), its name, and how many of that name came before it.
/// Its name has only letters, digits, `_` and `-`.
#[derive(Clone)]
pub struct Flow(Arc<Scope>);

struct Scope {
    execution_id: Arc<str>,
    path: String,
    /// How often each name has been used.
    counts: Mutex<HashMap<String, u32>>,
    requests: mpsc::UnboundedSender<Request>,
}

impl Flow {
    pub(super) fn new(execution_id: Arc<str>, path: String, requests: mpsc::UnboundedSender<Request>) -> Self {
        Self(Arc::new(Scope { execution_id, path, counts: Mutex::default(), requests }))
    }

    /// The id of the execution.
    pub fn execution_id(&self) -> &str {
        &self.0.execution_id
    }

    /// Runs `call` on `input`, and stores its result.
    ///
    /// Put all that decides the result into `input`. A step that has run is never reached with another input: the function fails
    /// as `nondeterministic`, and a [retry](crate::Engine::retry) then runs it as a changed step.
    pub fn step<I, O, F, Call>(&self, name: &str, input: I, call: F) -> Step<O>
    where
        I: Serialize + DeserializeOwned + 'static,
        O: Serialize + DeserializeOwned,
        F: Fn(I, StepContext) -> Call + Send + Sync + 'static,
        Call: Future<Output = Result<O, StepError>> + Send + 'static,
    {
        Step::one(self, name, &input, Target::Closure(Arc::new(component_fn("closure".into(), call))))
    }

    /// Runs a [step](Self::step) for each item, and gives the results in order.
    ///
    /// If one fails, the others still run, and the first failure is then the error.
    pub fn for_each<I, O, F, Call>(&self, name: &str, items: impl IntoIterator<Item = I>, call: F) -> Step<Vec<O>>
    where
        I: Serialize + DeserializeOwned + 'static,
        O: Serialize + DeserializeOwned,
        F: Fn(I, StepContext) -> Call + Send + Sync + 'static,
        Call: Future<Output = Result<O, StepError>> + Send + 'static,
    {
        Step::each(self, name, items, Target::Closure(Arc::new(component_fn("closure".into(), call))))
    }

    /// Runs any component of the engine as a step, and gives its `data`. The parameters are values, and not templates.
    pub fn call<O: DeserializeOwned>(&self, name: &str, component: &str, parameters: impl Serialize) -> Step<O> {
        Step::one(self, name, &parameters, Target::Named(component.into()))
    }

    /// Runs a [`call`](Self::call) for each item, as [`for_each`](Self::for_each) would.
    #[doc(hidden)]
    pub fn call_each(&self, name: &str, component: &str, items: impl IntoIterator<Item = Json>) -> Step<Json> {
        Step::each(self, name, items, Target::Named(component.into()))
    }

    /// For a function that does its work on another thread. While it is busy, it is not taken to be waiting for its steps.
    #[doc(hidden)]
    pub fn set_busy(&self, is_busy: bool) {
        self.send(Request::Busy(is_busy));
    }

    /// Waits until a stored deadline, and holds no thread meanwhile.
    pub fn sleep(&self, name: &str, duration: Duration) -> Step<()> {
        self.pure(name, "wait", json!({"duration": time::show_duration(duration)}), move |step| {
            let until = time::after(time::millis_of(step.started_at()), duration);
            Ok(Output::data_at(SystemTime::UNIX_EPOCH + time::between(0, until), Value::Null))
        })
    }

    /// Waits for the [event](crate::Event) of the name `event`, and gives its data.
    pub fn wait_event<T: DeserializeOwned>(&self, name: &str, event: impl Into<String>) -> Step<T> {
        let event = event.into();
        self.pure(name, "wait_event", json!({"name": event}), move |_| Output::event(event.clone(), Duration::ZERO))
    }

    /// Pauses until somebody answers. If the answer is not a `T`, it asks again and says why.
    pub fn ask<T: DeserializeOwned>(
        &self,
        name: &str,
        question: Question,
    ) -> impl Future<Output = Result<T, Failure>> + use<T> {
        let asking = |flow: &Self, name: &str, question: Question| {
            let input = json!({"prompt": question.prompt, "schema": question.schema, "answer_by": question.answer_by});
            flow.pure::<Json>(name, QUESTION, input, move |_| Ok(Output::ask(question.clone())))
        };
        let mut asked = asking(self, name, question.clone());
        let again = self.beneath(asked.path().to_string());
        async move {
            loop {
                let problem = match decode(&asked.await?) {
                    Ok(answer) => return Ok(answer),
                    Err(problem) => problem,
                };
                let prompt = format!(
                    "{} (The last answer did not fit: {problem}.)",
                    question.prompt.clone().unwrap_or_default().as_text()
                );
                asked = asking(&again, "again", Question { prompt: Some(Json::of(&prompt)), ..question.clone() });
            }
        }
    }

    /// The time at which this was first reached.
    pub fn now(&self, name: &str) -> Step<SystemTime> {
        self.pure(name, "now", Value::Null, |step| Ok(Output::json_data(Json::of(&step.started_at()))))
    }

    /// A random number, which is the same whenever this is reached again.
    pub fn random(&self, name: &str) -> Step<u64> {
        self.pure(name, "random", Value::Null, |_| Ok(Output::data(digest::number(&digest::random_id()))))
    }

    /// Gives the steps of one branch or item names of their own. Each branch that runs beside others needs that.
    ///
    /// `name` may be any text. Use the item's id, so that its answers and random numbers stay with it when the list changes.
    pub fn scope(&self, name: &str) -> Self {
        let name = match is_step_name(name) {
            true => name.into(),
            false => format!(
                "{}-{}",
                String::from_iter(name.chars().filter(|c| text::is_name_char(*c)).take(40)),
                digest::short_hex(&name)
            ),
        };
        self.beneath(self.next_path(&name, false).to_string())
    }

    /// Runs two branches, each in a scope of its own, and gives the result of the first to end. The steps of the other are stopped.
    ///
    /// The winner is stored, so the function goes the same way when it runs again. A branch moves only while a process runs the
    /// execution. So to give a wait a deadline that holds while none does, use its [`timeout`](Step::timeout).
    pub fn race<T, A, B>(
        &self,
        name: &str,
        first: impl FnOnce(Self) -> A,
        second: impl FnOnce(Self) -> B,
    ) -> impl Future<Output = Result<T, Failure>>
    where
        A: IntoFuture<Output = Result<T, Failure>>,
        B: IntoFuture<Output = Result<T, Failure>>,
    {
        let race = self.scope(name);
        let (first, second) = (first(race.scope("first")).into_future(), second(race.scope("second")).into_future());
        let [first_won, second_won] = ["first_won", "second_won"]
            .map(|name| race.pure::<()>(name, "race", Value::Null, |_| Ok(Output::data(()))));
        async move {
            let known = (race.has_succeeded(first_won.path()).await, race.has_succeeded(second_won.path()).await);
            let (result, mark) = match known {
                (true, _) => (first.await, first_won),
                (_, true) => (second.await, second_won),
                _ => match select(pin!(first), pin!(second)).await {
                    Either::Left((result, _)) => (result, first_won),
                    Either::Right((result, _)) => (result, second_won),
                },
            };
            // A retry runs a race that ended with a failure again.
            if result.is_ok() {
                mark.await?;
            }
            result
        }
    }

    fn pure<T>(
        &self,
        name: &str,
        label: &str,
        input: Value,
        call: impl Fn(StepContext) -> Result<Output, StepError> + Send + Sync + 'static,
    ) -> Step<T> {
        let closure =
            output_fn(Contract::new(label, "1", Effect::Pure), move |_: Value, step| std::future::ready(call(step)));
        Step::one(self, name, &input, Target::Closure(Arc::new(closure)))
    }

    async fn has_succeeded(&self, path: StepPath) -> bool {
        let (reply, replied) = oneshot::channel();
        self.send(Request::Recall(path, reply));
        replied.await.unwrap_or_default()
    }

    fn beneath(&self, path: String) -> Self {
        Self::new(self.0.execution_id.clone(), path, self.0.requests.clone())
    }

    /// The first of a name has no number, unless it is an item.
    pub(super) fn next_path(&self, name: &str, is_item: bool) -> StepPath {
        let number = *self.0.counts.lock().entry(name.into()).and_modify(|count| *count += 1).or_default();
        // The driver refuses the `!`, so a name that is not one cannot pass for a path.
        let name = if is_step_name(name) { name.into() } else { format!("{name}!") };
        StepPath {
            node: format!("{}/{name}", self.0.path).into(),
            items: (is_item || number > 0).then_some(number).into_iter().collect(),
        }
    }

    /// Nobody listens once the function is over.
    pub(super) fn send(&self, request: Request) {
        let _ = self.0.requests.send(request);
    }
}

/// The undo of a step has the name `undo`, beneath that step.
fn is_step_name(name: &str) -> bool {
    text::is_name(name) && name != "undo"
}

impl std::fmt::Debug for Flow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Flow").field("execution_id", &self.0.execution_id).field("path", &self.0.path).finish()
    }
}
