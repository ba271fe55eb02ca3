//! A call to a service, before the service's secrets are put in.

use std::time::Duration;

use arcrun_core::internal::{Json, Kind};
use arcrun_core::{Credential, FileValue, StepContext, StepError};
use reqwest::Method;
use url::Url;

use crate::http::{Receive, Request};
use crate::support::refuse;

#[derive(Clone)]
pub(super) struct Unsigned {
    pub method: Method,
    /// Below the service's base URL, or a whole URL.
    pub path: String,
    pub has_auth_in_path: bool,
    pub query: Json,
    pub headers: Json,
    pub body: Json,
    /// Whether the body's members are the fields of a multipart form.
    pub is_multipart: bool,
    pub receive: Receive,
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
            is_multipart: false,
            receive: Receive::TextOrFile,
            credentials: Vec::new(),
            timeout: None,
        }
    }

    /// Makes the body of the parameters that do not start with `_`. A GET has them in its query, less those `used` elsewhere.
    ///
    /// So has a call that sends a file: a `body` that is one, or a `multipart` that holds one.
    pub fn set_parameters(&mut self, parameters: &Json, used: &[&str]) {
        let is_file = |value: &Json| FileValue::of(value).is_some();
        let holds_files = |fields: &Json| {
            fields.members().any(|(_, value)| is_file(&value) || value.items().any(|item| is_file(&item)))
        };
        let upload = match [parameters.get_or_null("body"), parameters.get_or_null("multipart")] {
            [body, _] if is_file(&body) => Some(("body", body)),
            [_, fields] if holds_files(&fields) => Some(("multipart", fields)),
            _ => None,
        };
        let sent = parameters.members().filter(|(name, _)| !name.starts_with('_'));
        if upload.is_some() || matches!(self.method, Method::GET | Method::HEAD) {
            let (in_body, body) = upload.unwrap_or_default();
            let unused = sent.filter(|(name, _)| !used.contains(&&**name) && name != in_body);
            self.query = Json::merged(unused.chain(self.query.members()));
            (self.body, self.is_multipart) = (body, in_body == "multipart");
        } else {
            self.body = Some(Json::mapping(sent))
                .filter(|body| body.members().next().is_some() || self.method != Method::DELETE)
                .unwrap_or_default();
        }
    }

    /// Takes `as: file` out of the parameters, as meant for arcrun and not for the service.
    pub fn take_as(&mut self, parameters: Json) -> Json {
        if parameters.get_or_null("as").as_str().as_deref() != Some("file") {
            return parameters;
        }
        self.receive = Receive::File;
        without(&parameters, "as")
    }

    pub fn into_request(
        self,
        url: Url,
        [headers, query, injected]: [Json; 3],
        step: &StepContext,
    ) -> Result<Request, StepError> {
        let mut request = Request::new(self.method, url);
        (request.has_secret_headers, request.receive) = (true, self.receive);
        request.timeout = self.timeout.unwrap_or(request.timeout);
        request.add_query(&self.query)?;
        request.add_query(&query)?;
        request.add_headers(&headers)?;
        request.add_headers(&self.headers)?;
        let is_file = FileValue::of(&self.body).is_some();
        let body = match (self.body.kind(), injected.kind()) {
            (Kind::Null, _) if request.writes() => injected,
            (Kind::Mapping, Kind::Mapping) if !is_file => Json::merged(self.body.members().chain(injected.members())),
            _ => self.body,
        };
        match body.kind() {
            Kind::Null => {}
            Kind::Mapping if self.is_multipart => request.set_multipart(&body, step)?,
            Kind::Mapping if is_file || request.is_form() => request.set_body(&body)?,
            Kind::Text => request.set_body(&body)?,
            _ => request.set_json(&body, step),
        }
        Ok(request)
    }
}

pub(super) fn without(mapping: &Json, key: &str) -> Json {
    Json::mapping(mapping.members().filter(|(name, _)| name != key))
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
