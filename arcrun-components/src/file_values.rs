//! File values as parameters and results.

use std::borrow::Cow;

use arcrun_core::internal::Json;
use arcrun_core::{FileValue, StepError};
use serde::Deserialize;

use crate::support::refuse;

/// The memory that streaming a file takes: a chunk as bytes, as Base64, and on its way to or from the store.
pub(crate) const BYTES_FOR_A_FILE: usize = 4 << 20;

/// The parameter `as`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum As {
    File,
}

/// A value as text. `what` names it in the refusal of a file.
pub(crate) fn text_of<'a>(what: &str, value: &'a Json) -> Result<Cow<'a, str>, StepError> {
    FileValue::text_of(value).map_err(|problem| refuse(format!("`{what}` takes text, and {problem}")))
}
