//! Fetches access tokens, and keeps each in memory until shortly before it expires.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcrun_core::internal::{Json, encode_component};
use arcrun_core::{Credential, StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Method;
use serde_json::json;
use url::Url;

use super::auth::{AuthRecipe, ClientAuth, Grant};
use super::unsigned::url_of;
use crate::http::{Request, check_hosts, reason};
use crate::shared::Shared;
use crate::support::{engine_failure, refuse};

const MARGIN: Duration = Duration::from_secs(60);

/// Steps that need the same token share one request.
#[derive(Default)]
pub(super) struct Tokens(parking_lot::Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Slot>>>>);

/// The request that fetches a token, and apart from it the refresh token.
type Key = (String, Option<String>);

#[derive(Default)]
struct Slot {
    /// With the time until which it may be used.
    access_token: Option<(String, Instant)>,
    /// A new refresh token that could not be stored.
    unstored: Option<String>,
}

impl Tokens {
    pub async fn access_token(
        &self,
        shared: &Shared,
        recipe: &AuthRecipe,
        secrets: &[Credential],
        refused: Option<&str>,
        step: &StepContext,
    ) -> Result<String, StepError> {
        let exchange =
            Exchange { url: url_of(recipe.token_url(&shared.settings).unwrap_or_default())?, recipe, secrets };
        check_hosts(secrets.iter(), &exchange.url)?;
        let credential = exchange.secret("refresh_token").filter(|_| recipe.grant() == Grant::RefreshToken);
        let key =
            (format!("{} {}", exchange.url, exchange.form()), credential.map(|credential| credential.expose().into()));
        let shared_slot = self.0.lock().entry(key.clone()).or_default().clone();
        let mut slot = shared_slot.lock().await;
        if let Some((token, _)) =
            slot.access_token.as_ref().filter(|(token, until)| Instant::now() < *until && Some(&**token) != refused)
        {
            return Ok(token.clone());
        }
        // Read again, since another step or process may have been given a new one.
        let refresh_token = match (&slot.unstored, credential) {
            (None, Some(credential)) => Some(step.latest_value(credential).await.map_err(engine_failure)?),
            (unstored, _) => unstored.clone(),
        };
        let data = step.holding_up_others(exchange.send(shared, refresh_token.as_deref(), step)).await?;

        let rotated = data.get_or_null("refresh_token").as_str().map(String::from);
        if let Some((credential, new)) =
            credential.zip(rotated.filter(|new| !new.is_empty() && Some(new) != refresh_token.as_ref()))
        {
            step.mask(credential.name(), &new);
            // Before it is stored, so that no step finds the new token without its slot.
            self.add_alias(&key, &new, &shared_slot);
            slot.unstored = step.rotate(credential, &new).await.err().map(|error| {
                let message = format!("`{}` has replaced `{}`, and the new one", recipe.service, credential.name());
                step.warn(
                    "token_not_stored",
                    &format!("{message} lasts only as long as this process: {}", engine_failure(error)),
                );
                new
            });
        }
        let token = data.get_or_null("access_token").as_str().map(String::from).ok_or_else(|| {
            refuse(format!("`{}` gave no `access_token`; check `token_exchange.endpoint`", recipe.service))
        })?;
        let lifetime = Duration::from_secs(data.get_or_null("expires_in").as_text().parse::<u32>().unwrap_or(0).into());
        slot.access_token = Some((token.clone(), Instant::now() + lifetime.saturating_sub(MARGIN)));
        Ok(token)
    }

    /// Lets a new refresh token lead to a slot. The one of `key` still does, for steps that have read it already.
    fn add_alias(&self, key: &Key, refresh_token: &str, slot: &Arc<tokio::sync::Mutex<Slot>>) {
        let mut slots = self.0.lock();
        slots.retain(|other, its_slot| other == key || !Arc::ptr_eq(its_slot, slot));
        slots.insert((key.0.clone(), Some(refresh_token.into())), slot.clone());
    }
}

struct Exchange<'a> {
    url: Url,
    recipe: &'a AuthRecipe,
    secrets: &'a [Credential],
}

impl Exchange<'_> {
    fn secret(&self, ending: &str) -> Option<&Credential> {
        self.secrets.iter().find(|secret| secret.name().ends_with(ending))
    }

    /// Without the refresh token.
    fn form(&self) -> Json {
        let [id, secret] = ["client_id", "client_secret"].map(|ending| self.secret(ending).map(Credential::expose));
        let scopes = self
            .recipe
            .token_exchange
            .as_ref()
            .map(|exchange| exchange.scopes.join(" "))
            .filter(|scopes| !scopes.is_empty());
        Json::of(
            &json!({"grant_type": self.recipe.grant(), "refresh_token": null, "client_id": id, "client_secret": secret, "scope": scopes}),
        )
    }

    /// Its reply is never a step's data, since it holds tokens that no mask knows of.
    async fn send(&self, shared: &Shared, refresh_token: Option<&str>, step: &StepContext) -> Result<Json, StepError> {
        let (mut form, mut authorization) = (self.form().with("refresh_token", Json::of(&refresh_token)), None);
        if self.recipe.token_exchange.as_ref().is_some_and(|exchange| exchange.client_auth == ClientAuth::Basic) {
            let [id, secret] = ["client_id", "client_secret"]
                .map(|ending| encode_component(self.secret(ending).map_or("", Credential::expose)));
            let encoded = BASE64_STANDARD.encode(format!("{id}:{secret}"));
            step.mask(&self.recipe.service, &encoded);
            authorization = Some(format!("Basic {encoded}"));
            form = form.with("client_id", Json::default()).with("client_secret", Json::default());
        }
        let mut request = Request::new(Method::POST, self.url.clone());
        request.add_headers(&Json::of(&json!({"accept": "application/json", "authorization": authorization})))?;
        request.set_form(&form)?;
        let reply = shared.client.send(request, step).await?;
        let data = Json::parse(&reply.text(step)).unwrap_or_default();
        if reply.status.as_u16() < 400 && (data.get("access_token").is_some() || reason(&data).is_none()) {
            return Ok(data);
        }
        let (status, said) =
            (reply.status.as_u16(), reason(&data).map(|reason| format!(": {reason}")).unwrap_or_default());
        let fix = if refresh_token.is_some() {
            "if its refresh token has expired, set a new one"
        } else {
            "check the client's id and secret"
        };
        let message = format!("signing in to `{}` failed: HTTP {status}{said}; {fix}", self.recipe.service);
        // The step's own request has not been sent, so its outcome is known.
        Err(reply.with_retry_rule(StepError::new(message).with_detail(&reply.request_line)))
    }
}
