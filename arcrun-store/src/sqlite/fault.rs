//! Sorts SQLite's errors, by their codes, into those that may pass, those that need a person, and damage.

use std::io;
use std::path::Path;

use arcrun_core::store::StoreError;
use rusqlite::{Error, ErrorCode, ffi};

// The code is a plain number in the older releases of rusqlite.
#[allow(clippy::useless_conversion)]
fn is_refused_write(error: &ffi::Error) -> bool {
    [ffi::SQLITE_IOERR_WRITE, ffi::SQLITE_IOERR_SHMSIZE].contains(&error.extended_code.into())
}

pub(super) enum Fault {
    Sql(Error),
    Io(io::Error),
    Refused(StoreError),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Sql(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Refused(error)
    }
}

impl Fault {
    /// Words the fault so that it names the store.
    pub fn at(self, path: &Path) -> StoreError {
        let store = |state: &str| format!("the store `{}` {state}", path.display());
        let error = match self {
            Self::Refused(error) => return error,
            Self::Io(error) => return StoreError::Unusable(store(&format!("cannot be used: {error}"))),
            Self::Sql(error) => error,
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
                StoreError::Unavailable(store(
                    "is locked by another program; one that was stopped in the middle of a commit keeps the lock until it is continued or killed",
                ))
            }
            Some(ErrorCode::ReadOnly) => StoreError::Unusable(store("is read-only, or its folder is")),
            Some(ErrorCode::DiskFull) => StoreError::Unusable(store("is on a disk that is full")),
            // SQLite says "full" only of a disk with no room, and "disk I/O error" of these.
            _ if error.sqlite_error().is_some_and(is_refused_write) => StoreError::Unusable(store(
                "cannot grow: a quota or a limit on file size is reached, or its disk is full or failing",
            )),
            Some(ErrorCode::CannotOpen) if path.is_dir() => StoreError::Unusable(store("is a folder, not a file")),
            Some(ErrorCode::CannotOpen) => {
                StoreError::Unusable(store("cannot be opened: it or its folder is read-only or unreadable"))
            }
            Some(ErrorCode::NotADatabase) => StoreError::Damaged(store("is damaged, or is not a SQLite database")),
            // With no code, a column did not hold what the schema says.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::Unknown | ErrorCode::ConstraintViolation) | None => {
                StoreError::Damaged(store(&format!("is damaged: {error}")))
            }
            Some(_) => StoreError::Unusable(store(&format!("cannot be used: {error}"))),
        }
    }
}
