//! The parts of records that concern events, limits, undos and hooks.

use serde::{Deserialize, Serialize};

use super::Seq;
use crate::base::time::Millis;
use crate::model::{Actor, Author, Labels, Status, StepPath};

/// The event that a pause waits for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Awaited {
    pub name: String,
    /// The earliest time at which it may have been sent.
    pub since: Millis,
    /// An event that had not expired by then counts.
    pub opened_at: Millis,
}

/// Names one event. Its id alone may be used again once it has expired.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Taken {
    pub id: String,
    pub sent_at: Millis,
}

/// What counts together under a limit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LimitKey {
    Executions(String),
    Steps(String),
}

/// The step that an undo takes back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Undoes {
    pub step: StepPath,
    /// The number of that step's idempotency key.
    pub key: u64,
    /// The last record about that step. Undos run from the highest down.
    pub seq: Seq,
    /// The [conversations](super::Attempt::conversation) that have had its result, and are false once it is undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<u64>,
}

/// How an execution will end, once its undos have run and its hook has started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    pub status: Status,
    pub error: Option<String>,
    pub undoes: bool,
    pub hook: Option<Hook>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Hook {
    pub workflow: String,
    /// Whether the operator named it, so that it keeps its own trust.
    pub is_default: bool,
}

/// The `on_pause` that holds for an execution. It may be that of an ancestor, whose questions those of a child are too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PauseHook {
    pub hook: String,
    /// The most trust that the hook runs with.
    pub author: Author,
    /// Of the execution that names it.
    pub execution_id: String,
    pub workflow: String,
    pub labels: Labels,
    /// The path from that execution to this one, with a `/` after each step.
    pub prefix: String,
}

/// The question that a hook may give out a link to. The link itself is never stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub execution_id: String,
    pub incarnation: String,
    /// The record that asks it.
    pub seq: Seq,
    pub is_for_a_person: bool,
}

/// Who gave an answer, and when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answered {
    pub by: Actor,
    pub at: Millis,
}

impl Conclusion {
    /// The error of each step that was under way when the execution was stopped.
    pub fn error_of_stopped(status: Status) -> &'static str {
        if status == Status::Cancelled { "the execution was cancelled" } else { "the execution timed out" }
    }
}

impl LimitKey {
    pub fn text(&self) -> &str {
        let (Self::Executions(text) | Self::Steps(text)) = self;
        text
    }

    pub fn is_of_steps(&self) -> bool {
        matches!(self, Self::Steps(_))
    }
}
