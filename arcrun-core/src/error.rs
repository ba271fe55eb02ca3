//! The one error type: what went wrong, a stable code, and what to do next.

use std::fmt;

use crate::compile::{Diagnostic, Severity};
use crate::store::StoreError;

/// The result of an engine operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refused or failed operation. Its `Display` form holds the cause and the next step.
#[derive(thiserror::Error)]
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    next_actions: Vec<NextAction>,
    diagnostics: Vec<Diagnostic>,
}

/// What an [`Error`] is about, for programs to match on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A workflow, an input, an answer or an option is wrong.
    Invalid,
    /// A component is not registered.
    ComponentNotFound,
    /// A component is not on the operator's allow-list.
    ComponentNotAllowed,
    /// The request has no key.
    AuthMissing,
    /// Its key or token is not valid.
    AuthInvalid,
    /// An agent asked for what only a person may do, or a key for more than its scope.
    Forbidden,
    /// There are too many requests, or too much work waits.
    RateLimited,
    /// A model that the operator configured cannot be used.
    ModelUnavailable,
    /// No execution, workflow, pause or step has that name.
    NotFound,
    /// The operation does not fit the state that the execution is in.
    Conflict,
    /// A value is past a stated limit.
    LimitExceeded,
    /// A result was asked of an execution that failed or was cancelled.
    ExecutionFailed,
    /// A result was asked of an execution that waits for an answer.
    Paused,
    /// Durability is required, and the store has none.
    ResumeUnavailable,
    /// The store cannot be reached or written.
    StoreUnavailable,
    /// Stored data is damaged.
    Damaged,
    /// Stored data comes from a newer arcrun.
    NewerFormat,
    /// A fault of arcrun itself.
    Internal,
}

impl ErrorKind {
    /// The `error_code` that every interface reports for this kind.
    pub fn code(self) -> &'static str {
        match self {
            Self::Invalid => "validation_failed",
            Self::ComponentNotFound => "component_not_found",
            Self::ComponentNotAllowed => "component_not_in_whitelist",
            Self::AuthMissing => "auth_missing",
            Self::AuthInvalid => "auth_invalid",
            Self::Forbidden => "forbidden",
            Self::RateLimited => "rate_limited",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::LimitExceeded => "limit_exceeded",
            Self::ExecutionFailed => "execution_failed",
            Self::Paused => "paused_awaiting_resume",
            Self::ResumeUnavailable
            | Self::StoreUnavailable
            | Self::Damaged
            | Self::NewerFormat
            | Self::ModelUnavailable => "dependency_unavailable",
            Self::Internal => "internal_error",
        }
    }
}

/// A step towards fixing an error. `Display` words it for Rust; other interfaces word it their own way.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextAction {
    /// Advice that reads the same in every interface.
    Advice(String),
    /// List the components.
    ListComponents,
    /// List the executions.
    ListExecutions,
    /// List the stored workflows.
    ListWorkflows,
    /// List the skills.
    ListSkills,
    /// Read on from this cursor.
    NextPage(String),
    /// Start a worker.
    StartWorker,
    /// Wait for the execution with this id, which goes on by itself.
    Follow(String),
    /// Choose a durable store.
    ChooseStore,
    /// Look at the execution with this id.
    Status(String),
    /// Read the trace of the execution with this id.
    Trace(String),
    /// Continue the execution with this id.
    Resume(String),
    /// Retry the execution with this id.
    Retry(String),
    /// Cancel the execution with this id.
    Cancel(String),
    /// Answer a pause.
    #[non_exhaustive]
    Answer {
        /// The execution.
        execution_id: String,
        /// The pause.
        pause_id: String,
    },
    /// Say what becomes of a step that is in doubt.
    #[non_exhaustive]
    SettleDoubt {
        /// The execution.
        execution_id: String,
        /// The pause.
        pause_id: String,
    },
}

impl fmt::Display for NextAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advice(advice) => f.write_str(advice),
            Self::ListComponents => write!(f, "see `Engine::components`, or add one with `EngineBuilder::component`"),
            Self::ListExecutions => write!(f, "list the ids with `Engine::executions`"),
            Self::ListWorkflows => write!(f, "list the names with `Engine::workflows`, or `Engine::push` it"),
            Self::ListSkills => write!(f, "list the slugs with `Engine::skills`"),
            Self::NextPage(cursor) => write!(f, "there is more: read on with `Page::new().cursor({cursor:?})`"),
            Self::StartWorker => write!(f, "start one with `Engine::start_worker`"),
            Self::Follow(id) => write!(f, "it goes on by itself; await it with `engine.wait({id:?})`"),
            Self::ChooseStore => write!(f, "give `EngineBuilder::store` a durable store, such as `SqliteStore`"),
            Self::Status(id) => write!(f, "look at it with `engine.status({id:?})`"),
            Self::Trace(id) => write!(f, "see each step with `engine.trace({id:?}, Page::new())`"),
            Self::Resume(id) => write!(f, "go on with `engine.resume(Resume::new({id:?}))`"),
            Self::Retry(id) => write!(f, "redo only what failed with `engine.retry(Retry::new({id:?}))`"),
            Self::Cancel(id) => write!(f, "stop it with `engine.cancel({id:?})`"),
            Self::Answer { execution_id, pause_id } => {
                write!(f, "answer with `engine.resume(Resume::new({execution_id:?}).pause({pause_id:?}).data(…))`")
            }
            Self::SettleDoubt { execution_id, pause_id } => write!(
                f,
                "check whether the step had its effect, then call `engine.resume` with \
                 `Resume::new({execution_id:?}).pause({pause_id:?})` and `.rerun()`, `.data(…)` or `.fail(…)`"
            ),
        }
    }
}

