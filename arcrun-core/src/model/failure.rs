//! What an execution reports beside its output.

use serde::{Deserialize, Serialize};

/// A step that failed, with no edge to handle that. In a [durable function](crate::Flow) it is the error of an inner step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The step, such as `post[3]`.
    pub path: String,
    /// Why it failed.
    pub error: String,
    /// What else is known, such as the request and the service's own message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub(crate) is_outcome_unknown: bool,
}

impl Failure {
    /// Whether an inner step may have had its effect all the same, as after a time-out. A fallback could then double that effect.
    ///
    /// Only the errors that a [`Flow`](crate::Flow) gives know this.
    pub fn is_outcome_unknown(&self) -> bool {
        self.is_outcome_unknown
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // That of a step inside it names both already.
        if self.error.starts_with(&format!("`{}/", self.path)) {
            return f.write_str(&self.error);
        }
        write!(f, "`{}` failed: {}", self.path, self.error)
    }
}

impl std::error::Error for Failure {}

/// Something that stopped nothing, but may not be what was meant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for its kind, such as `resume_degraded`.
    pub code: String,
    /// What happened, and what to do about it.
    pub message: String,
}

impl Warning {
    pub(crate) const ALREADY_ANSWERED: &str = "already_answered";
    pub(crate) const ALREADY_REMOVED: &str = "already_removed";
    pub(crate) const ALREADY_STARTED: &str = "already_started";
    pub(crate) const CHILD_FAILED_ITEMS: &str = "child_failed_items";
    pub(crate) const LIMIT_FULL: &str = "limit_full";
    pub(crate) const NOT_UNDONE: &str = "not_undone";
    pub(crate) const NUMBER_ROUNDED: &str = "number_rounded";
    pub(crate) const RESUME_DEGRADED: &str = "resume_degraded";

    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}
