//! `parse_document`: reads a file, a URL or a value, and chooses its parser.

use std::path::Path;
use std::sync::Arc;

use arcrun_core::internal::Json;
use arcrun_core::{FileValue, StepContext, StepError};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;

use super::formats::{self, DocumentJob, Format};
use crate::files;
use crate::formats::{Content, run_parser};
use crate::http::{Request, parse_url};
use crate::shared::Shared;
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct Source {
    path: Option<String>,
    url: Option<String>,
    format: Option<Format>,
    encoding: Option<String>,
}

pub(super) async fn parse_document(
    shared: Arc<Shared>,
    Source { path, url, format, encoding }: Source,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    let (name, content, labelled) = match (path, url, parameters.get("from").filter(|from| !from.is_null())) {
        (Some(path), None, None) => {
            let content = Content::of_bytes(&files::read_for_step(&shared, &path, &step).await?, encoding, None);
            (Some(path), content, None)
        }
        (None, Some(url), None) => {
            let reply = shared.client.send(Request::new(Method::GET, parse_url(&url)?), &step).await?;
            reply.failure().map_or(Ok(()), Err)?;
            let content = Content::of_bytes(&reply.body, encoding, reply.charset());
            (Some(reply.url.path().into()), content, reply.header(CONTENT_TYPE).and_then(Format::of_media_type))
        }
        (None, None, Some(from)) => {
            let (name, media_type) = FileValue::of(&from).map(|file| (file.name, file.media_type)).unwrap_or_default();
            (name, Content::of(&from, encoding, &step).await?, Format::of_media_type(&media_type))
        }
        _ => {
            return Err(refuse(
                "`parse_document` needs exactly one of `path`, `url` and `from`; write one, and check that it has a value",
            ));
        }
    };
    let format =
        format.or_else(|| Format::of_content(&content)).or(labelled).or_else(|| Format::of_name(name.as_ref()?));
    let shown = name.as_deref().unwrap_or("from");
    let data = match format.unwrap_or(Format::Markdown) {
        // Its parser is safe, and most documents are of this kind.
        Format::Markdown => Json::of(
            &formats::plain(content).map_err(|problem| refuse(format!("`{shown}` cannot be parsed: {problem}")))?,
        ),
        format => run_parser(&shared, shown, DocumentJob { content, format }, &step).await?,
    };
    let stem =
        || Json::of(&Path::new(name.as_deref().unwrap_or_default()).file_stem().unwrap_or_default().to_string_lossy());
    Ok(if data.get_or_null("title").is_null() { data.with("title", stem()) } else { data })
}

pub(crate) async fn text_of_html(
    shared: &Shared,
    name: &str,
    html: String,
    step: &StepContext,
) -> Result<Json, StepError> {
    let job = DocumentJob { content: Content::Text(html), format: Format::Html };
    Ok(run_parser(shared, name, job, step).await?.get_or_null("text"))
}
