//! Signs in to a service, and puts its secrets into requests that go to its own host and no other.

use std::collections::HashMap;
use std::sync::Arc;

use arcrun_core::internal::{Json, Templates};
use arcrun_core::{Author, Credential, StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::StatusCode;
use serde_json::json;
use url::Url;

use super::auth::{AuthRecipe, Primitive};
use super::oauth::Tokens;
use super::recipe::{AUTH_KIND, Template};
use super::unsigned::{Unsigned, url_of};
use crate::http::{Reply, check_hosts};
use crate::shared::Shared;
use crate::support::{at, refuse};

pub(super) struct Authenticator {
    pub shared: Arc<Shared>,
    /// By service.
    pub built_in: HashMap<String, Arc<AuthRecipe>>,
    tokens: Arc<Tokens>,
}

pub(super) struct SignedIn<'a> {
    shared: &'a Arc<Shared>,
    tokens: &'a Arc<Tokens>,
    recipe: &'a AuthRecipe,
    step: &'a StepContext,
    secrets: Vec<Credential>,
    /// `secret` and `runtime`, for the recipe's templates.
    values: Json,
    pub base_url: Url,
}

impl Authenticator {
    pub fn new(shared: Arc<Shared>, built_in: impl Iterator<Item = AuthRecipe>) -> Self {
        let built_in = built_in.map(|recipe| (recipe.service.clone(), recipe.into())).collect();
        Self { shared, built_in, tokens: Arc::default() }
    }

    /// A published recipe wins over a built-in one.
    pub async fn auth_recipe(&self, service: &str, step: &StepContext) -> Result<Arc<AuthRecipe>, StepError> {
        match step.build_on(service).await?.filter(|definition| definition.kind == AUTH_KIND) {
            Some(definition) => Ok(AuthRecipe::of(&definition)?.into()),
            None => self.built_in.get(service).cloned().ok_or_else(|| {
                refuse(format!(
                    "there is no auth recipe for `{service}`; add one with `arcrun recipe add FILE`, then retry"
                ))
            }),
        }
    }

    pub async fn sign_in<'a>(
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
        let revealed = Json::merged(secrets.iter().map(|secret| (secret.name(), Json::of(secret.expose()))));
        let values = Json::mapping([("secret", revealed)]);
        let base_url =
            Templates::parse_url(recipe.base_urls(&self.shared.settings)[1]).and_then(|url| url.render(&values));
        let base_url = url_of(&base_url.map_err(refuse)?.as_text())?;
        // Under OAuth the secrets themselves do not go there, but the token that is issued for them does.
        check_hosts(secrets.iter(), &base_url)?;
        let mut signed_in =
            SignedIn { shared: &self.shared, tokens: &self.tokens, recipe, step, secrets, values, base_url };
        signed_in.fetch_token(None).await.map(|()| signed_in)
    }
}

impl SignedIn<'_> {
    /// What an API recipe reads as `auth`: the secrets, the access token, and the names of `inject.path`.
    ///
    /// An agent's recipe could put them where the service publishes them, so it gets only those that a person has bound.
    pub async fn auth_values(&self, reader: Author) -> Result<Json, StepError> {
        for secret in self.secrets.iter().filter(|_| reader == Author::Agent) {
            self.step.credential(secret.name()).await?;
        }
        let parts = [
            self.values.get_or_null("secret"),
            self.values.get_or_null("runtime"),
            self.recipe.inject.path.render(&self.values)?,
        ];
        Ok(Json::merged(parts.iter().flat_map(Json::members)))
    }

    pub async fn send(mut self, mut call: Unsigned) -> Result<Reply, StepError> {
        call.timeout = call.timeout.or(self.recipe.timeout);
        let reply = self.send_once(call.clone()).await?;
        // A token can be revoked before it expires.
        let Some(refused) = at(&self.values, "runtime.access_token")
            .as_str()
            .map(String::from)
            .filter(|_| reply.status == StatusCode::UNAUTHORIZED)
        else {
            return Ok(reply);
        };
        self.fetch_token(Some(&refused)).await?;
        self.send_once(call).await
    }

    async fn fetch_token(&mut self, refused: Option<&str>) -> Result<(), StepError> {
        if self.recipe.primitive == Primitive::Oauth2 {
            let token = self.tokens.access_token(self.shared, self.recipe, &self.secrets, refused, self.step).await?;
            self.step.mask(&format!("{}_access_token", self.recipe.service), &token);
            self.values = self.values.with("runtime", Json::of(&json!({"access_token": token})));
        }
        Ok(())
    }

    async fn send_once(&self, call: Unsigned) -> Result<Reply, StepError> {
        let (inject, url) = (&self.recipe.inject, self.url_for(&call)?);
        check_hosts(call.credentials.iter().chain(&self.secrets), &url)?;
        let lacks_optional = self.secrets.len() < self.recipe.required_secrets.len();
        let render = |part: &Template| match &part.0 {
            Some(templates) if lacks_optional => {
                templates.as_far_as_given(&self.values).render(&self.values).map_err(refuse)
            }
            _ => part.render(&self.values),
        };
        let encode_basic = |value: Json| match value.as_text().strip_prefix("Basic ").filter(|pair| pair.contains(':'))
        {
            Some(pair) => {
                let encoded = BASE64_STANDARD.encode(pair);
                self.step.mask(&self.recipe.service, &encoded);
                Json::of(&format!("Basic {encoded}"))
            }
            None => value,
        };
        let headers = Json::mapping(render(&inject.header)?.members().map(|(name, value)| (name, encode_basic(value))));
        let request = call.into_request(url, [headers, render(&inject.query)?, render(&inject.body)?], self.step)?;
        self.shared.client.send(request, self.step).await
    }

    fn url_for(&self, call: &Unsigned) -> Result<Url, StepError> {
        let [own_base, _] = self.recipe.base_urls(&self.shared.settings);
        let [other_bases, redirected] = self.recipe.other_base_urls(&self.shared.settings);
        let below = |base: &str| {
            let rest = call.path.strip_prefix(base.trim_end_matches('/'));
            rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        let path = below(own_base).or_else(|| redirected.iter().find_map(|base| below(base))).unwrap_or(&call.path);
        let url = if path.starts_with("http://") || path.starts_with("https://") {
            url_of(path)?
        } else {
            let prefix = self.recipe.inject.path.render(&self.values)?;
            let prefix = prefix.as_str();
            let parts = [prefix.as_deref().filter(|_| !call.has_auth_in_path), Some(path)]
                .into_iter()
                .flatten()
                .filter(|part| !part.is_empty());
            let below: String =
                parts.map(|part| if part.starts_with(['/', '?']) { part.into() } else { format!("/{part}") }).collect();
            url_of(&format!("{}{below}", self.base_url.as_str().trim_end_matches('/')))?
        };
        let is_of = |base: &String| Url::parse(base).is_ok_and(|base| base.origin() == url.origin());
        if url.origin() != self.base_url.origin() && !other_bases.iter().any(is_of) {
            return Err(refuse(format!(
                "the secrets of `{}` go only to the host of its `base_url`, and this call is for another; correct one of the two",
                self.recipe.service
            )));
        }
        Ok(url)
    }
}
