//! What a call gives back.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use crate::base::json::{Json, Kind};
use crate::base::time::{self, Millis};
use crate::model::{AnswerBy, StepError, check_id};

/// The result of a call, or what the step waits for.
#[derive(Debug, Clone)]
pub struct Output {
    pub(crate) kind: OutputKind,
}

#[derive(Debug, Clone)]
pub(crate) enum OutputKind {
    Whole(Json),
    Pending { task_id: String },
    Question(Question),
    Turn(Turned),
    Event { name: String, since: Duration },
    Later { until: Millis, data: Json },
}

/// A model's message that calls tools.
#[derive(Debug, Clone)]
pub(crate) struct Turned {
    pub message: Json,
    /// Each tool's name, and the path of its arguments in the message.
    pub calls: Vec<(String, String)>,
}

impl Output {
    /// Succeeds with `{success: true, data}`.
    pub fn data(data: impl Into<Value>) -> Self {
        Self::json_data(Json::of(&data.into()))
    }

    /// Like [`data`](Self::data), for a value that is not parsed.
    #[doc(hidden)]
    pub fn json_data(data: Json) -> Self {
        OutputKind::Whole(success(data)).into()
    }

    /// Takes a reply in the engine's own form: `{success, data, error}` is the node's whole output,
    /// `{pending: true, task_id}` waits for a callback, and anything else is `data`.
    pub fn from_reply(reply: Value) -> Result<Self, StepError> {
        Self::from_json_reply(Json::of(&reply))
    }

    /// Like [`from_reply`](Self::from_reply), for a value that is not parsed.
    #[doc(hidden)]
    pub fn from_json_reply(reply: Json) -> Result<Self, StepError> {
        if reply.get_or_null("pending").as_bool() == Some(true) {
            let task_id = reply.get("task_id").filter(|task_id| !task_id.is_null());
            let no_task = || StepError::new("the reply is `pending` and has no `task_id`; add one").permanent();
            return Ok(Self::pending(task_id.ok_or_else(no_task)?.as_text()));
        }
        Ok(if reply.get("success").is_some() { OutputKind::Whole(reply).into() } else { Self::json_data(reply) })
    }

    /// The node's whole output, such as `{success: true, data}`; `None` if the step pauses or waits. For unit tests.
    pub fn to_json(&self) -> Option<Value> {
        match &self.kind {
            OutputKind::Whole(output) => Some(output.to_value()),
            _ => None,
        }
    }

    /// Adds a key beside `data`, to an output that is no pause.
    #[must_use]
    pub fn beside(self, key: &str, value: impl Into<Value>) -> Self {
        self.json_beside(key, Json::of(&value.into()))
    }

    /// Like [`beside`](Self::beside), for a value that is not parsed.
    #[doc(hidden)]
    #[must_use]
    pub fn json_beside(self, key: &str, value: Json) -> Self {
        match &self.kind {
            OutputKind::Whole(output) if output.kind() == Kind::Mapping => {
                OutputKind::Whole(output.with(key, value)).into()
            }
            _ => self,
        }
    }

    /// Pauses until the callback for `task_id` brings the output.
    pub fn pending(task_id: impl Into<String>) -> Self {
        OutputKind::Pending { task_id: task_id.into() }.into()
    }

    /// Pauses until somebody answers. The answer becomes `data`.
    pub fn ask(question: Question) -> Self {
        OutputKind::Question(question).into()
    }

    /// Has tools called, and takes another turn with their results. Each call is a name, and the path of its arguments in `message`.
    #[doc(hidden)]
    pub fn turn(message: Json, calls: Vec<(String, String)>) -> Self {
        OutputKind::Turn(Turned { message, calls }).into()
    }

    /// Pauses until an event of this name brings the `data`. It may have been sent up to `since` before the execution began.
    #[doc(hidden)]
    pub fn event(name: String, since: Duration) -> Result<Self, StepError> {
        check_id("the name of an event", &name).map_err(|error| StepError::new(error.to_string()).permanent())?;
        Ok(OutputKind::Event { name, since }.into())
    }

    /// Succeeds with `data` at `deadline`. The deadline is stored, so no crash makes the wait start over.
    pub fn data_at(deadline: SystemTime, data: impl Into<Value>) -> Self {
        Self::json_data_at(deadline, Json::of(&data.into()))
    }

    /// Like [`data_at`](Self::data_at), for a value that is not parsed.
    #[doc(hidden)]
    pub fn json_data_at(deadline: SystemTime, data: Json) -> Self {
        OutputKind::Later { until: time::millis_of(deadline), data }.into()
    }
}

impl From<OutputKind> for Output {
    fn from(kind: OutputKind) -> Self {
        Self { kind }
    }
}

/// A question that pauses its step.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    pub(crate) prompt: Option<Json>,
    pub(crate) schema: Option<Json>,
    pub(crate) answer_by: Option<AnswerBy>,
    #[serde(deserialize_with = "time::deserialize_duration")]
    pub(crate) expires_in: Option<Duration>,
}

impl Question {
    /// A question that anyone may answer with anything, at any time.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: Some(Json::of(&prompt.into())), ..Self::default() }
    }

    /// Refuses answers that do not fit this JSON Schema.
    #[must_use]
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(Json::of(&schema));
        self
    }

    /// Says who may answer.
    #[must_use]
    pub fn answer_by(mut self, who: AnswerBy) -> Self {
        self.answer_by = Some(who);
        self
    }

    /// Fails the step if no answer comes in time.
    #[must_use]
    pub fn expires_in(mut self, duration: Duration) -> Self {
        self.expires_in = Some(duration);
        self
    }
}

pub(crate) fn success(data: Json) -> Json {
    Json::written([&br#"{"success":true,"data":"#[..], data.text(), b"}"].concat())
}

pub(crate) fn failure(error: &str) -> Json {
    Json::mapping([("success", false.into()), ("error", Json::of(error))])
}

pub(crate) fn reports_failure(output: &Json) -> bool {
    output.get_or_null("success").as_bool() == Some(false)
}

/// The error of an output that has failed.
pub(crate) fn failure_of(output: &Json) -> Option<String> {
    match output.get("error").filter(|error| !error.is_null()) {
        None => reports_failure(output).then(|| "it reported `success: false` and no error".into()),
        Some(error) => Some(error.as_text().into()),
    }
}
