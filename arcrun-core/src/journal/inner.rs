//! The parts of records that concern what happens inside a step: the steps of a function, and the turns of a model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::component::Binding;

/// What a node would say of an inner step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct InnerKind {
    pub binding: Binding,
    /// Whether its function brings the code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_closure: bool,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub policy: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Binding>,
}

/// One call in a model's message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub tool: String,
    /// The path of its arguments in the message, so that they are stored once.
    pub at: String,
    /// Why it does not run, for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}
