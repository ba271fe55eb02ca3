//! JSON values within the limits, held as text and parsed only when something reads them.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits;

/// Reads JSON text that may nest 128 deep. The error names the place, or the limit.
pub fn parse_json(text: &str) -> Result<Value, String> {
    if depth(text.as_bytes()) > limits::NESTING {
        return Err(too_deep());
    }
    parse_unchecked(text.as_bytes()).map_err(|error| error.to_string())
}

pub(crate) fn parse_unchecked(text: &[u8]) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    reader.disable_recursion_limit();
    let value = Value::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// The JSON text of plain data, whose keys are all strings.
pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

/// A shared, immutable value. Replay only handles its text.
#[derive(Clone)]
pub(crate) struct Json(Arc<Forms>);

struct Forms {
    text: Bytes,
    value: OnceLock<Value>,
}

impl Json {
    pub fn new(value: Value) -> Self {
        // The exact size, since a loop may keep a million of these.
        let text = to_bytes(&value).into_boxed_slice().into();
        Self(Arc::new(Forms { text, value: value.into() }))
    }

    /// Like [`Json::new`], but refuses a value past a limit. The first `wrappers` levels are the engine's own.
    pub fn limited(value: Value, wrappers: usize) -> Result<Self, String> {
        let json = Self::new(value);
        if json.text().len() > limits::VALUE_BYTES {
            Err(too_large())
        } else if depth(json.text()) > limits::NESTING + wrappers {
            Err(too_deep())
        } else {
            Ok(json)
        }
    }

    /// `text` must be JSON that the engine wrote.
    pub fn stored(text: Bytes) -> Self {
        Self(Arc::new(Forms { text, value: OnceLock::new() }))
    }

    /// Stands for the output of a step that a preview did not run. It is never stored.
    pub fn unknown() -> Self {
        Self::stored(Bytes::new())
    }

    pub fn is_unknown(&self) -> bool {
        self.text().is_empty()
    }

    pub fn text(&self) -> &Bytes {
        &self.0.text
    }

    /// Takes the value without a copy, if nobody shares it.
    pub fn into_value(mut self) -> Value {
        let parsed = Arc::get_mut(&mut self.0).and_then(|forms| forms.value.take());
        parsed.unwrap_or_else(|| parse_unchecked(self.text()).unwrap_or_default())
    }

    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| parse_unchecked(&self.0.text).unwrap_or_default())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.text()))
    }
}

pub(crate) fn too_large() -> String {
    format!("is past the limit of {} MiB for one value", limits::VALUE_BYTES >> 20)
}

fn too_deep() -> String {
    format!("nests deeper than the limit of {} levels", limits::NESTING)
}

/// How deep JSON text nests, found without recursion.
pub(crate) fn depth(text: &[u8]) -> usize {
    let (mut level, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => {
                level += 1;
                deepest = deepest.max(level);
            }
            b']' | b'}' if !in_string => level = level.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// A lower bound of the size of a value's JSON text.
pub(crate) fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + weight(value)).sum(),
        _ => 0,
    }
}

/// A value as it reads inside text: a string as it is, anything else as compact JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_allowed_up_to_the_limit() {
        let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
        assert!(parse_json(&nested(128)).is_ok());
        assert!(parse_json(&nested(129)).unwrap_err().contains("128"));
        assert!(parse_json(&format!(r#""\"{}""#, "[".repeat(500))).is_ok());
    }
}
