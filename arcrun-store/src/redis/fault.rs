//! Sorts Redis's errors into refusals, those that may pass, those that need a person, and damage.

use arcrun_core::store::StoreError;
use redis::{ErrorKind, ParsingError, RedisError};

#[derive(Clone)]
pub(super) enum Fault {
    Redis(RedisError),
    /// Each text completes the sentence "the store ...".
    Unusable(String),
    Damaged(String),
    NewerFormat(String),
}

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}

impl From<ParsingError> for Fault {
    fn from(_: ParsingError) -> Self {
        // Its text would quote stored data.
        Self::Damaged("a stored value is missing or has the wrong type".into())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Fault {
    /// Words the fault so that it names the store.
    pub fn at(self, shown: &str) -> StoreError {
        let store = |state: &str| format!("the store `{shown}` {state}");
        let error = match self {
            Self::Redis(error) => error,
            Self::Unusable(state) => return StoreError::Unusable(store(&state)),
            Self::Damaged(cause) => return StoreError::Damaged(store(&format!("is damaged: {cause}"))),
            Self::NewerFormat(state) => return StoreError::NewerFormat(store(&state)),
        };
        let cause = error.to_string();
        // Redis quotes the arguments of a command that it does not know, and that may be AUTH.
        let cause = cause.split(", with args beginning with").next().unwrap_or_default();
        let unavailable = || StoreError::Unavailable(store(&format!("is unavailable: {cause}")));
        let unusable = || StoreError::Unusable(store(&format!("cannot be used: {cause}")));
        let damaged = |cause: &str| Self::Damaged(cause.into()).at(shown);
        match (error.code().unwrap_or_default(), error.kind()) {
            ("NOTFOUND", _) => StoreError::NotFound,
            ("EXISTS", _) => StoreError::Exists,
            ("OWNED", _) => StoreError::Owned,
            ("FENCED", _) => StoreError::Fenced,
            ("MESSAGESWAITING", _) => StoreError::MessagesWaiting,
            ("INCOMPLETE", _) => damaged("part of an execution is missing, as after an eviction"),
            ("WRONGTYPE", _) => damaged(cause),
            (
                "ASK" | "BUSY" | "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "MISCONF" | "MOVED" | "NOREPLICAS" | "OOM"
                | "READONLY" | "TRYAGAIN",
                _,
            ) => unavailable(),
            _ if cause.contains("max number of clients") || cause.contains("Slot refresh error") => unavailable(),
            ("NOAUTH", _) => StoreError::Unusable(store("needs a password: put `:password@` before the host")),
            ("WRONGPASS", _) | (_, ErrorKind::AuthenticationFailed) => {
                StoreError::Unusable(store("refused the user or password"))
            }
            _ if cause.contains("peer certificate") => unusable(),
            (_, ErrorKind::Io | ErrorKind::Parse | ErrorKind::Client | ErrorKind::ClusterConnectionNotFound) => {
                unavailable()
            }
            // Lua names the line when a script meets data that it did not write.
            _ if cause.contains("user_script:") && cause.contains("attempt to") => damaged(cause),
            _ => unusable(),
        }
    }
}
