//! What a call gives back.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::json;
use crate::base::time::{self, Millis};
use crate::model::{AnswerBy, StepError};

/// The result of a call, or what the step waits for.
#[derive(Debug, Clone)]
pub struct Output(pub(crate) OutputKind);

#[derive(Debug, Clone)]
pub(crate) enum OutputKind {
    Whole(Value),
    Pending { task_id: String },
    Question(Question),
    Later { until: Millis, data: Value },
}

impl Output {
    /// Succeeds with `{success: true, data}`.
    pub fn data(data: impl Into<Value>) -> Self {
        Self(OutputKind::Whole(success(data.into())))
    }

    /// Takes a reply in the engine's own form: `{success, data, error}` is the node's whole output,
    /// `{pending: true, task_id}` waits for a callback, and anything else is `data`.
    pub fn from_reply(reply: Value) -> Result<Self, StepError> {
        if reply["pending"] == true {
            return match &reply["task_id"] {
                Value::Null => Err(StepError::new("the reply is `pending` and has no `task_id`; add one").permanent()),
                task_id => Ok(Self::pending(json::as_text(task_id))),
            };
        }
        Ok(if reply.get("success").is_some() { Self(OutputKind::Whole(reply)) } else { Self::data(reply) })
    }

    /// The node's whole output, such as `{success: true, data}`; `None` if the step pauses or waits. For unit tests.
    pub fn as_json(&self) -> Option<&Value> {
        match &self.0 {
            OutputKind::Whole(output) => Some(output),
            _ => None,
        }
    }

    /// Adds a key beside `data`, to an output that is no pause.
    #[must_use]
    pub fn beside(mut self, key: &str, value: impl Into<Value>) -> Self {
        if let OutputKind::Whole(Value::Object(output)) = &mut self.0 {
            output.insert(key.into(), value.into());
        }
        self
    }

    /// Pauses until the callback for `task_id` brings the output.
    pub fn pending(task_id: impl Into<String>) -> Self {
        Self(OutputKind::Pending { task_id: task_id.into() })
    }

    /// Pauses until somebody answers. The answer becomes `data`.
    pub fn ask(question: Question) -> Self {
        Self(OutputKind::Question(question))
    }

    /// Succeeds with `data` at `deadline`. The deadline is stored, so no crash makes the wait start over.
    pub fn data_at(deadline: SystemTime, data: impl Into<Value>) -> Self {
        let until = time::millis_of(deadline);
        Self(OutputKind::Later { until, data: data.into() })
    }
}

/// A question that pauses its step.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    pub(crate) prompt: Option<Value>,
    pub(crate) schema: Option<Value>,
    pub(crate) answer_by: Option<AnswerBy>,
    #[serde(deserialize_with = "time::deserialize_duration")]
    pub(crate) expires_in: Option<Duration>,
}

impl Question {
    /// A question that anyone may answer with anything, at any time.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: Some(prompt.into().into()), ..Self::default() }
    }

    /// Refuses answers that do not fit this JSON Schema.
    #[must_use]
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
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

pub(crate) fn success(data: Value) -> Value {
    Map::from_iter([("success".into(), true.into()), ("data".into(), data)]).into()
}

pub(crate) fn failure(error: &str) -> Value {
    Map::from_iter([("success".into(), false.into()), ("error".into(), error.into())]).into()
}

/// The error of an output that has failed.
pub(crate) fn failure_of(output: &Value) -> Option<String> {
    match &output["error"] {
        Value::Null => (output["success"] == false).then(|| "it reported `success: false` and no error".into()),
        error => Some(json::as_text(error).into()),
    }
}
