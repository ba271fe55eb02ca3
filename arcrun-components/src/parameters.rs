//! Kinds of parameter that take more than one JSON type, since templates and forms often give a number as text.

use arcrun_core::internal::as_text;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Text, or a number or boolean read as text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            value @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(value.to_string())),
            other => Err(D::Error::custom(format!("expected text, and got {other}"))),
        }
    }
}

/// A whole number from 0, or text that holds one.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Count(pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let count = as_text(&value).trim().trim_end_matches(".0").parse().map(Self);
        count.map_err(|_| D::Error::custom(format!("expected a whole number from 0, and got {value}")))
    }
}

/// Checks that a parameter which [stays text](crate::support::unparsed) is a list.
pub(crate) type AnyList = Vec<IgnoredAny>;
/// The same for a mapping.
pub(crate) type AnyMapping = std::collections::BTreeMap<String, IgnoredAny>;
