//! What a listener hears about attempts and executions.

use serde::{Serialize, Serializer};

use crate::journal::Event;
use crate::model::{Status, StepPath};

/// Hears of each attempt once it is stored. A closure that takes a [`ProgressEvent`] is one.
///
/// It runs on a thread of its own and may block or panic; no execution is the worse for it.
pub trait ProgressSink: Send + 'static {
    /// An attempt has started, succeeded or failed.
    fn event(&mut self, event: &ProgressEvent);

    /// An execution has paused or ended.
    fn execution(&mut self, event: &ExecutionEvent) {
        let _ = event;
    }

    /// The sink fell behind or the engine shut down, and `count` events of attempts were dropped. The stored log has them all.
    fn missed(&mut self, count: u64) {
        let _ = count;
    }

    /// Like [`missed`](Self::missed), for the events of executions.
    fn missed_executions(&mut self, count: u64) {
        let _ = count;
    }
}

impl<F: FnMut(&ProgressEvent) + Send + 'static> ProgressSink for F {
    fn event(&mut self, event: &ProgressEvent) {
        self(event);
    }
}

/// A point in the life of an attempt. It is serialized as its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It started.
    Enter = 0,
    /// It succeeded.
    Exit = 1,
    /// It failed.
    Error = 2,
}

impl Serialize for Phase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

/// What a [`ProgressSink`] hears.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProgressEvent {
    /// What happened.
    pub phase: Phase,
    /// The execution's namespace.
    pub namespace: String,
    /// The name of its workflow.
    pub workflow: String,
    /// The execution.
    pub execution_id: String,
    /// The node's name.
    pub node: String,
    /// The item in each loop around the node, outermost first.
    pub items: Vec<u32>,
    /// Which attempt of `policy.retry` it is, from 1.
    pub attempt: u32,
    /// Why the attempt failed.
    pub error: Option<String>,
}

/// What a [`ProgressSink`] hears when an execution pauses or ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ExecutionEvent {
    /// The execution's namespace.
    pub namespace: String,
    /// The name of its workflow.
    pub workflow: String,
    /// The execution.
    pub execution_id: String,
    /// Where it stands now.
    pub status: Status,
    /// Why it failed.
    pub error: Option<String>,
}

/// What the log and the sink make of a record, if anything. A reused result is no attempt.
pub(crate) fn attempt_in(event: &Event) -> Option<(Phase, &StepPath, Option<&str>)> {
    match event {
        Event::Started { step, attempt, continued: false } if !attempt.reads_journal() => {
            Some((Phase::Enter, step, None))
        }
        Event::Finished { step, error: None, reused: false, .. } | Event::Turned { step, .. } => {
            Some((Phase::Exit, step, None))
        }
        Event::Finished { step, error: Some(error), .. } | Event::BackedOff { step, error, .. } => {
            Some((Phase::Error, step, Some(error)))
        }
        _ => None,
    }
}
