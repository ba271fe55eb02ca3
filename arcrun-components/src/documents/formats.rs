//! The text and the title of each format.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pdf_extract::{Document, PlainTextOutput};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::isolation::{Job, JobError, JobResult, Note};

/// A document whose parser is not to be trusted with the process.
#[derive(Serialize, Deserialize)]
pub(crate) enum ParseJob {
    Html(String),
    /// In Base64.
    Pdf(String),
}

impl Job for ParseJob {
    const NAME: &str = "parse";

    fn run(self, note: Note) -> JobResult {
        let parsed = match self {
            Self::Html(text) => Ok(super::html::read(&text)),
            Self::Pdf(encoded) => pdf(&BASE64_STANDARD.decode(encoded).unwrap_or_default(), &note),
        };
        parsed.map(|data| data.to_string()).map_err(|error| JobError::permanent(error.to_string()))
    }
}

type Parsed = Result<Value, Box<dyn std::error::Error>>;

/// The title of Markdown or text is its first top-level heading outside code.
pub(super) fn plain(text: String) -> Value {
    let text = text.replace("\r\n", "\n");
    let is_title = |event: &Event<'_>| matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }));
    let mut events = Parser::new_ext(&text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    let title: Option<String> = events.find(is_title).map(|_| {
        let inside = events.take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
        inside
            .filter_map(|event| match event {
                Event::Text(words) | Event::Code(words) => Some(words.into_string()),
                Event::SoftBreak => Some(" ".into()),
                _ => None,
            })
            .collect()
    });
    json!({"text": text, "title": title})
}

fn pdf(bytes: &[u8], note: &Note) -> Parsed {
    let mut document =
        Document::load_mem(bytes).map_err(|error| format!("it is not a PDF, or is damaged ({error})"))?;
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| "the PDF needs a password")?;
    }
    let read = |page: u32| {
        let mut text = String::new();
        let read = pdf_extract::output_doc_page(&document, &mut PlainTextOutput::new(&mut text), page);
        read.map(|()| text.trim().to_owned()).map_err(|error| format!("page {page} of the PDF is damaged ({error})"))
    };
    let pages = document.get_pages().into_keys().map(read).collect::<Result<Vec<_>, _>>()?;
    if pages.is_empty() {
        return Err("the PDF has no page that can be read".into());
    }
    let text = pages.join("\n\n");
    if text.trim().is_empty() {
        note("the PDF holds no text; if it is a scan, run OCR on it first".into());
    }
    let info =
        document.trailer.get_deref(b"Info", &document).and_then(|info| info.as_dict()?.get_deref(b"Title", &document));
    let title = info.and_then(pdf_extract::decode_text_string).ok().filter(|title| !title.trim().is_empty());
    Ok(json!({"text": text.trim(), "title": title, "pages": pages.len()}))
}
