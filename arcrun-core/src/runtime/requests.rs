//! What a caller can ask an engine to do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::json::Json;
use crate::catalog::Workflow;
use crate::journal::Defined;
use crate::model::{Error, ErrorKind, Labels, Result};

/// A value as JSON, or why it is none. The error waits for the request, so that options chain.
#[derive(Debug, Clone)]
pub(crate) struct Serialized(Result<Json, String>);

impl Serialized {
    pub fn of(value: impl Serialize) -> Self {
        // It is read again, since a type may repeat a key or write raw JSON. What nests too deep is refused later.
        let compact = |text: String| Json::parse(&text).unwrap_or_else(|_| Json::written(text.into()));
        Self(serde_json::to_string(&value).map(compact).map_err(|error| error.to_string()))
    }

    pub fn into_json(self, what: &str) -> Result<Json> {
        let refuse = |problem| {
            Error::new(ErrorKind::Invalid, format!("{what} is not JSON: {problem}"), "use text for the keys of maps")
        };
        self.0.map_err(refuse)
    }
}

impl From<Json> for Serialized {
    fn from(value: Json) -> Self {
        Self(Ok(value))
    }
}

/// A request to run a workflow.
#[derive(Debug, Clone)]
#[must_use]
pub struct Run {
    pub(crate) workflow: Workflow,
    pub(crate) input: Option<Serialized>,
    /// Whether an input was given, even once that has been taken.
    pub(crate) has_input: bool,
    pub(crate) id: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) once: bool,
    pub(crate) unattended: bool,
    pub(crate) step: bool,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) detached: bool,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) query: Map<String, Value>,
    pub(crate) labels: Labels,
}

impl Run {
    /// Runs `workflow` on the input `{}`, under a new id.
    pub fn new(workflow: impl Into<Workflow>) -> Self {
        Self {
            workflow: workflow.into(),
            input: None,
            has_input: false,
            id: None,
            idempotency_key: None,
            once: false,
            unattended: false,
            step: false,
            folder: None,
            detached: false,
            headers: BTreeMap::new(),
            query: Map::new(),
            labels: Labels::new(),
        }
    }

    /// Gives the input.
    pub fn input(self, input: impl Serialize) -> Self {
        Self { input: Some(Serialized::of(input)), has_input: true, ..self }
    }

    /// Like [`input`](Self::input), for a value that is JSON text already.
    #[doc(hidden)]
    pub fn json_input(self, input: Json) -> Self {
        Self { input: Some(Serialized(Ok(input))), has_input: true, ..self }
    }

    /// Chooses the id. If an execution of that id has finished, it is dropped and everything runs again, unless
    /// [`once`](Self::once) is set.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Starts the execution of the chosen [id](Self::id), resumes it, or reports it if it has finished. It never starts afresh,
    /// so a program can send this request again after a crash.
    pub fn once(self, once: bool) -> Self {
        Self { once, ..self }
    }

    /// Gives the execution that this key already started for this workflow, if there is one, and starts no second.
    ///
    /// The key [outlives](crate::EngineBuilder::key_retention) a prune. It takes the place of the workflow's own `idempotency_key`.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// Adds a label to [find](crate::ExecutionFilter::label) the execution by. It replaces the workflow's own of that name.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Refuses a workflow that could ask a question, since nobody would answer.
    pub fn unattended(self, unattended: bool) -> Self {
        Self { unattended, ..self }
    }

    /// Pauses after each node of the [interrupt set](crate::Plan::interrupt_after).
    pub fn step(self, step: bool) -> Self {
        Self { step, ..self }
    }

    /// Only stores the execution, for a [worker](crate::Engine::start_worker) to drive.
    pub fn detached(self, detached: bool) -> Self {
        Self { detached, ..self }
    }

    /// Gives a header of the request that starts it, for `{{execution.headers.NAME}}`. Keys and cookies are left out.
    ///
    /// A `traceparent` puts the execution into the trace of its caller.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = name.to_lowercase();
        if !["authorization", "cookie", "api-key", "apikey"].iter().any(|secret| name.ends_with(secret)) {
            self.headers
                .entry(name)
                .and_modify(|values| *values += &format!(", {value}"))
                .or_insert_with(|| value.into());
        }
        self
    }

    /// Gives a parameter of the URL that starts it, for `{{execution.query.NAME}}`. A name that is given again makes a list.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        match self.query.entry(name).or_insert(Value::Null) {
            first @ Value::Null => *first = value.into(),
            Value::Array(values) => values.push(value.into()),
            first => *first = vec![first.take(), value.into()].into(),
        }
        self
    }

    /// Resolves relative paths against this folder, and not against the working folder.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }
}

/// A request to resume an execution, with or without an answer.
#[derive(Debug, Clone)]
#[must_use]
pub struct Resume {
    pub(crate) id: String,
    pub(crate) address: Option<Address>,
    pub(crate) answer_given: Option<GivenAnswer>,
}

