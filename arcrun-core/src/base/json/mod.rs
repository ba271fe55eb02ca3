//! JSON values. The engine holds them as shared text, a [`Json`], since a parsed tree takes up to 150 times as much.

mod compact;
mod index;
mod integers;
mod scan;
mod shared;
mod tree;
mod view;

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use compact::close;
pub(crate) use integers::order_of_integers;
pub use scan::Kind;
pub(crate) use scan::depth;
pub use shared::Json;

use super::limits;

/// Reads JSON text that may nest 128 deep into a tree. The error names the place, or the limit.
pub fn parse_json(text: &str) -> Result<Value, String> {
    check_depth(text)?;
    parse_unchecked(text.as_bytes()).map_err(|error| error.to_string())
}

fn check_depth(text: &str) -> Result<(), String> {
    if depth(text.as_bytes()) > limits::NESTING { Err(too_deep()) } else { Ok(()) }
}

pub(crate) fn parse_unchecked<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// The JSON text of plain data, whose keys are all strings.
pub(crate) fn to_bytes(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

/// Appends the JSON text of plain data, which cannot fail.
pub(crate) fn write(text: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let _ = serde_json::to_writer(text, value);
}

pub(crate) fn too_large() -> String {
    format!("is past the limit of {} MiB for one value", limits::VALUE_BYTES >> 20)
}

fn too_deep() -> String {
    format!("nests deeper than the limit of {} levels", limits::NESTING)
}

/// A value as it reads inside text: a string as it is, anything else as compact JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

pub(crate) fn kind(value: &Value) -> &'static str {
    let kind = match value {
        Value::Null => Kind::Null,
        Value::Bool(_) => Kind::Boolean,
        Value::Number(_) => Kind::Number,
        Value::String(_) => Kind::Text,
        Value::Array(_) => Kind::List,
        Value::Object(_) => Kind::Mapping,
    };
    kind.name()
}

#[cfg(test)]
mod tests;
