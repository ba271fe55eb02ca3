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

/// All the bytes of a file, for what cannot take them a chunk at a time.
#[cfg(any(feature = "mail", feature = "sql"))]
pub(crate) async fn bytes_of(file: &FileValue, step: &arcrun_core::StepContext) -> Result<Vec<u8>, StepError> {
    use arcrun_core::internal::VALUE_BYTES;

    use crate::support::engine_failure;

    let (mut reader, mut bytes) = (step.files().open(&file.sha256).await.map_err(engine_failure)?, Vec::new());
    if reader.file().size > VALUE_BYTES as u64 {
        let (component, limit) = (step.component(), VALUE_BYTES >> 20);
        return Err(refuse(format!(
            "a file is past the limit of {limit} MiB for `{component}`; upload it, and pass on its address"
        )));
    }
    // As bytes, encoded, and in a message.
    step.reserve(4 * reader.file().size as usize).await?;
    while let Some(chunk) = reader.next_chunk().await.map_err(engine_failure)? {
        bytes.extend(chunk);
    }
    Ok(bytes)
}
