//! Why a store refused or failed, and how that reads to a caller.

use crate::model::{Error, ErrorKind, NextAction};

/// The result of a store's operation.
pub type StoreResult<T> = Result<T, StoreError>;

/// Why a store refused or failed. The texts name the store and the cause, and never a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no such execution, or it has another incarnation.
    #[error("the execution is not in the store")]
    NotFound,
    /// The id is taken by another incarnation.
    #[error("the id is taken")]
    Exists,
    /// A live owner holds the execution.
    #[error("the execution has another owner")]
    Owned,
    /// The claim is no longer the current one.
    #[error("another owner has taken over the execution")]
    Fenced,
    /// The inbox holds messages, so the claim was not released.
    #[error("the execution has unread messages")]
    MessagesWaiting,
    /// A fault that may pass, such as a lock or a lost connection. The engine repeats a commit that meets one.
    #[error("{0}")]
    Unavailable(String),
    /// A fault that needs a person, such as a read-only file.
    #[error("{0}")]
    Unusable(String),
    /// Stored data is damaged.
    #[error("{0}")]
    Damaged(String),
    /// Stored data comes from a newer arcrun, and was left untouched.
    #[error("{0}")]
    NewerFormat(String),
}

impl Error {
    /// Words a store's fault so that it names the execution.
    pub(crate) fn in_execution(id: &str, fault: StoreError) -> Self {
        match fault {
            StoreError::NotFound => {
                Self::new(ErrorKind::NotFound, format!("there is no execution `{id}`"), NextAction::ListExecutions)
            }
            StoreError::Owned | StoreError::Fenced | StoreError::Exists => Self::owned(id),
            other => {
                let error = Self::from(other).prefixed(&format!("execution `{id}`"));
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
                (StoreUnavailable, "try again once the store is free and reachable; nothing stored is lost")
            }
            StoreError::Unusable(_) => (
                StoreUnavailable,
                "check the store's path or URL, its permissions and free space, and try again; nothing stored is lost",
            ),
            StoreError::Damaged(_) => (
                Damaged,
                "restore the store from a backup; check what has run since, because a restored or new execution can repeat it",
            ),
            StoreError::NewerFormat(_) => (NewerFormat, "upgrade arcrun, or choose another store"),
        };
        Self::new(kind, fault.to_string(), next)
    }
}