#[derive(Debug, Clone)]
pub(crate) enum Address {
    Pause(String),
    Task(String),
}

#[derive(Debug, Clone)]
pub(crate) enum GivenAnswer {
    Data(Serialized),
    Fail(String),
    /// The whole output of the step.
    Output(Json),
    Rerun,
}

impl Resume {
    /// Resumes after a crash, and moves past every open breakpoint.
    pub fn new(execution_id: impl Into<String>) -> Self {
        Self { id: execution_id.into(), address: None, answer_given: None }
    }

    /// Names the pause that the answer is for. That is needed when several are open.
    pub fn pause(self, pause_id: impl Into<String>) -> Self {
        Self { address: Some(Address::Pause(pause_id.into())), ..self }
    }

    /// Names the task that the answer is a callback for. If its pause is not stored yet, the answer is kept for it.
    pub fn task(self, task_id: impl Into<String>) -> Self {
        Self { address: Some(Address::Task(task_id.into())), ..self }
    }

    /// Lets the paused step succeed with this `data`.
    pub fn data(self, data: impl Serialize) -> Self {
        Self { answer_given: Some(GivenAnswer::Data(Serialized::of(data))), ..self }
    }

    /// Fails the paused step with this error.
    pub fn fail(self, error: impl Into<String>) -> Self {
        Self { answer_given: Some(GivenAnswer::Fail(error.into())), ..self }
    }

    /// Runs a step that is in doubt again, under the same idempotency key.
    pub fn rerun(self) -> Self {
        Self { answer_given: Some(GivenAnswer::Rerun), ..self }
    }

    /// Takes the three forms of an answer as an interface reads them.
    #[doc(hidden)]
    pub fn answer(self, data: Option<Json>, fail: Option<String>, rerun: bool) -> Result<Self> {
        match (data, fail, rerun) {
            (Some(data), None, false) => {
                Ok(Self { answer_given: Some(GivenAnswer::Data(Serialized(Ok(data)))), ..self })
            }
            (None, Some(error), false) => Ok(self.fail(error)),
            (None, None, true) => Ok(self.rerun()),
            (None, None, false) => Ok(self),
            _ => Err(Error::new(
                ErrorKind::Invalid,
                "an answer is only one of `data`, `fail` and `rerun`",
                "give one of them",
            )),
        }
    }
}

/// A request to run again what did not succeed in a finished execution.
#[derive(Debug, Clone)]
#[must_use]
pub struct Retry {
    pub(crate) id: String,
    pub(crate) workflow: Option<Workflow>,
    pub(crate) new_keys: bool,
    pub(crate) latest: bool,
}

impl Retry {
    /// Retries on the definition that the execution has.
    pub fn new(execution_id: impl Into<String>) -> Self {
        Self { id: execution_id.into(), workflow: None, new_keys: false, latest: false }
    }

    /// Gives every step that runs again a new idempotency key, even one whose earlier call may have had its effect.
    ///
    /// That can repeat the effect. It is for a service that keeps answering a key with its first error. An agent cannot use it.
    pub fn new_keys(self, new_keys: bool) -> Self {
        Self { new_keys, ..self }
    }

    /// Retries with the latest pushed version of the execution's workflow. That counts as a new [definition](Self::workflow).
    pub fn latest(self, latest: bool) -> Self {
        Self { latest, ..self }
    }

    pub(crate) fn defined(&self) -> Defined {
        Defined { new_keys: self.new_keys, ..Defined::default() }
    }

    /// Retries with a new definition. Each step whose component and parameters are unchanged is still reused.
    pub fn workflow(self, workflow: impl Into<Workflow>) -> Self {
        Self { workflow: Some(workflow.into()), ..self }
    }
}

/// A [`Run`], a [`Resume`] or a [`Retry`].
#[derive(Debug, Clone)]
pub struct Request(pub(crate) RequestKind);

#[derive(Debug, Clone)]
pub(crate) enum RequestKind {
    Run(Run),
    Resume(Resume),
    Retry(Retry),
}

impl Request {
    pub(crate) fn is_run(&self) -> bool {
        matches!(self.0, RequestKind::Run(_))
    }

    /// Of its input or its answer.
    pub(crate) fn bytes(&self) -> usize {
        match &self.0 {
            RequestKind::Run(Run { input: Some(Serialized(Ok(value))), .. })
            | RequestKind::Resume(Resume {
                answer_given: Some(GivenAnswer::Data(Serialized(Ok(value))) | GivenAnswer::Output(value)),
                ..
            }) => value.text().len(),
            _ => 0,
        }
    }
}

impl From<Run> for Request {
    fn from(run: Run) -> Self {
        Self(RequestKind::Run(run))
    }
}

impl From<Resume> for Request {
    fn from(resume: Resume) -> Self {
        Self(RequestKind::Resume(resume))
    }
}

impl From<Retry> for Request {
    fn from(retry: Retry) -> Self {
        Self(RequestKind::Retry(retry))
    }
}
