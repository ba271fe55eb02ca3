//! Fetches access tokens, and keeps each in memory until shortly before it expires.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcrun_core::internal::{Json, encode_component};
use arcrun_core::{Credential, StepContext, StepError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Method;
use serde_json::json;
use tokio::sync::OwnedMutexGuard;
use url::Url;

use super::auth::{AuthRecipe, ClientAuth, Grant};
use super::unsigned::url_of;
use crate::http::{Request, check_hosts, reason};
use crate::shared::Shared;
use crate::support::{engine_failure, refuse};

const MARGIN: Duration = Duration::from_secs(60);
/// It may outlive the step and its time-out, and holds up every step that needs the token.
const LONGEST_RENEWAL: Duration = Duration::from_secs(60);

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
        self: &Arc<Self>,
        shared: &Arc<Shared>,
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
        let slot = shared_slot.lock_owned().await;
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
        let request = exchange.request(refresh_token.as_deref(), step)?;
        let (tokens, shared, service, credential) =
            (self.clone(), shared.clone(), recipe.service.clone(), credential.cloned());
        let renewal = Renewal { tokens, shared, step: step.clone(), service, key, credential, refresh_token };
        // In a task of its own: the service may have replaced the refresh token by the time that the step is stopped.
        let renewed = tokio::spawn(tokio::time::timeout(LONGEST_RENEWAL, renewal.run(request, slot)));
        let late = |_| StepError::new(format!("signing in to `{}` got no answer in time; retry", recipe.service));
        step.holding_up_others(renewed).await?.map_err(late)?
    }

    /// Lets a new refresh token lead to a slot. The one of `key` still does, for steps that have read it already.
    fn add_alias(&self, key: &Key, refresh_token: &str, slot: &Arc<tokio::sync::Mutex<Slot>>) {
        let mut slots = self.0.lock();
        slots.retain(|other, its_slot| other == key || !Arc::ptr_eq(its_slot, slot));
        slots.insert((key.0.clone(), Some(refresh_token.into())), slot.clone());
    }
}

/// One request for an access token, and the keeping of what it gives.
struct Renewal {
    tokens: Arc<Tokens>,
    shared: Arc<Shared>,
    step: StepContext,
    service: String,
    key: Key,
    /// The one that holds the refresh token.
    credential: Option<Credential>,
    refresh_token: Option<String>,
}

impl Renewal {
    async fn run(self, request: Request, mut slot: OwnedMutexGuard<Slot>) -> Result<String, StepError> {
        let (data, Self { step, service, .. }) = (self.send(request).await?, &self);
        let rotated = data.get_or_null("refresh_token").as_str().map(String::from);
        let rotated = rotated.filter(|new| !new.is_empty() && Some(new) != self.refresh_token.as_ref());
        if let Some((credential, new)) = self.credential.as_ref().zip(rotated) {
            step.mask(credential.name(), &new);
            // Before it is stored, so that no step finds the new token without its slot.
            self.tokens.add_alias(&self.key, &new, OwnedMutexGuard::mutex(&slot));
            slot.unstored = step.rotate(credential, &new).await.err().map(|error| {
                let message = format!("`{service}` has replaced `{}`, and the new one", credential.name());
                step.warn(
                    "token_not_stored",
                    &format!("{message} lasts only as long as this process: {}", engine_failure(error)),
                );
                new
            });
        }
        let token = data.get_or_null("access_token").as_str().map(String::from);
        let token = token
            .ok_or_else(|| refuse(format!("`{service}` gave no `access_token`; check `token_exchange.endpoint`")))?;
        let lifetime = Duration::from_secs(data.get_or_null("expires_in").as_text().parse::<u32>().unwrap_or(0).into());
        slot.access_token = Some((token.clone(), Instant::now() + lifetime.saturating_sub(MARGIN)));
        Ok(token)
    }

    /// Its reply is never a step's data, since it holds tokens that no mask knows of.
    async fn send(&self, request: Request) -> Result<Json, StepError> {
        let reply = self.shared.client.send(request, &self.step).await?;
        let data = Json::parse(&reply.text(&self.step)).unwrap_or_default();
        if reply.status.as_u16() < 400 && (data.get("access_token").is_some() || reason(&data).is_none()) {
            return Ok(data);
        }
        let (status, said) =
            (reply.status.as_u16(), reason(&data).map(|reason| format!(": {reason}")).unwrap_or_default());
        let fix = if self.refresh_token.is_some() {
            "if its refresh token has expired, set a new one"
        } else {
            "check the client's id and secret"
        };
        let message = format!("signing in to `{}` failed: HTTP {status}{said}; {fix}", self.service);
        // The step's own request has not been sent, so its outcome is known.
        Err(reply.with_retry_rule(StepError::new(message).with_detail(&reply.request_line)))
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

    fn request(&self, refresh_token: Option<&str>, step: &StepContext) -> Result<Request, StepError> {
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
        Ok(request)
    }
}
