//! Bytes as text, in an encoding that somebody has named. None is ever guessed.

use encoding_rs::Encoding;

/// The warning for text in which a byte was replaced.
#[cfg(any(feature = "exec", feature = "http"))]
pub(crate) const LOSSY_TEXT: &str = "lossy_text";

pub(crate) fn named(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("there is no encoding `{label}`; name one like utf-8, windows-1252, gbk or big5"))
}

/// The `charset` of a media type.
#[cfg(any(feature = "http", feature = "formats"))]
pub(crate) fn of_media_type(media_type: &mime::Mime) -> Option<&'static Encoding> {
    named(media_type.get_param(mime::CHARSET)?.as_str()).ok()
}

/// A byte order mark wins over `encoding`, and is dropped.
pub(crate) fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String, String> {
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (_, used, true) => Err(format!(
            "it is not {} text; name its `encoding`, such as windows-1252, or save it as UTF-8",
            used.name()
        )),
    }
}
