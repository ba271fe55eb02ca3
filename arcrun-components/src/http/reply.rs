//! A reply, and what it says about a failure and about trying again.

use std::time::Duration;

use arcrun_core::internal::{Json, Kind};
use arcrun_core::{FileValue, StepContext, StepError};
use encoding_rs::{Decoder, Encoding, UTF_8};
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap};
use url::Url;

use super::headers;
use super::request::Request;
use crate::encodings::{self, LOSSY_TEXT};
use crate::support::at;

/// A longer reply is not searched for a message.
const LONGEST_ERROR_BODY: usize = 1 << 20;

pub(crate) struct Reply {
    /// The method and the address that it answers.
    pub request_line: String,
    /// Where it came from, after any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty if it went into `file`.
    pub body: Vec<u8>,
    pub file: Option<FileValue>,
    /// It is no refusal: an earlier request under the same idempotency key has not ended.
    pub is_in_progress: bool,
    answers_a_write: bool,
}

impl Reply {
    pub(super) fn new(request: &Request, status: StatusCode, headers: HeaderMap) -> Self {
        let (request_line, url, answers_a_write) = (request.line(), request.url.clone(), request.writes());
        Self {
            request_line,
            url,
            status,
            headers,
            body: Vec::new(),
            file: None,
            is_in_progress: false,
            answers_a_write,
        }
    }

    pub fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn media_type(&self) -> Option<mime::Mime> {
        self.header(header::CONTENT_TYPE)?.parse().ok()
    }

    /// `headers`, `links` and `cookies`.
    pub fn header_values(&self) -> [(&'static str, Json); 3] {
        [
            ("headers", headers::all(&self.headers)),
            ("links", headers::links(&self.headers, &self.url)),
            ("cookies", headers::cookies(&self.headers)),
        ]
    }

    /// The charset that it names. Some servers add one to every type, which for these would pass any bytes as text.
    pub fn charset(&self) -> Option<&'static Encoding> {
        let kind = self.media_type()?;
        let is_binary = matches!(kind.type_().as_str(), "image" | "audio" | "video" | "font")
            && kind.suffix().is_none()
            || matches!(kind.subtype().as_str(), "pdf" | "zip" | "gzip" | "octet-stream")
            || kind.subtype().as_str().starts_with("vnd.openxmlformats");
        encodings::of_media_type(&kind).filter(|_| !is_binary)
    }

    /// A decoder that takes the body if it is text. `None` for `text/*`, which always counts as that.
    pub(super) fn text_check(&self) -> Option<Decoder> {
        let encoding = self.charset().unwrap_or(UTF_8);
        match self.media_type() {
            Some(kind) if kind.type_() == mime::TEXT => None,
            // Other bytes may begin like a byte order mark by chance.
            _ if self.is_of(mime::JSON) || self.is_of(mime::XML) || encoding != UTF_8 => Some(encoding.new_decoder()),
            _ => Some(encoding.new_decoder_without_bom_handling()),
        }
    }

    fn is_of(&self, syntax: mime::Name<'_>) -> bool {
        self.media_type().is_some_and(|kind| kind.subtype() == syntax || kind.suffix() == Some(syntax))
    }

    /// The body as text, with a warning if a byte had to be replaced.
    pub fn text(&self, step: &StepContext) -> String {
        let (text, encoding, is_lossy) = self.charset().unwrap_or(UTF_8).decode(&self.body);
        if is_lossy {
            let fix = "take it with `as: file`, and name its `encoding` to what reads it";
            step.warn(LOSSY_TEXT, &format!("the reply is not {}, so some of it was replaced; {fix}", encoding.name()));
        }
        text.into()
    }

    /// The JSON in the reply's `text`. If the reply only claims to have some, that warns, or fails if it `is_needed`.
    pub fn json(&self, text: &str, is_needed: bool, step: &StepContext) -> Result<Option<Json>, StepError> {
        let problem = match Json::parse(text) {
            Ok(json) => return Ok(Some(json)),
            Err(_) if !self.is_of(mime::JSON) => return Ok(None),
            Err(_) if self.file.is_some() => "it is not text in its charset".into(),
            Err(_) if text.trim().is_empty() => return Ok(None),
            Err(problem) => problem,
        };
        let message = format!("the reply claims to be JSON, and is not: {problem}");
        step.warn("invalid_json", &message);
        if !is_needed || self.status.as_u16() >= 400 {
            return Ok(None);
        }
        let message =
            format!("{message}; to go on without it, read it only with a `default`, or parse its text in `code`");
        // A write that was accepted must not be sent again.
        Err(if self.answers_a_write {
            self.unusable(message)
        } else {
            StepError::new(message).with_detail(&self.request_line)
        })
    }

    /// The failure that the status stands for, if it stands for one.
    pub fn failure(&self) -> Option<StepError> {
        self.failure_saying(format!("HTTP {}", self.status.as_u16()))
    }

    pub fn failure_saying(&self, message: String) -> Option<StepError> {
        let status = self.status.as_u16();
        let error = (status >= 400).then(|| self.with_retry_rule(self.error(message)))?;
        Some(if status >= 500 || self.is_in_progress { error.outcome_unknown() } else { error })
    }

    /// Makes a failure permanent, unless the status says that it may pass.
    pub fn with_retry_rule(&self, error: StepError) -> StepError {
        let may_pass = self.is_in_progress || matches!(self.status.as_u16(), 408 | 429 | 500..);
        if may_pass { error.retry_after(self.retry_after().unwrap_or_default()) } else { error.permanent() }
    }

    /// A failure whose detail is the request, and the service's own message.
    pub fn error(&self, message: impl Into<String>) -> StepError {
        let body = if self.body.len() > LONGEST_ERROR_BODY { &[] } else { &self.body[..] };
        let text = self.charset().unwrap_or(UTF_8).decode(body).0;
        let said = Json::parse(&text).ok().as_ref().and_then(reason).unwrap_or(text.into());
        let separator = if said.trim().is_empty() { "" } else { ": " };
        StepError::new(message).with_detail(format!("{}{separator}{}", self.request_line, said.trim()))
    }

    /// The failure for a reply that is no refusal, but cannot be used. The service may have done its part.
    pub fn unusable(&self, message: String) -> StepError {
        StepError::new(message).permanent().outcome_unknown().with_detail(&self.request_line)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(header::RETRY_AFTER)?;
        let until_date =
            || jiff::Timestamp::now().duration_until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()).try_into().ok();
        text.parse().map(Duration::from_secs).ok().or_else(until_date)
    }
}

/// A reply's `error`, unless that only says that there is none.
pub(crate) fn reported_error(data: &Json) -> Option<Json> {
    data.get("error")
        .filter(|error| !matches!(&**error.text(), b"null" | b"false" | b"0" | b"0.0" | b"\"\"" | b"[]" | b"{}"))
}

/// The message in a JSON reply that tells of a failure.
pub(crate) fn reason(data: &Json) -> Option<String> {
    let places = ["error.message", "error", "description", "message", "errors.0.message"];
    let reason = places
        .into_iter()
        .map(|place| at(data, place))
        .find(|found| matches!(found.kind(), Kind::Text | Kind::Mapping))?;
    Some(match data.get_or_null("error_description").as_str() {
        Some(more) => format!("{}: {more}", reason.as_text()),
        None => reason.as_text().into(),
    })
}
