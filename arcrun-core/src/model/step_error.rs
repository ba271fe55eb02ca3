//! Why a call of a component failed.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

/// Why an attempt failed. Any `std::error::Error` converts into one, so `?` works in a component.
#[derive(Debug, Clone)]
pub struct StepError {
    pub(crate) message: String,
    /// The keys of the output, other than `success` and `error`.
    pub(crate) keys: Vec<(String, Value)>,
    pub(crate) permanent: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl StepError {
    /// A failure that `policy.retry` may try again.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), keys: Vec::new(), permanent: false, retry_after: None }
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Marks the failure as not worth retrying.
    #[must_use]
    pub fn permanent(mut self) -> Self {
        self.permanent = true;
        self
    }

    /// Keeps `data` in the failed node's output.
    #[must_use]
    pub fn with_data(self, data: impl Into<Value>) -> Self {
        self.beside("data", data)
    }

    /// Adds a key beside `error` in the failed node's output.
    #[must_use]
    pub fn beside(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.push((key.into(), value.into()));
        self
    }

    /// Delays the next attempt by at least this long.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay);
        self
    }
}

impl<E: std::error::Error> From<E> for StepError {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::new(causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}")))
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
