//! A webhook's request as the input of a workflow.

use arcrun_core::Result;
use arcrun_core::internal::Json;
use axum::http::Method;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use encoding_rs::{Encoding, UTF_8};
use futures_util::stream;
use mime::Mime;
use serde_json::Value;

use crate::call::{Call, Head, invalid, strict_form};
use crate::form::typed;

const ANY_BYTES: &str = "application/octet-stream";

pub(crate) async fn read(call: &Call, schema: &Value) -> Result<Json> {
    let form = |pairs: Vec<(String, String)>| {
        typed(pairs.into_iter().map(|(name, text)| (name, Json::of(&text))).collect(), schema)
    };
    if call.head.parts.method == Method::GET {
        return strict_form(call.head.parts.uri.query().unwrap_or_default()).map(|_| form(query(&call.head)));
    }
    if call.head.header(CONTENT_ENCODING.as_str()).is_some_and(|coding| !coding.eq_ignore_ascii_case("identity")) {
        return Err(invalid(
            "the body has a `Content-Encoding`, which a webhook does not undo",
            "send it uncompressed",
        ));
    }
    let media_type = call.head.header(CONTENT_TYPE.as_str());
    if call.has_type("multipart/form-data") {
        return Ok(typed(multipart(call, media_type.unwrap_or_default()).await?, schema));
    }
    // `curl -d` sends JSON under a form's type too.
    if call.has_type("x-www-form-urlencoded") {
        return if call.text()?.trim_start().starts_with(['{', '[']) {
            call.json()
        } else {
            Ok(form(strict_form(call.text()?)?))
        };
    }
    let media_type = media_type.and_then(|written| written.parse::<Mime>().ok());
    let claims_json = match &media_type {
        Some(kind) => kind.subtype() == mime::JSON || kind.suffix() == Some(mime::JSON),
        // A line of a log may begin with `[` too.
        None => call.text().is_ok_and(|text| {
            let inside = text.trim_start().trim_start_matches(['[', ' ', '\n']);
            inside.starts_with(['{', '"']) || (inside.is_empty() && text.contains('['))
        }),
    };
    match call.json() {
        Err(_) if !claims_json => {
            Ok(Json::mapping([("body", text_or_file(call, &call.body, media_type.as_ref()).await?)]))
        }
        parsed => parsed,
    }
}

/// The parameters of the URL, less the server's own. In a query that is not UTF-8 they stay percent-encoded.
pub(crate) fn query(head: &Head) -> Vec<(String, String)> {
    let written = head.parts.uri.query().unwrap_or_default();
    let as_written = || {
        written
            .split('&')
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(name, value)| (name.into(), value.into()))
    };
    let mut pairs = strict_form(written).unwrap_or_else(|_| as_written().collect());
    pairs.retain(|(name, _)| name != "wait_ms" && name != "async");
    pairs
}

async fn multipart(call: &Call, media_type: &str) -> Result<Vec<(String, Json)>> {
    const MOST_PARTS: usize = 1_000;
    let broken =
        |error| invalid(format!("the multipart form cannot be read: {error}"), "send it whole, as `curl -F` does");
    let body = stream::iter([Ok::<_, std::convert::Infallible>(call.body.clone())]);
    let (mut form, mut pairs) =
        (multer::Multipart::new(body, multer::parse_boundary(media_type).map_err(broken)?), Vec::new());
    while let Some(field) = form.next_field().await.map_err(broken)? {
        let name = field.name().filter(|_| pairs.len() < MOST_PARTS).map(String::from).ok_or_else(|| {
            invalid(
                format!("a part of the form has no name in UTF-8, or it has more than {MOST_PARTS}"),
                "name each part, and send fewer",
            )
        })?;
        let (file_name, media_type) = (field.file_name().map(String::from), field.content_type().cloned());
        let bytes = field.bytes().await.map_err(broken)?;
        pairs.push(match file_name {
            // A browser sends this for an upload that was left blank.
            Some(file_name) if file_name.is_empty() && bytes.is_empty() => continue,
            Some(file_name) => (name, file(call, &bytes, media_type.as_ref(), Some(file_name)).await?),
            None => (name, text_or_file(call, &bytes, media_type.as_ref()).await?),
        });
    }
    Ok(pairs)
}

/// Text if it is valid in its `charset`, or without one in UTF-8.
async fn text_or_file(call: &Call, bytes: &[u8], media_type: Option<&Mime>) -> Result<Json> {
    let charset = media_type.and_then(|kind| kind.get_param(mime::CHARSET));
    let encoding = charset.map_or(Some(UTF_8), |label| Encoding::for_label_no_replacement(label.as_str().as_bytes()));
    match encoding.map(|encoding| encoding.decode_with_bom_removal(bytes)) {
        Some((text, false)) if !text.contains('\0') => Ok(Json::of(&text)),
        _ => file(call, bytes, media_type, None).await,
    }
}

async fn file(call: &Call, bytes: &[u8], media_type: Option<&Mime>, name: Option<String>) -> Result<Json> {
    let mut file = call.engine.files().create(media_type.map_or(ANY_BYTES, AsRef::as_ref));
    file.write(bytes).await?;
    Ok(Json::of(&file.finish().await?.named(name)))
}
