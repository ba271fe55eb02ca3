//! Signs in to a service, and puts its secrets into requests that go to its own host and no other.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{Templates, as_text};
use arcrun_core::{Author, Credential, StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::{Method, StatusCode};

use serde_json::{Map, Value, json};
use url::Url;

use super::auth::{AuthRecipe, Primitive, Secret, Template};
use super::{AUTH_KIND, Services};
use crate::http::{Reply, Request, check_hosts, encode_pairs};
use crate::support::refuse;

/// A call before its service's secrets are put in.
#[derive(Clone)]
pub(super) struct Unsigned {
    pub method: Method,
    /// Below the service's base URL, or a whole URL.
    pub path: String,
    pub has_auth_in_path: bool,
    pub query: Value,
    pub headers: Value,
    pub body: Value,
    /// Those that a recipe's own templates put into it.
    pub credentials: Vec<Credential>,
    pub timeout: Option<Duration>,
}

pub(super) struct SignedIn<'a> {
    services: &'a Services,
    recipe: &'a AuthRecipe,
    step: &'a StepContext,
    secrets: Vec<Credential>,
    /// `secret` and `runtime`, for the recipe's templates.
    values: Value,
    pub base_url: Url,
}

impl Services {
    /// One that was published wins over a built-in one.
    pub(super) async fn auth_recipe(&self, service: &str, step: &StepContext) -> Result<Arc<AuthRecipe>, StepError> {
        match step.build_on(service).await?.filter(|definition| definition.kind == AUTH_KIND) {
            Some(definition) => Ok(AuthRecipe::of(&definition)?.into()),
            None => self.auth_recipes.get(service).cloned().ok_or_else(|| {
                refuse(format!(
                    "there is no auth recipe for `{service}`; add one with `arcrun recipe add FILE`, then retry"
                ))
            }),
        }
    }

    pub(super) async fn sign_in<'a>(
        &'a self,
        recipe: &'a AuthRecipe,
        step: &'a StepContext,
    ) -> Result<SignedIn<'a>, StepError> {
        let mut secrets = Vec::new();
        for secret in &recipe.required_secrets {
            let found = match recipe.author {
                Author::Person => step.sign_in_credential(&secret.key).await?,
                _ => step.credential(&secret.key).await?,
            };
            match found {
                None if !secret.optional => {
                    return Err(refuse(format!("{}{}", step.missing_credential(&secret.key), secret.help())));
                }
                found => secrets.extend(found),
            }
        }
        let revealed: Map<_, _> = secrets.iter().map(|secret| (secret.name().into(), secret.expose().into())).collect();
        let values = json!({"secret": revealed});
        let base_url =
            Templates::parse_url(recipe.base_urls(&self.shared.settings)[1]).and_then(|url| url.render(&values));
        let base_url = url_of(&as_text(&base_url.map_err(refuse)?))?;
        // Under OAuth the secrets themselves do not go there, but the token that they buy does.
        check_hosts(secrets.iter(), &base_url)?;
        let mut signed_in = SignedIn { services: self, recipe, step, secrets, values, base_url };
        signed_in.take_token(None).await.map(|()| signed_in)
    }
}

impl Secret {
    fn help(&self) -> String {
        let said: Vec<_> =
            [&self.label, &self.help, &self.help_url].into_iter().flatten().map(String::as_str).collect();
        if said.is_empty() { String::new() } else { format!(" ({})", said.join("; ")) }
    }
}

impl SignedIn<'_> {
    /// What an API recipe reads as `auth`: the secrets, the access token, and the names of `inject.path`.
    ///
    /// An agent's recipe could put them where the service publishes them, so it gets only those that a person has bound.
    pub async fn auth_values(&self, reader: Author) -> Result<Value, StepError> {
        for secret in self.secrets.iter().filter(|_| reader == Author::Agent) {
            self.step.credential(secret.name()).await?;
        }
        let parts = [
            self.values["secret"].clone(),
            self.values["runtime"].clone(),
            self.recipe.inject.path.render(&self.values)?,
        ];
        Ok(parts.iter().filter_map(Value::as_object).flat_map(Map::clone).collect::<Map<_, _>>().into())
    }

    pub async fn send(mut self, call: Unsigned) -> Result<Reply, StepError> {
        let reply = self.send_once(call.clone()).await?;
        // A token can be revoked before it expires.
        let Some(refused) = self.values["runtime"]["access_token"]
            .as_str()
            .map(String::from)
            .filter(|_| reply.status == StatusCode::UNAUTHORIZED)
        else {
            return Ok(reply);
        };
        self.take_token(Some(&refused)).await?;
        self.send_once(call).await
    }

    async fn take_token(&mut self, refused: Option<&str>) -> Result<(), StepError> {
        if self.recipe.primitive == Primitive::Oauth2 {
            let token = self.services.access_token(self.recipe, &self.secrets, refused, self.step).await?;
            self.step.mask(&format!("{}_access_token", self.recipe.service), &token);
            self.values["runtime"] = json!({"access_token": token});
        }
        Ok(())
    }

    async fn send_once(&self, call: Unsigned) -> Result<Reply, StepError> {
        let (inject, url) = (&self.recipe.inject, self.url_for(&call)?);
        check_hosts(call.credentials.iter(), &url)?;
        let lacks_optional = self.secrets.len() < self.recipe.required_secrets.len();
        let render = |part: &Template| match &part.0 {
            Some(templates) if lacks_optional => {
                templates.as_far_as_given(&self.values).render(&self.values).map_err(refuse)
            }
            _ => part.render(&self.values),
        };
        let mut headers = render(&inject.header)?;
        for value in headers.as_object_mut().into_iter().flat_map(Map::values_mut) {
            if let Some(pair) =
                value.as_str().and_then(|text| text.strip_prefix("Basic ")).filter(|pair| pair.contains(':'))
            {
                let encoded = BASE64_STANDARD.encode(pair);
                self.step.mask(&self.recipe.service, &encoded);
                *value = format!("Basic {encoded}").into();
            }
        }
        let request = call.into_request(url, [headers, render(&inject.query)?, render(&inject.body)?])?;
        self.services.shared.client.send(request, self.step).await
    }

    fn url_for(&self, call: &Unsigned) -> Result<Url, StepError> {
        let [own_base, _] = self.recipe.base_urls(&self.services.shared.settings);
        let path = call
            .path
            .strip_prefix(own_base)
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
            .unwrap_or(&call.path);
        let url = if path.starts_with("http://") || path.starts_with("https://") {
            url_of(path)?
        } else {
            let prefix = self.recipe.inject.path.render(&self.values)?;
            let parts = [prefix.as_str().filter(|_| !call.has_auth_in_path), Some(path)]
                .into_iter()
                .flatten()
                .filter(|part| !part.is_empty());
            let below: String =
                parts.map(|part| if part.starts_with(['/', '?']) { part.into() } else { format!("/{part}") }).collect();
            url_of(&format!("{}{below}", self.base_url.as_str().trim_end_matches('/')))?
        };
        if url.origin() != self.base_url.origin() {
            return Err(refuse(format!(
                "the secrets of `{}` go only to the host of its `base_url`, and this call is for another; correct one of the two",
                self.recipe.service
            )));
        }
        Ok(url)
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
    pub fn carry(&mut self, mut parameters: Map<String, Value>, used: &[&str]) {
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
