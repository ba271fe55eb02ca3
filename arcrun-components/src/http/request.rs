//! A request, built so that a user's text stays text in every part of it.

use std::time::Duration;

use arcrun_core::internal::{Json, Kind};
use arcrun_core::{Credential, FileValue, StepContext, StepError};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use super::body::{self, Body, encode_pairs, pairs};
use crate::addresses::Forbidden;
use crate::file_values::{As, text_of};
use crate::support::refuse;

const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Body>,
    pub receive: Receive,
    /// How long it may take if the node has no `policy.timeout`.
    pub timeout: Duration,
    /// The hosts that it and its redirects are kept to.
    pub only_to: Option<Vec<String>>,
    /// Whether any header may be made of a secret, so that none follows a redirect to another origin.
    pub has_secret_headers: bool,
}

/// Where the body of a reply that is no failure goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receive {
    Bytes,
    /// Into a file unless it is text.
    TextOrFile,
    File,
}

impl From<Option<As>> for Receive {
    fn from(asked: Option<As>) -> Self {
        asked.map_or(Self::TextOrFile, |As::File| Self::File)
    }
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

/// The failure of a request that got no whole reply.
pub(super) fn not_completed(url: &Url, error: &reqwest::Error) -> StepError {
    let outermost: &(dyn std::error::Error + 'static) = error;
    let cause = std::iter::successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost);
    if let Some(forbidden) = cause.downcast_ref::<Forbidden>() {
        return refuse(format!("{}: {forbidden}", host_of(url)));
    }
    let failure = StepError::new(format!(
        "the request to {} failed: {cause}; check the URL and the service, then retry",
        host_of(url)
    ));
    if error.is_connect() { failure } else { failure.outcome_unknown() }
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            receive: Receive::Bytes,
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

    pub fn add_query(&mut self, query: &Json) -> Result<(), StepError> {
        let parts = [self.url.query().map(Into::into), Some(encode_pairs(query)?)];
        let query = parts.into_iter().flatten().filter(|part: &String| !part.is_empty()).collect::<Vec<_>>().join("&");
        if !query.is_empty() {
            self.url.set_query(Some(&query));
        }
        Ok(())
    }

    /// They replace any of the same names.
    pub fn add_headers(&mut self, headers: &Json) -> Result<(), StepError> {
        let mut added = HeaderMap::new();
        for (name, value) in pairs(headers) {
            let header = HeaderName::try_from(&name)
                .map_err(|_| refuse(format!("{name:?} cannot be a header's name; correct it")))?;
            let broken = |_| {
                refuse(format!(
                    "the header `{name}` holds a line break or a control character; remove it, as with `| trim`"
                ))
            };
            added.append(header, HeaderValue::from_bytes(text_of(&name, &value)?.as_bytes()).map_err(broken)?);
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

    /// A file goes as its bytes, a mapping under the `Content-Type` of forms as a form, and all else as its text.
    pub fn set_body(&mut self, value: &Json) -> Result<(), StepError> {
        if let Some(file) = FileValue::of(value) {
            self.headers.entry(header::CONTENT_TYPE).or_insert(body::content_type(&file)?);
            self.body = Some(Body::file(file));
        } else if value.kind() == Kind::Mapping && self.is_form() {
            self.set_form(value)?;
        } else {
            self.body = Some(Body::bytes(value.as_text().into_owned()));
        }
        Ok(())
    }

    pub fn is_form(&self) -> bool {
        self.media_type().is_some_and(|kind| kind.essence_str() == FORM)
    }

    fn media_type(&self) -> Option<mime::Mime> {
        self.headers.get(header::CONTENT_TYPE)?.to_str().ok()?.trim().parse().ok()
    }

    pub fn set_json(&mut self, json: &Json, step: &StepContext) {
        if FileValue::is_within(json) {
            let message = "the JSON body holds a file value, which only names its bytes; to send them, use `body` or `multipart` of `http_request`";
            step.warn("file_not_sent", message);
        }
        self.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        self.body = Some(Body::bytes(json.text().to_vec()));
    }

    pub fn set_form(&mut self, fields: &Json) -> Result<(), StepError> {
        self.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(FORM));
        self.body = Some(Body::bytes(encode_pairs(fields)?));
        Ok(())
    }

    pub fn set_multipart(&mut self, fields: &Json, step: &StepContext) -> Result<(), StepError> {
        // A repeat under the same key must have the same bytes. No field can hold a hash of itself.
        let boundary = hex::encode(
            &Sha256::new().chain_update(step.idempotency_key()).chain_update(fields.text()).finalize()[..20],
        );
        let given = self.media_type().filter(|kind| kind.type_() == mime::MULTIPART);
        let kind = given.as_ref().map_or("multipart/form-data", mime::Mime::essence_str);
        self.headers.insert(header::CONTENT_TYPE, format!("{kind}; boundary={boundary}").try_into()?);
        self.body = Some(Body::multipart(fields, &boundary)?);
        Ok(())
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
            if step.holds_credential(url.as_str()) || self.body.as_ref().is_some_and(|body| body.holds_credential(step))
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
