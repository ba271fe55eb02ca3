//! A call to a service, before the service's secrets are put in.

use std::time::Duration;

use arcrun_core::{Credential, StepError};
use reqwest::Method;
use serde_json::{Map, Value};
use url::Url;

use crate::http::{Request, encode_pairs};
use crate::support::refuse;

#[derive(Clone)]
pub(super) struct Unsigned {
    pub method: Method,
    /// Below the service's base URL, or a whole URL.
    pub path: String,
    pub has_auth_in_path: bool,
    pub query: Value,
    pub headers: Value,
    pub body: Value,
    /// The credentials that an API recipe's own templates put into the call.
    pub credentials: Vec<Credential>,
    pub timeout: Option<Duration>,
}

impl Unsigned {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let [query, headers, body] = Default::default();
        Self {
            method,
            path: path.into(),
            has_auth_in_path: false,
            query,
            headers,
            body,
            credentials: Vec::new(),
            timeout: None,
        }
    }

    /// Makes the body of the parameters that do not start with `_`. A GET has them in its query, less those `used` elsewhere.
    pub fn set_parameters(&mut self, mut parameters: Map<String, Value>, used: &[&str]) {
        parameters.retain(|name, _| !name.starts_with('_'));
        if matches!(self.method, Method::GET | Method::HEAD) {
            parameters.retain(|name, _| !used.contains(&name.as_str()));
            parameters.extend(self.query.as_object().cloned().unwrap_or_default());
            self.query = parameters.into();
        } else if !parameters.is_empty() || self.method != Method::DELETE {
            self.body = parameters.into();
        }
    }

    pub fn into_request(mut self, url: Url, [headers, query, body]: [Value; 3]) -> Result<Request, StepError> {
        let mut request = Request::new(self.method, url);
        request.has_secret_headers = true;
        request.timeout = self.timeout.unwrap_or(request.timeout);
        request.add_query(self.query.as_object());
        request.add_query(query.as_object());
        request.add_headers(headers.as_object())?;
        request.add_headers(self.headers.as_object())?;
        if self.body.is_null() && !matches!(request.method, Method::GET | Method::HEAD) {
            self.body = body.clone();
        }
        if let (Value::Object(own), Value::Object(injected)) = (&mut self.body, body) {
            own.extend(injected);
        }
        let is_form = request
            .headers
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
        match self.body {
            Value::Null => {}
            Value::String(text) => request.body = Some(text),
            Value::Object(pairs) if is_form => request.body = Some(encode_pairs(&pairs)),
            json => request.set_json(&json),
        }
        Ok(request)
    }
}

/// The text is not shown in an error, since a recipe's filters can make a secret unrecognisable.
pub(super) fn url_of(text: &str) -> Result<Url, StepError> {
    let mut url = Url::parse(text).map_err(|problem| {
        refuse(format!("the recipe gives no URL: {problem}; start it with https://, or name its `auth_service`"))
    })?;
    // Tokens and model names hold these two, which are plain characters in a path and which services do not decode.
    url.set_path(&url.path().replace("%3A", ":").replace("%40", "@"));
    Ok(url)
}
