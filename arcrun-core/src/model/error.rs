//! The one error type: what went wrong, a stable code, and what to do next.

use std::fmt;

use super::{Diagnostic, NextAction, Severity};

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
    /// The engine has shut down, and starts nothing more.
    ShutDown,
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
            | Self::ShutDown
            | Self::ModelUnavailable => "dependency_unavailable",
            Self::Internal => "internal_error",
        }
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

    /// Says in front of the message what it is about.
    pub(crate) fn prefixed(mut self, subject: &str) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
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