impl From<&str> for NextAction {
    fn from(advice: &str) -> Self {
        Self::Advice(advice.into())
    }
}

impl From<String> for NextAction {
    fn from(advice: String) -> Self {
        Self::Advice(advice)
    }
}

impl Error {
    /// An error cannot be made without a next step.
    pub fn new(kind: ErrorKind, message: impl Into<String>, next: impl Into<NextAction>) -> Self {
        let next_actions = vec![next.into()];
        Self(Box::new(Details { kind, message: message.into(), next_actions, diagnostics: Vec::new() }))
    }

    /// Adds another way forward.
    #[must_use]
    pub fn or(mut self, next: impl Into<NextAction>) -> Self {
        self.0.next_actions.push(next.into());
        self
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the next steps.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do next; never empty.
    pub fn next_actions(&self) -> &[NextAction] {
        &self.0.next_actions
    }

    /// Every problem of a file that was refused, in the file's order.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// Refuses `what`, such as "the workflow", for these problems.
    pub(crate) fn from_diagnostics(what: &str, diagnostics: Vec<Diagnostic>) -> Self {
        let errors: Vec<_> = diagnostics.iter().filter(|found| found.severity == Severity::Error).collect();
        let message = match errors.as_slice() {
            [only] => format!("{what} has an error on line {}: {}", only.line, only.message),
            many => format!("{what} has {} errors", many.len()),
        };
        let next = match errors.as_slice() {
            [only] => only.fix.clone(),
            _ => "apply the fix of each diagnostic, then try again".into(),
        };
        let mut error = if errors.iter().all(|found| found.code == "unknown_component") {
            Self::new(ErrorKind::ComponentNotFound, message, next).or(NextAction::ListComponents)
        } else if errors.iter().all(|found| found.code == "component_not_allowed") {
            Self::new(ErrorKind::ComponentNotAllowed, message, next).or(NextAction::ListComponents)
        } else {
            Self::new(ErrorKind::Invalid, message, next)
        };
        error.0.diagnostics = diagnostics;
        error
    }

    pub(crate) fn owned(id: &str) -> Self {
        let message = format!("execution `{id}` is being run by another process or task");
        Self::new(ErrorKind::Conflict, message, NextAction::Status(id.into())).or(NextAction::Cancel(id.into()))
    }

    /// Words a store's fault so that it names the execution.
    pub(crate) fn in_execution(id: &str, fault: StoreError) -> Self {
        match fault {
            StoreError::NotFound => {
                Self::new(ErrorKind::NotFound, format!("there is no execution `{id}`"), NextAction::ListExecutions)
            }
            StoreError::Owned | StoreError::Fenced | StoreError::Exists => Self::owned(id),
            other => {
                let mut error = Self::from(other);
                error.0.message = format!("execution `{id}`: {}", error.0.message);
                match error.kind() {
                    ErrorKind::Damaged => {
                        error.or("or remove it, with `arcrun prune --id` or `Engine::delete_execution`")
                    }
                    _ => error,
                }
            }
        }
    }
}

impl From<StoreError> for Error {
    fn from(fault: StoreError) -> Self {
        use ErrorKind::{Conflict, Damaged, NewerFormat, NotFound, StoreUnavailable};
        let (kind, next) = match fault {
            StoreError::NotFound => (NotFound, "check the name and the namespace"),
            StoreError::Exists | StoreError::Owned | StoreError::Fenced | StoreError::MessagesWaiting => {
                (Conflict, "try again")
            }
            StoreError::Unavailable(_) => {
                (StoreUnavailable, "try again once the store is free and in reach; nothing stored is lost")
            }
            StoreError::Unusable(_) => (
                StoreUnavailable,
                "check the store's path, permissions and free space, and try again; nothing stored is lost",
            ),
            StoreError::Damaged(_) => {
                (Damaged, "restore the store from a backup, or start anew under another id or in another store")
            }
            StoreError::NewerFormat(_) => (NewerFormat, "upgrade arcrun, or choose another store"),
        };
        Self::new(kind, fault.to_string(), next)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        if self.diagnostics().len() > 1 {
            self.diagnostics().iter().try_for_each(|diagnostic| write!(f, "\n  {diagnostic}"))?;
        }
        self.next_actions().iter().try_for_each(|next| write!(f, "\n  next: {next}"))
    }
}

// `main` and `unwrap` print this form, so it must read as well as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.kind().code())
    }
}
