//! What a parser is given: text, or bytes with whatever is known of their encoding.

use arcrun_core::internal::{Json, Kind, VALUE_BYTES};
use arcrun_core::{FileValue, StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::encodings;
use crate::support::{engine_failure, refuse};

/// As bytes, twice on the way to the parser, and as its result.
const COPIES: usize = 5;
/// How far into a document its declaration of an encoding is looked for.
const HEAD_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Content {
    Text(String),
    Bytes { base64: String, encoding: Option<String> },
}

impl Content {
    /// `encoding` is the node's own, and wins over the `charset` that the bytes came with.
    pub fn of_bytes(bytes: &[u8], encoding: Option<String>, charset: Option<&'static Encoding>) -> Self {
        let encoding = encoding.or(charset.map(|charset| charset.name().into()));
        Self::Bytes { base64: BASE64_STANDARD.encode(bytes), encoding }
    }

    /// Of the parameter `from`.
    pub async fn of(from: &Json, encoding: Option<String>, step: &StepContext) -> Result<Self, StepError> {
        let Some(file) = FileValue::of(from) else {
            if let kind @ (Kind::List | Kind::Mapping | Kind::Null) = from.kind() {
                return Err(refuse(format!("`from` is {kind}; give it text or a file, such as a request's `body`")));
            }
            step.reserve(COPIES * from.text().len()).await?;
            return Ok(Self::Text(from.as_text().trim_start_matches('\u{feff}').into()));
        };
        let mut reader = step.files().open(&file.sha256).await.map_err(engine_failure)?;
        let Some(size) = usize::try_from(reader.file().size).ok().filter(|size| *size <= VALUE_BYTES) else {
            return Err(refuse(format!("`from` is past the limit of {} MiB for parsing; split it", VALUE_BYTES >> 20)));
        };
        step.reserve(COPIES * size).await?;
        let mut bytes = Vec::with_capacity(size);
        while let Some(chunk) = reader.next_chunk().await.map_err(engine_failure)? {
            bytes.extend(chunk);
        }
        Ok(Self::of_bytes(&bytes, encoding, file.media_type.parse().ok().as_ref().and_then(encodings::of_media_type)))
    }

    /// For a start of at most six bytes.
    pub fn starts_with(&self, start: &[u8]) -> bool {
        match self {
            Self::Text(text) => text.as_bytes().starts_with(start),
            Self::Bytes { base64, .. } => base64
                .get(..8)
                .and_then(|head| BASE64_STANDARD.decode(head).ok())
                .is_some_and(|head| head.starts_with(start)),
        }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, String> {
        match self {
            Self::Text(_) => Err("it is text, and this format needs a file; take it with `as: file`".into()),
            Self::Bytes { base64, .. } => BASE64_STANDARD.decode(base64).map_err(|error| error.to_string()),
        }
    }

    pub fn into_text(self) -> Result<String, String> {
        self.decode(|_| None)
    }

    /// `declared` finds the label of the encoding that a document names for itself.
    pub fn decode(self, declared: impl FnOnce(&[u8]) -> Option<String>) -> Result<String, String> {
        let given = match &self {
            Self::Text(_) => None,
            Self::Bytes { encoding, .. } => encoding.as_deref().map(encodings::named).transpose()?,
        };
        let bytes = match self {
            Self::Text(text) => return Ok(text),
            bytes => bytes.into_bytes()?,
        };
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        let own = || declared(&bytes).map(|label| encodings::named(&label).map(Encoding::output_encoding));
        let text = encodings::decode(&bytes, given.map(Ok).or_else(own).transpose()?.unwrap_or(UTF_8))?;
        if text.contains('\0') {
            return Err("it holds zero bytes, so it is no text; if it is UTF-16, set `encoding: utf-16le`".into());
        }
        Ok(text)
    }

    /// The first group of a pattern in the head of a document.
    pub fn label_in(bytes: &[u8], pattern: &str) -> Option<String> {
        let found = regex::bytes::Regex::new(pattern).ok()?.captures(&bytes[..bytes.len().min(HEAD_BYTES)])?;
        Some(String::from_utf8_lossy(&found[1]).into())
    }
}
