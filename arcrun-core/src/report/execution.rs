//! An execution as its caller sees it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Pause;
use crate::base::json::Json;
use crate::journal::Ending;
use crate::model::{Error, ErrorKind, Failure, NextAction, Result, Status, Usage, Warning};

/// One run of a workflow.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Execution {
    /// Its id.
    pub execution_id: String,
    /// Its workflow's name.
    pub workflow: String,
    /// Where it stands.
    pub status: Status,
    /// Its output; `null` unless it succeeded.
    pub output: Value,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its open pauses and those of its children, by the node's first mention in `flow`, then by item.
    pub pauses: Vec<Pause>,
    /// How many open pauses it has. A reply over HTTP or MCP lists only the first of many.
    #[serde(skip_serializing_if = "is_zero")]
    pub pause_count: u64,
    /// Its first 100 unhandled failures, in the same order.
    pub failures: Vec<Failure>,
    /// How many unhandled failures it has.
    pub failure_count: u64,
    /// What its caller should know.
    pub warnings: Vec<Warning>,
    /// The first 100 limits that it or a child waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<LimitWait>,
    /// The first 1,000 steps that have been undone, in that order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<String>,
    /// How many steps have been undone.
    #[serde(skip_serializing_if = "is_zero")]
    pub undone_count: u64,
    /// The execution of the `on_failure` workflow that its end started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_id: Option<String>,
    /// The tokens of all its calls of language models, through every retry, with those of the children that it waits for.
    #[serde(skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
}

/// A limit that an execution waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitWait {
    /// The limit's key.
    pub key: String,
    /// The first step that waits for it; `None` if the execution itself does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// An execution at a bounded cost: with only its first pauses, and with its output still as text.
#[derive(Debug, Clone)]
pub struct Report {
    /// Its `output` is `null`.
    pub execution: Execution,
    /// The output.
    pub output: Json,
    /// The part of its usage that came since it last started.
    pub(crate) recent_usage: Usage,
    pub(crate) may_have_written: bool,
}

impl Report {
    pub(crate) fn new(id: &str, workflow: &str, ending: Ending, output: Option<Json>) -> Self {
        let Ending {
            status,
            error,
            failures,
            failure_count,
            warnings,
            undone,
            undone_count,
            hook_id,
            usage,
            earlier_usage,
            may_have_written,
            ..
        } = ending;
        let (execution_id, workflow, (pauses, pause_count)) = (id.into(), workflow.into(), Default::default());
        let execution = Execution {
            execution_id,
            workflow,
            status,
            output: Value::Null,
            error,
            pauses,
            pause_count,
            failures,
            failure_count,
            warnings,
            waiting_for: Vec::new(),
            undone,
            undone_count,
            hook_id,
            usage,
        };
        Self {
            execution,
            output: output.unwrap_or_default(),
            recent_usage: usage.since(earlier_usage),
            may_have_written,
        }
    }

    /// As the whole execution would be serialized.
    pub fn to_json(&self) -> Json {
        Json::of(&self.execution).with("output", self.output.clone())
    }
}

impl From<Execution> for Report {
    fn from(mut execution: Execution) -> Self {
        Self {
            output: Json::of(&execution.output.take()),
            recent_usage: execution.usage,
            may_have_written: false,
            execution,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl std::ops::Deref for Report {
    type Target = Execution;

    fn deref(&self) -> &Execution {
        &self.execution
    }
}

impl Execution {
    /// The output as a `T`, or else why there is none and what to do about it.
    pub fn output_as<T: DeserializeOwned>(&self) -> Result<T> {
        self.check()?;
        if let Some(removed) = self.removal() {
            return Err(Error::new(
                ErrorKind::NotFound,
                &removed.message,
                "keep the outputs that you need, or prune later",
            ));
        }
        serde_path_to_error::deserialize(&self.output).map_err(|error| {
            let message = format!("the output of execution `{}` does not fit the type: {error}", self.execution_id);
            Error::new(ErrorKind::Invalid, message, "change the type, or shape the output with the workflow's `output`")
        })
    }

    /// An error unless it succeeded.
    pub fn check(&self) -> Result<()> {
        if let Some(full) =
            self.warnings.iter().find(|warning| warning.code == Warning::LIMIT_FULL && self.status == Status::Cancelled)
        {
            let message = format!("execution `{}` was skipped ({}): {}", self.execution_id, full.code, full.message);
            return Err(Error::new(ErrorKind::RateLimited, message, "try again once the limit has room"));
        }
        let (kind, state) = match (self.status, &self.error) {
            (Status::Succeeded, _) => return Ok(()),
            (Status::Failed, Some(error)) => (ErrorKind::ExecutionFailed, format!("failed: {error}")),
            (Status::Failed, None) => (ErrorKind::ExecutionFailed, "has failed".into()),
            (Status::Cancelled, _) => (ErrorKind::ExecutionFailed, "is cancelled".into()),
            (Status::Paused, _) => (ErrorKind::Paused, "is paused".into()),
            (Status::Running, _) => (ErrorKind::Conflict, "has not finished".into()),
        };
        let mut actions = self.next_actions().into_iter();
        let first = actions.next().unwrap_or_else(|| NextAction::Status(self.execution_id.clone()));
        Err(actions.fold(Error::new(kind, format!("execution `{}` {state}", self.execution_id), first), Error::or))
    }

    /// Whether this only says how an execution ended that has been pruned since. Its output and its failures are gone.
    pub fn is_removed(&self) -> bool {
        self.removal().is_some()
    }

    fn removal(&self) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.code == Warning::ALREADY_REMOVED)
    }

    /// Whether it or a child has an item that a retry would redo.
    pub fn has_failed_items(&self) -> bool {
        self.failure_count > 0 || self.warnings.iter().any(|warning| warning.code == Warning::CHILD_FAILED_ITEMS)
    }

    /// What can be done with it now; nothing once it has succeeded in full.
    pub fn next_actions(&self) -> Vec<NextAction> {
        const SHOWN: usize = 10;
        let id = || self.execution_id.clone();
        match self.status {
            _ if self.is_removed() => vec!["nothing is left to do; to run it again, a person can free its key by pruning its id, which repeats every effect".into()],
            Status::Succeeded if !self.has_failed_items() => Vec::new(),
Status::Cancelled if self.warnings.iter().any(|warning| warning.code == Warning::LIMIT_FULL) => {
vec![NextAction::ListLimits, "run it again once the limit has room".into()]
}
            Status::Succeeded | Status::Failed | Status::Cancelled => {
                vec![NextAction::Trace(id()), NextAction::Retry(id())]
            }
            _ if self.pauses.is_empty() => vec![NextAction::Resume(id())],
            _ => {
                let mut actions: Vec<_> =
                    self.pauses.iter().take(SHOWN).flat_map(|pause| pause.event.clone().map(NextAction::SendEvent).into_iter().chain([pause.next_action(&id())])).collect();
                actions.dedup();
                actions
            }
        }
    }
}
