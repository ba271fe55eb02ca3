//! Reads a mail out of the tree of parts that Gmail gives.

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use encoding_rs::UTF_8;
use serde_json::Value;

use crate::encodings::{self, LOSSY_TEXT};
use crate::shared::Shared;

/// Its `text`, `subject`, `from`, `to` and `date`.
pub(super) async fn read(
    shared: &Shared,
    message: &Value,
    step: &StepContext,
) -> Result<Vec<(&'static str, Json)>, StepError> {
    let text = match (body(message, "text/plain", step), body(message, "text/html", step)) {
        (None, Some(html)) => as_plain(shared, html, step).await?,
        (plain, _) => Json::of(&plain.unwrap_or_default()),
    };
    let headers = ["subject", "from", "to", "date"].map(|name| (name, Json::of(&header(message, name))));
    Ok([("text", text)].into_iter().chain(headers).collect())
}

fn header<'a>(part: &'a Value, name: &str) -> Option<&'a str> {
    part["headers"]
        .as_array()?
        .iter()
        .find(|header| header["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)))?["value"]
        .as_str()
}

/// The first part of a type that is no attachment.
fn body(part: &Value, wanted: &str, step: &StepContext) -> Option<String> {
    if part["mimeType"] != wanted || part["filename"].as_str().is_some_and(|name| !name.is_empty()) {
        return part["parts"].as_array()?.iter().find_map(|part| body(part, wanted, step));
    }
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(part["body"]["data"].as_str()?.trim_end_matches('=')).ok()?;
    // Gmail turns a body into UTF-8 and leaves its header as it was. ISO-2022-JP, with its escapes, only looks like UTF-8.
    let is_converted = str::from_utf8(&bytes).is_ok() && !bytes.contains(&0x1b);
    let declared = header(part, "content-type").and_then(|kind| encodings::of_media_type(&kind.parse().ok()?));
    let (text, encoding, is_lossy) = declared.filter(|_| !is_converted).unwrap_or(UTF_8).decode(&bytes);
    if is_lossy {
        step.warn(
            LOSSY_TEXT,
            &format!("the mail is not {}, so some of `text` was replaced; `data` has it whole", encoding.name()),
        );
    }
    Some(text.into())
}

#[cfg(feature = "documents")]
async fn as_plain(shared: &Shared, html: String, step: &StepContext) -> Result<Json, StepError> {
    crate::documents::text_of_html(shared, "the mail", html, step).await
}

#[cfg(not(feature = "documents"))]
async fn as_plain(_: &Shared, html: String, _: &StepContext) -> Result<Json, StepError> {
    Ok(Json::of(&html))
}
