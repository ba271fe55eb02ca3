//! A reply, and what it says about a failure and about trying again.

use std::time::Duration;

use arcrun_core::StepError;
use arcrun_core::internal::{as_text, parse_json};
use encoding_rs::{Encoding, UTF_8};
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap};
use serde_json::Value;
use url::Url;

/// A longer reply is not searched for a message.
const LONGEST_ERROR_BODY: usize = 1 << 20;

pub(crate) struct Reply {
    /// The method and the address that it answers.
    pub request_line: String,
    /// Where it came from, after any redirects.
    #[cfg_attr(not(feature = "documents"), expect(dead_code, reason = "only documents are named by it"))]
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// It is no refusal: an earlier request under the same idempotency key has not ended.
    pub is_in_progress: bool,
}

impl Reply {
    pub fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn media_type(&self) -> Option<mime::Mime> {
        self.header(header::CONTENT_TYPE)?.parse().ok()
    }

    pub fn text(&self) -> String {
        decode(&self.body, self.media_type())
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
        let text = if self.body.len() > LONGEST_ERROR_BODY { String::new() } else { self.text() };
        let said = parse_json(&text).ok().as_ref().and_then(reason).unwrap_or(text);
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

/// The message in a JSON reply that tells of a failure.
pub(crate) fn reason(data: &Value) -> Option<String> {
    let places = ["/error/message", "/error", "/description", "/message", "/errors/0/message"];
    let reason = places
        .into_iter()
        .filter_map(|place| data.pointer(place))
        .find(|found| found.is_string() || found.is_object())?;
    Some(
        data["error_description"]
            .as_str()
            .into_iter()
            .fold(as_text(reason).into(), |reason, more| format!("{reason}: {more}")),
    )
}

/// Text in the charset of its media type, or else in UTF-8.
pub(crate) fn decode(bytes: &[u8], media_type: Option<mime::Mime>) -> String {
    let encoding = media_type.and_then(|kind| Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes()));
    encoding.unwrap_or(UTF_8).decode(bytes).0.into()
}
