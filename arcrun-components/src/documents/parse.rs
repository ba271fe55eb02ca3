//! `parse_document`: reads a file or a URL, and chooses its parser.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::parse_json;
use arcrun_core::{StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::formats::{self, ParseJob};
use crate::files;
use crate::http::{Request, parse_url};
use crate::shared::Shared;
use crate::support::refuse;

const PARSE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct Source {
    path: Option<String>,
    url: Option<String>,
}

fn plain(name: &str, text: Result<String, StepError>) -> Result<Value, StepError> {
    let unknown = || refuse(format!("`{name}` is not UTF-8 text, Markdown, HTML or PDF; save it as one of those"));
    text.ok().filter(|text| !text.contains('\0')).map(formats::plain).ok_or_else(unknown)
}

pub(super) async fn parse_document(shared: Arc<Shared>, source: Source, step: StepContext) -> Result<Value, StepError> {
    let (name, mut data) = match source {
        Source { path: Some(name), url: None } => {
            let bytes = files::read_for_step(&shared, &name, &step).await?;
            let extension = Path::new(&name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
            let data = match extension.as_str() {
                "pdf" => parse(&shared, &name, ParseJob::Pdf(BASE64_STANDARD.encode(bytes)), &step).await?,
                "html" | "htm" | "xhtml" => {
                    parse(&shared, &name, ParseJob::Html(files::decode(&name, &bytes)?), &step).await?
                }
                _ => plain(&name, files::decode(&name, &bytes))?,
            };
            (name, data)
        }
        Source { path: None, url: Some(url) } => {
            let reply = shared.client.send(Request::new(Method::GET, parse_url(&url)?), &step).await?;
            reply.failure().map_or(Ok(()), Err)?;
            let name = reply.url.path().to_owned();
            // Without a charset it must be UTF-8, so that no other encoding is misread in silence.
            let has_charset = reply.media_type().is_some_and(|kind| kind.get_param(mime::CHARSET).is_some());
            let text = || if has_charset { Ok(reply.text()) } else { files::decode(&name, &reply.body) };
            let data = match reply.media_type().as_ref().map(mime::Mime::essence_str) {
                // Servers often send a PDF as bare bytes.
                kind if kind == Some("application/pdf") || reply.body.starts_with(b"%PDF-") => {
                    parse(&shared, &name, ParseJob::Pdf(BASE64_STANDARD.encode(&reply.body)), &step).await?
                }
                Some("text/html" | "application/xhtml+xml") => {
                    parse(&shared, &name, ParseJob::Html(text()?), &step).await?
                }
                _ => plain(&name, text())?,
            };
            (name, data)
        }
        _ => {
            return Err(refuse(
                "`parse_document` needs exactly one of `path` and `url`; write one, and check that it has a value",
            ));
        }
    };
    if data["title"].is_null() {
        data["title"] = Path::new(&name).file_stem().unwrap_or_default().to_string_lossy().into();
    }
    Ok(data)
}

/// Gives `{text, title}`, and `pages` for a PDF.
pub(crate) async fn parse(
    shared: &Shared,
    name: &str,
    document: ParseJob,
    step: &StepContext,
) -> Result<Value, StepError> {
    let cannot = |cause: &str| {
        refuse(format!("`{name}` cannot be parsed: {cause}; open it in a viewer and save it anew, or leave it out"))
    };
    match shared.isolation.run(document, step.timeout().unwrap_or(PARSE_LIMIT), step).await? {
        Some(Ok(json)) => parse_json(&json).map_err(|problem| cannot(&problem)),
        Some(Err(failure)) => Err(cannot(&failure.message)),
        None => Err(refuse(format!(
            "`{name}` was not parsed in time; if it is only large, give the node a longer `policy.timeout`"
        ))),
    }
}
