//! The JSON that stands for a stored file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::base::json::{Json, Kind};

const SHA256_DIGITS: usize = 64;
/// How every file value reads in compact JSON.
const MARK: &[u8] = br#""$file":""#;

/// Stands for bytes that the store keeps. It is plain JSON: `{"$file": SHA256, "size", "media_type", "name"}`.
///
/// [`Files`](crate::Files) stores and reads the bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileValue {
    /// The SHA-256 of the bytes, in hex.
    #[serde(rename = "$file")]
    pub sha256: String,
    /// How many bytes there are.
    pub size: u64,
    /// Such as `image/png`.
    pub media_type: String,
    /// What the file is called, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl FileValue {
    pub(crate) const IS_NO_TEXT: &str = "a file is no text; give it whole to a parameter that takes a file, \
        or read it with `parse_document` or `parse_data`";

    /// The same file under a name, or under none.
    #[must_use]
    #[doc(hidden)]
    pub fn named(self, name: Option<String>) -> Self {
        Self { name, ..self }
    }

    /// The file that a value is, if it is one.
    #[doc(hidden)]
    pub fn of(value: &Json) -> Option<Self> {
        let sha256 = value.get("$file")?.as_str().filter(|hash| is_sha256(hash.as_bytes()))?.to_ascii_lowercase();
        Some(Self {
            sha256,
            size: value.get("size").filter(|size| size.kind() == Kind::Number)?.as_text().parse().ok()?,
            media_type: value.get("media_type")?.as_str()?.into(),
            name: value.get_or_null("name").as_str().map(Into::into),
        })
    }

    /// A value as it reads inside text. A file is refused at any depth, since its JSON would be taken for its content.
    #[doc(hidden)]
    pub fn text_of(value: &Json) -> Result<Cow<'_, str>, &'static str> {
        if Self::is_within(value) { Err(Self::IS_NO_TEXT) } else { Ok(value.as_text()) }
    }

    /// Whether a value is a file, or holds one at any depth.
    #[doc(hidden)]
    pub fn is_within(value: &Json) -> bool {
        let parts = || value.items().chain(value.members().map(|(_, part)| part));
        matches!(value.kind(), Kind::List | Kind::Mapping)
            && Self::is_in(value)
            && (Self::of(value).is_some() || parts().any(|part| Self::is_within(&part)))
    }

    /// The hash of each file at any depth of a value.
    pub(crate) fn hashes_in(value: &Json) -> impl Iterator<Item = String> {
        let text = if value.text().len() > SHA256_DIGITS { &**value.text() } else { &[] };
        let after_marks =
            memchr::memchr_iter(b'$', text).filter_map(|at| text[at.saturating_sub(1)..].strip_prefix(MARK));
        let hashes = after_marks.filter_map(|rest| rest.get(..SHA256_DIGITS)).filter(|hash| is_sha256(hash));
        hashes.map(|hash| String::from_utf8_lossy(hash).to_ascii_lowercase())
    }

    pub(crate) fn is_in(value: &Json) -> bool {
        Self::hashes_in(value).next().is_some()
    }
}

fn is_sha256(text: &[u8]) -> bool {
    text.len() == SHA256_DIGITS && text.iter().all(u8::is_ascii_hexdigit)
}
