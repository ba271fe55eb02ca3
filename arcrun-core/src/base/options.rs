//! Options that a request may or may not give.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Lets a chain of builder calls take an optional one.
pub trait IfGiven: Sized {
    /// Calls `set` if there is a value.
    #[must_use]
    fn if_given<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<Builder> IfGiven for Builder {}

/// For `deserialize_with`: tells a key that is `null` from one that is left out.
pub(crate) fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
