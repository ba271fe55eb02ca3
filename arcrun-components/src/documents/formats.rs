//! The formats of documents, and the job that reads one.

use std::io::Cursor;

use office_oxide::{Document, DocumentFormat};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{html, markdown, pdf};
use crate::formats::{Content, check_archive, grid};
use crate::isolation::{Job, JobError, JobResult, Remarks};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    /// Plain text too.
    #[serde(alias = "text")]
    Markdown,
    Html,
    Pdf,
    Docx,
    Csv,
}

impl Format {
    pub fn of_media_type(media_type: &str) -> Option<Self> {
        Some(match media_type.parse::<mime::Mime>().ok()?.essence_str() {
            "text/html" | "application/xhtml+xml" => Self::Html,
            "application/pdf" => Self::Pdf,
            "application/vnd.openxmlformats-officedocument.wordprocessingml.document" => Self::Docx,
            "text/csv" | "text/tab-separated-values" => Self::Csv,
            "text/plain" | "text/markdown" => Self::Markdown,
            _ => return None,
        })
    }

    pub fn of_name(name: &str) -> Option<Self> {
        Self::of_media_type(mime_guess::from_path(name).first_raw()?)
    }

    /// Servers often send these as bare bytes, under a name that says nothing.
    pub fn of_content(content: &Content) -> Option<Self> {
        match content {
            _ if content.starts_with(b"%PDF-") => Some(Self::Pdf),
            _ if content.starts_with(b"PK\x03\x04") => Some(Self::Docx),
            Content::Text(text) if text.trim_start().starts_with('<') && text.trim_end().ends_with('>') => {
                Some(Self::Html)
            }
            _ => None,
        }
    }
}

/// A document whose parser is not to be trusted with the process. It gives `{text, title}`, and `pages` for a PDF.
#[derive(Serialize, Deserialize)]
pub(crate) struct DocumentJob {
    pub(super) content: Content,
    pub(super) format: Format,
}

impl Job for DocumentJob {
    const NAME: &str = "document";

    fn run(self, remark: Remarks) -> JobResult {
        self.read(&remark).map(|data| data.to_string()).map_err(JobError::permanent)
    }
}

impl DocumentJob {
    fn read(self, remark: &Remarks) -> Result<Value, String> {
        match self.format {
            Format::Markdown => plain(self.content),
            Format::Html => html::read(self.content),
            Format::Pdf => pdf::read(self.content.into_bytes()?, remark),
            Format::Docx => docx(self.content.into_bytes()?),
            Format::Csv => Ok(json!({"text": markdown::table(&grid(&self.content.into_text()?)?)?})),
        }
    }
}

pub(super) fn plain(content: Content) -> Result<Value, String> {
    let text =
        content.into_text().map_err(|problem| format!("{problem}; the other formats are CSV, DOCX, HTML or PDF"))?;
    Ok(markdown::read(&text))
}

fn docx(bytes: Vec<u8>) -> Result<Value, String> {
    check_archive(&bytes, "DOCX")?;
    let damaged = |cause: &dyn std::fmt::Display| {
        format!("it is no DOCX file, or is damaged; read a sheet with `parse_data`, or save it anew as DOCX ({cause})")
    };
    let document = Document::from_reader(Cursor::new(bytes), DocumentFormat::Docx).map_err(|error| damaged(&error))?;
    match document.damage().into_iter().find(|damage| damage.is_loss()) {
        Some(loss) => Err(damaged(&loss.detail)),
        // Its own Markdown drops the span of a merged cell, which moves the cells after it.
        None => html::read(Content::Text(document.to_html())),
    }
}
