//! The bytes behind file values, in and out.

use arcrun_core::internal::{Reply, encode_component};
use arcrun_core::{Engine, FileReader, Result};
use axum::body::{Body, HttpBody};
use axum::http::HeaderValue;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use crate::call::{Call, invalid};
use crate::limits::MemoryPermit;
use crate::respond::{Outcome, reply};

const ANY_BYTES: &str = "application/octet-stream";

pub(crate) async fn upload(call: Call) -> Outcome {
    if call.has_type("multipart/form-data") {
        return Err(invalid(
            "the body is a form around the file",
            "send the bytes alone, as with `curl --data-binary`",
        )
        .into());
    }
    // `curl --data-binary` calls anything a form.
    let media_type = call.head.header(CONTENT_TYPE.as_str()).filter(|_| !call.has_type("x-www-form-urlencoded"));
    let (files, body) = (call.engine.files(), std::mem::take(&mut *call.unread.lock()));
    files.check_size(body.size_hint().lower())?;
    let (mut file, mut chunks) = (files.create(media_type.unwrap_or(ANY_BYTES)), body.into_data_stream());
    while let Some(chunk) = call.app.limiter.in_time(chunks.next()).await? {
        file.write(&chunk.map_err(|error| invalid(format!("the body cannot be read: {error}"), "send it again"))?)
            .await?;
    }
    let file = file.finish().await?.named(call.head.query("name").map(Into::into));
    reply(Reply::new(file).hinting(["put `data` in an input or an answer within a day"]))
}

pub(crate) async fn download(call: Call) -> Outcome {
    Ok(attachment(&call.engine, call.head.path("sha256"), call.head.query("name"), call.permit).await?)
}

/// Always an attachment, since a page that somebody stored must not run under this server's origin.
pub(crate) async fn attachment(
    engine: &Engine,
    sha256: &str,
    name: Option<&str>,
    permit: MemoryPermit,
) -> Result<Response> {
    let reader = engine.files().open(sha256).await?;
    let name = name.map(|name| format!("; filename*=UTF-8''{}", encode_component(name)));
    let header = |text: &str, otherwise| HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(otherwise));
    let headers = [
        (CONTENT_TYPE, header(&reader.file().media_type, ANY_BYTES)),
        (CONTENT_LENGTH, reader.file().size.into()),
        (CONTENT_DISPOSITION, header(&format!("attachment{}", name.unwrap_or_default()), "attachment")),
        (CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox")),
    ];
    let next = async |(mut reader, permit): (FileReader, _)| {
        reader.next_chunk().await.map(|chunk| chunk.map(|chunk| (chunk, (reader, permit))))
    };
    Ok((headers, Body::from_stream(stream::try_unfold((reader, permit), next))).into_response())
}
