//! A request, built so that a user's text stays text in every part of it.

use std::borrow::Cow;
use std::time::Duration;

use arcrun_core::internal::{as_text, encode_component};
use arcrun_core::{Credential, StepContext, StepError};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};
use url::Url;

use crate::support::refuse;

type Object = Map<String, Value>;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// How long it may take if the node has no `policy.timeout`.
    pub timeout: Duration,
    /// The hosts that it and its redirects are kept to.
    pub only_to: Option<Vec<String>>,
    /// Whether any header may be made of a secret, so that none follows a redirect to another origin.
    pub has_secret_headers: bool,
}

pub(crate) fn parse_url(text: &str) -> Result<Url, StepError> {
    Url::parse(text)
        .map_err(|problem| refuse(format!("`{text}` is not a URL: {problem}; write it like https://example.com/path")))
}

pub(crate) fn parse_method(text: &str) -> Result<Method, StepError> {
    Method::try_from(&*text.trim().to_uppercase())
        .map_err(|_| refuse(format!("`{text}` is not an HTTP method; write GET, POST or the like")))
}

/// The host and the port that a URL leads to.
pub(crate) fn host_and_port(url: &Url) -> (&str, u16) {
    (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

/// Fails unless each credential may go to this URL.
pub(crate) fn check_hosts<'a>(
    mut credentials: impl Iterator<Item = &'a Credential>,
    url: &Url,
) -> Result<(), StepError> {
    let (host, port) = host_and_port(url);
    credentials.try_for_each(|credential| credential.check_host(host, port))
}

/// Messages name the host alone, since a path or a query may hold a secret.
pub(super) fn host_of(url: &Url) -> String {
    url[url::Position::BeforeHost..url::Position::AfterPort].into()
}

/// As in a query, or in the body of a form.
pub(crate) fn encode_pairs(map: &Object) -> String {
    pairs(map)
        .map(|(key, value)| format!("{}={}", encode_component(key), encode_component(&value)))
        .collect::<Vec<_>>()
        .join("&")
}

/// A pair for each value that is not `null`, and for each item of a list.
fn pairs(map: &Object) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    map.iter().flat_map(|(key, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter(|value| !value.is_null()).map(move |value| (key.as_str(), as_text(value)))
    })
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            timeout: Duration::from_secs(30),
            only_to: None,
            has_secret_headers: false,
        }
    }

    pub fn writes(&self) -> bool {
        !matches!(self.method, Method::GET | Method::HEAD)
    }

    /// The method and the address, less its user and its query, where secrets often are.
    pub(super) fn line(&self) -> String {
        format!("{} {}://{}{}", self.method, self.url.scheme(), host_of(&self.url), self.url.path())
    }

    pub fn add_query(&mut self, query: Option<&Object>) {
        let parts = [self.url.query().map(Into::into), query.map(encode_pairs)];
        let query = parts.into_iter().flatten().filter(|part: &String| !part.is_empty()).collect::<Vec<_>>().join("&");
        if !query.is_empty() {
            self.url.set_query(Some(&query));
        }
    }

    /// They replace any of the same names.
    pub fn add_headers(&mut self, headers: Option<&Object>) -> Result<(), StepError> {
        let mut added = HeaderMap::new();
        for (name, value) in headers.into_iter().flat_map(pairs) {
            let header = HeaderName::try_from(name)
                .map_err(|_| refuse(format!("{name:?} cannot be a header's name; correct it")))?;
            let broken = |_| {
                refuse(format!(
                    "the header `{name}` holds a line break or a control character; remove it, as with `| trim`"
                ))
            };
            added.append(header, HeaderValue::from_bytes(value.as_bytes()).map_err(broken)?);
        }
        self.headers.extend(added);
        Ok(())
    }

    /// A password in the URL is sent as a header, in Base64.
    pub(super) fn mask_password(&self, step: &StepContext) {
        let pair = format!("{}:{}", self.url.username(), self.url.password().unwrap_or_default());
        let pair = percent_encoding::percent_decode_str(&pair).decode_utf8_lossy();
        if pair != ":" && step.holds_credential(&pair) {
            step.mask("in_url", &pair);
        }
    }

    pub fn set_json(&mut self, json: &impl std::fmt::Display) {
        self.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        self.body = Some(json.to_string());
    }

    pub(super) fn redirect(&mut self, status: StatusCode, url: Url, step: &StepContext) -> Result<(), StepError> {
        let becomes_get = match status.as_u16() {
            303 => self.method != Method::HEAD,
            301 | 302 => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        if url.origin() != self.url.origin() {
            if step.holds_credential(url.as_str())
                || self.body.as_deref().is_some_and(|body| step.holds_credential(body))
            {
                return Err(refuse(
                    "a redirect would take a credential to another host; call that URL itself if you trust it",
                ));
            }
            let may_go = |(name, value): &(&HeaderName, &HeaderValue)| {
                !self.has_secret_headers
                    && !matches!(name.as_str(), "authorization" | "proxy-authorization" | "cookie" | "host")
                    && !step.holds_credential(&String::from_utf8_lossy(value.as_bytes()))
            };
            self.headers =
                self.headers.iter().filter(may_go).map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        self.url = url;
        Ok(())
    }
}
