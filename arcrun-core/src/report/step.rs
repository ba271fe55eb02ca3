//! A step as a trace shows it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Actor;

/// Where a step stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It gave an output that has not failed.
    Succeeded,
    /// It failed, whether or not an edge handled that.
    Failed,
    /// No edge to it was taken.
    Skipped,
    /// It stands behind a failure that nothing handled.
    Blocked,
    /// It is in flight, or waits for a deadline or a limit.
    Running,
    /// It waits for an answer.
    Paused,
}

impl StepStatus {
    /// Of a node's many steps, the one that comes first here stands for them all.
    pub(super) const BY_URGENCY: [Self; 6] =
        [Self::Failed, Self::Paused, Self::Running, Self::Succeeded, Self::Blocked, Self::Skipped];

    pub(super) fn urgency(self) -> usize {
        Self::BY_URGENCY.iter().position(|status| *status == self).unwrap_or_default()
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One node for one loop item.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TraceStep {
    /// The node's name and item indices, such as `post[3]`.
    pub path: String,
    /// The node's name.
    pub node: String,
    /// The node's component.
    pub component: String,
    /// Where it stands.
    pub status: StepStatus,
    /// How many attempts of `policy.retry` it has made.
    pub attempts: u32,
    /// When its first attempt started, in RFC 3339.
    pub started_at: Option<String>,
    /// From then to its end.
    pub duration_ms: Option<u64>,
    /// Its rendered parameters, in which a credential is only a name.
    pub input: Value,
    /// Its output.
    pub output: Value,
    /// Why it, its last attempt or its loop failed.
    pub error: Option<String>,
    /// What else is known of its failure, such as the request and the service's own message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The key that it gives to services. A step that is pure or reused, or runs a child, shows none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Whether it has that key from before a retry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub key_kept: bool,
    /// Whether `input` or `output` is only the start of its JSON text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Whether its output comes from before a retry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// What its component noted, such as the `console` lines of `code`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The execution that it runs as a child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_id: Option<String>,
    /// The step that it takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    /// Who answered its pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<Actor>,
    /// When that was, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_at: Option<String>,
    /// In a [history](crate::Engine::trace_history): how many retries of the execution came before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<u32>,
}
