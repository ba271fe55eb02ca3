//! Reads a mail out of the tree of parts that Gmail gives.

use arcrun_core::{StepContext, StepError};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::Value;

use crate::http;
use crate::shared::Shared;

/// Its `text`, `subject`, `from`, `to` and `date`.
pub(super) async fn read(
    shared: &Shared,
    message: &Value,
    step: &StepContext,
) -> Result<Vec<(&'static str, Value)>, StepError> {
    let text = match (body(message, "text/plain"), body(message, "text/html")) {
        (None, Some(html)) => as_plain(shared, html, step).await?,
        (plain, _) => plain.unwrap_or_default().into(),
    };
    let headers = ["subject", "from", "to", "date"].map(|name| (name, header(message, name).into()));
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
fn body(part: &Value, wanted: &str) -> Option<String> {
    if part["mimeType"] != wanted || part["filename"].as_str().is_some_and(|name| !name.is_empty()) {
        return part["parts"].as_array()?.iter().find_map(|part| body(part, wanted));
    }
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(part["body"]["data"].as_str()?.trim_end_matches('=')).ok()?;
    Some(http::decode(&bytes, header(part, "content-type").and_then(|kind| kind.parse().ok())))
}

#[cfg(feature = "documents")]
async fn as_plain(shared: &Shared, html: String, step: &StepContext) -> Result<Value, StepError> {
    Ok(crate::documents::parse(shared, "the mail", crate::documents::ParseJob::Html(html), step).await?["text"].take())
}

#[cfg(not(feature = "documents"))]
async fn as_plain(_: &Shared, html: String, _: &StepContext) -> Result<Value, StepError> {
    Ok(html.into())
}
