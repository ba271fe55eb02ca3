//! Why a step waits, and for whom.

use serde::{Deserialize, Serialize};

/// Why a step waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PauseKind {
    /// It asks a question.
    Input,
    /// A service will call back with its result.
    Callback,
    /// A crash met it in flight, and it may not simply run again.
    InDoubt,
    /// The execution runs step by step.
    Breakpoint,
    /// It waits for an event.
    Event,
}

/// Who may answer a question.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnswerBy {
    /// A person or an agent.
    Anyone,
    /// A person only.
    Human,
}
