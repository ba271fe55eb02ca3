//! Why a call of a component failed.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::base::json::Json;
use crate::base::limits;

/// Why an attempt failed. Any `std::error::Error` converts into one, so `?` works in a component.
#[derive(Debug, Clone)]
pub struct StepError {
    pub(crate) message: String,
    /// The keys of the output, other than `success` and `error`.
    pub(crate) keys: Vec<(String, Json)>,
    /// With how many of its characters are kept.
    pub(crate) detail: Option<(String, usize)>,
    pub(crate) permanent: bool,
    pub(crate) outcome_unknown: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl StepError {
    /// A failure that `policy.retry` may try again.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            keys: Vec::new(),
            detail: None,
            permanent: false,
            outcome_unknown: false,
            retry_after: None,
        }
    }

    pub(crate) fn of_panic(who: &str, panic: &(dyn std::any::Any + Send)) -> Self {
        let said = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Self::new(format!("{who} panicked: {}", said.unwrap_or("no message")))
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

    /// Says that the call may have had its effect all the same, as after a time-out or a lost connection.
    ///
    /// A [retry](crate::Engine::retry) then keeps the step's idempotency key, so that the service can tell it is a repeat.
    #[must_use]
    pub fn outcome_unknown(mut self) -> Self {
        self.outcome_unknown = true;
        self
    }

    /// Adds what a person needs to know beside the message, as the failure's [`detail`](crate::Failure::detail).
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some((detail.into(), limits::DETAIL_CHARS));
        self
    }

    /// Like [`with_detail`](Self::with_detail), for a longer text.
    #[doc(hidden)]
    #[must_use]
    pub fn with_traceback(mut self, traceback: String) -> Self {
        self.detail = Some((traceback, limits::TRACEBACK_CHARS));
        self
    }

    /// Keeps `data` in the failed node's output.
    #[must_use]
    pub fn with_data(self, data: impl Into<Value>) -> Self {
        self.beside("data", data)
    }

    /// Adds a key beside `error` in the failed node's output.
    #[must_use]
    pub fn beside(self, key: &str, value: impl Into<Value>) -> Self {
        self.json_beside(key, Json::of(&value.into()))
    }

    /// Like [`beside`](Self::beside), for a value that is not parsed.
    #[doc(hidden)]
    #[must_use]
    pub fn json_beside(mut self, key: &str, value: Json) -> Self {
        self.keys.push((key.into(), value));
        self
    }

    /// Delays the next attempt by at least this long.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay);
        self
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Lets your own error type say how it fails a step, and still work with `?`. Give one as its `source`.
///
/// ```
/// use arcrun_core::ErrorMark;
///
/// #[derive(Debug)]
/// enum ShopError { Declined, TimedOut, Busy }
/// # impl std::fmt::Display for ShopError {
/// #     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { write!(f, "{self:?}") }
/// # }
///
/// impl std::error::Error for ShopError {
///     fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
///         match self {
///             Self::Declined => Some(&ErrorMark::Permanent),
///             Self::TimedOut => Some(&ErrorMark::OutcomeUnknown),
///             Self::Busy => None,
///         }
///     }
/// }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorMark {
    /// As [`StepError::permanent`].
    #[error("another attempt would fail too")]
    Permanent,
    /// As [`StepError::outcome_unknown`].
    #[error("the call may have had its effect")]
    OutcomeUnknown,
}

impl<E: std::error::Error> From<E> for StepError {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        causes.fold(Self::new(error.to_string()), |converted, cause| match cause.downcast_ref() {
            Some(ErrorMark::Permanent) => converted.permanent(),
            Some(ErrorMark::OutcomeUnknown) => converted.outcome_unknown(),
            None => Self { message: format!("{}: {cause}", converted.message), ..converted },
        })
    }
}
