//! What went wrong with PostgreSQL, and whether it may pass.

use arcrun_core::store::StoreError;
use deadpool_postgres::PoolError;
use tokio_postgres::error::{DbError, SqlState};

#[derive(Debug)]
pub(super) enum Fault {
    Postgres(tokio_postgres::Error),
    TimedOut,
    Unusable(String),
    Damaged(String),
    NewerFormat(i32),
}

impl Fault {
    /// Whether the server refused a statement, and so undid all of it. The connection is still good then.
    pub fn is_refusal(&self) -> bool {
        let Self::Postgres(error) = self else { return false };
        // A server that has become a standby stays one, and a new connection may find the primary.
        error.code().is_some_and(|code| !matches!(code.code().get(..2), Some("08" | "25" | "57")))
    }

    pub fn at(&self, shown: &str) -> StoreError {
        let said = |problem: &str| format!("PostgreSQL at {shown} {problem}");
        match self {
            Self::TimedOut => StoreError::Unavailable(said("gave no answer in time")),
            Self::Unusable(problem) => StoreError::Unusable(said(problem)),
            Self::Damaged(problem) => StoreError::Damaged(said(&format!("holds damaged data: {problem}"))),
            Self::NewerFormat(version) => {
                StoreError::NewerFormat(said(&format!("has a store of format {version}, which is from a newer arcrun")))
            }
            Self::Postgres(error) => match error.as_db_error() {
                Some(refusal) => of_refusal(refusal, said),
                None => match arcrun_core::StepError::from(error).message() {
                    cause if cause.contains("password missing") => {
                        StoreError::Unusable(said("wants a password; put it in the URL, or in PGPASSWORD"))
                    }
                    cause if cause.contains("certificate") || cause.contains("does not support TLS") => {
                        let fix =
                            "for a private CA add `?sslrootcert=FILE`, and for a server without TLS `?sslmode=disable`";
                        StoreError::Unusable(said(&format!("cannot be used: {cause}; {fix}")))
                    }
                    cause => StoreError::Unavailable(said(&format!("cannot be reached: {cause}"))),
                },
            },
        }
    }
}

fn of_refusal(refusal: &DbError, said: impl Fn(&str) -> String) -> StoreError {
    let (code, message) = (refusal.code(), refusal.message());
    let refused = |fix: &str| StoreError::Unusable(said(&format!("refuses: {message}; {fix}")));
    match code.code().get(..2).unwrap_or_default() {
        // PgBouncer has one code for all that it refuses.
        class
            if class == "28" || class == "3D" || message.contains("authentication") || message.contains("no such") =>
        {
            refused("check the user, the password and the database in the URL")
        }
        _ if *code == SqlState::INSUFFICIENT_PRIVILEGE => {
            refused("grant the user CREATE on the database, or make it the owner of the store's schema and tables")
        }
        _ if *code == SqlState::DISK_FULL => refused("free some space there"),
        "08" | "25" | "40" | "53" | "55" | "57" | "58" => {
            StoreError::Unavailable(said(&format!("is unavailable: {message}")))
        }
        "XX" | "23" => StoreError::Damaged(said(&format!("holds damaged data: {message}"))),
        _ => refused("check that nothing else has changed the store's schema"),
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<PoolError> for Fault {
    fn from(error: PoolError) -> Self {
        if let PoolError::Backend(error) = error { Self::Postgres(error) } else { Self::TimedOut }
    }
}
