//! A request as its handler sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{HEAVY_BYTES, IfGiven, Json, Kind, in_place};
use arcrun_core::{Engine, Error, ErrorKind, Page, Result};
use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Map;

use crate::app::App;
use crate::limits::MemoryPermit;

pub(crate) const SEE_ROUTES: &str = "GET /openapi.json describes each route";

const DEFAULT_ROWS: u64 = 100;
pub(crate) const MOST_ROWS: u64 = 1_000;
/// What the options in a body may take as a tree, beside their text.
const MOST_PARSED_BYTES: usize = 1 << 20;
const DEFAULT_WAIT_MS: u64 = 25_000;
pub(crate) const LONGEST_WAIT_MS: u64 = 300_000;

/// All of a request but its body.
pub(crate) struct Head {
    pub parts: Parts,
    pub query: Vec<(String, String)>,
    path: HashMap<String, String>,
}

pub(crate) struct Call {
    pub app: Arc<App>,
    /// In the caller's namespace, with the caller's trust.
    pub engine: Engine,
    /// The one execution that a callback's token is good for.
    pub execution_id: Option<String>,
    /// Whether it came with a workflow's token, and so must have the signature that the workflow asks for.
    pub is_by_token: bool,
    pub head: Head,
    pub body: Bytes,
    /// For a route that streams, the body that has not been read.
    pub unread: Mutex<Body>,
    pub permit: MemoryPermit,
}

pub(crate) fn invalid(message: impl Into<String>, next: &str) -> Error {
    Error::new(ErrorKind::Invalid, message, next).or(SEE_ROUTES)
}

impl Head {
    pub async fn read(mut parts: Parts) -> Result<Self> {
        let path = RawPathParams::from_request_parts(&mut parts, &()).await;
        let path = path.map_err(|_| invalid("the path is not UTF-8", "percent-encode names as UTF-8"))?;
        let path = path.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { query: form(parts.uri.query().unwrap_or_default()), path, parts })
    }

    pub fn path(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Refuses a parameter that is not `known`, or that is given twice and is no label.
    pub fn check_query(&self, known: &[&str]) -> Result<()> {
        for (position, (name, _)) in self.query.iter().enumerate() {
            if !known.contains(&name.as_str()) {
                return Err(invalid(
                    format!("this route has no parameter `{name}`"),
                    &if known.is_empty() { "send no query".into() } else { format!("use only {}", known.join(", ")) },
                ));
            }
            if name != "label" && self.query[..position].iter().any(|(earlier, _)| earlier == name) {
                return Err(invalid(
                    format!("`{name}` is given twice"),
                    "give it once, and send a request for each value",
                ));
            }
        }
        Ok(())
    }

    /// For keys of the body without which the request would do more than its caller meant.
    pub fn refuse_in_query(&self, keys: &[&str]) -> Result<()> {
        match keys.iter().find(|key| self.query(key).is_some()) {
            Some(key) => Err(invalid(format!("`{key}` is no parameter of the query"), "send it in the JSON body")),
            None => Ok(()),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.parts.headers.get(name)?.as_bytes()).ok()
    }

    pub fn number(&self, name: &str, range: std::ops::RangeInclusive<u64>) -> Result<Option<u64>> {
        let read = |text: &str| {
            let next = format!("give a whole number from {} to {}", range.start(), range.end());
            text.parse()
                .ok()
                .filter(|number| range.contains(number))
                .ok_or_else(|| invalid(format!("`{name}` cannot be `{text}`"), &next))
        };
        self.query(name).map(read).transpose()
    }

    pub fn page(&self) -> Result<Page> {
        let page = Page::new().limit(self.number("limit", 1..=MOST_ROWS)?.unwrap_or(DEFAULT_ROWS) as usize);
        Ok(page.if_given(self.query("cursor").filter(|cursor| !cursor.is_empty()), Page::cursor))
    }

    /// How long the caller waits for a result; `None` with `?async=1`.
    pub fn wait_timeout(&self) -> Result<Option<Duration>> {
        let wait = Duration::from_millis(self.number("wait_ms", 0..=LONGEST_WAIT_MS)?.unwrap_or(DEFAULT_WAIT_MS));
        Ok((!self.flag("async")?).then_some(wait))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.query(name) {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(other) => Err(invalid(format!("`{name}` cannot be `{other}`"), &format!("write ?{name}=1"))),
        }
    }
}

impl Call {
    pub fn has_type(&self, part: &str) -> bool {
        self.head.header(CONTENT_TYPE.as_str()).is_some_and(|given| given.to_lowercase().contains(part))
    }

    pub fn text(&self) -> Result<&str> {
        let text = std::str::from_utf8(&self.body)
            .map_err(|_| invalid("the body is not UTF-8 text", "send JSON as UTF-8, uncompressed"))?;
        Ok(text.trim_start_matches('\u{feff}'))
    }

    /// No body counts as `{}`.
    pub fn json(&self) -> Result<Json> {
        match self.text()? {
            text if text.trim().is_empty() => Ok(Json::of(&Map::new())),
            text => in_place(text.len() >= HEAVY_BYTES, || Json::parse(text)).map_err(|problem| {
                invalid(
                    format!("the body is not usable JSON: {problem}"),
                    "correct it; only a webhook takes a body that is not JSON, under its own `Content-Type`",
                )
            }),
        }
    }

    pub fn body_as<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(self.body_with("")?.0)
    }

    /// The body, and apart from it the value of a key that may be large. In the `T`, that key is `null`.
    pub fn body_with<T: DeserializeOwned>(&self, large_key: &str) -> Result<(T, Option<Json>)> {
        let body = Some(self.json()?)
            .filter(|body| body.kind() == Kind::Mapping)
            .ok_or_else(|| invalid("the body is not a JSON object", "send an object"))?;
        let large = body.get(large_key);
        let rest = if large.is_some() { body.with(large_key, Json::default()) } else { body };
        if rest.parsed_size() > MOST_PARSED_BYTES + 2 * rest.text().len() {
            return Err(invalid("the body has far more values than this route takes", "correct the body"));
        }
        let read = serde_path_to_error::deserialize(rest.to_value());
        Ok((
            read.map_err(|problem| {
                invalid(format!("the body does not fit this route: {problem}"), "correct the body")
            })?,
            large,
        ))
    }
}

fn form(text: &str) -> Vec<(String, String)> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

/// Refuses a form in another encoding, whose letters would be replaced.
pub(crate) fn strict_form(text: &str) -> Result<Vec<(String, String)>> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(|_| form(text)).map_err(|_| invalid("the form or the query is not UTF-8", "percent-encode it as UTF-8"))
}
