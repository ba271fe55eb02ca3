//! Fetches access tokens with a refresh token, and keeps each in memory until shortly before it expires.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcrun_core::{Credential, StepContext, StepError};
use reqwest::Method;
use serde_json::{Map, json};

use super::auth::AuthRecipe;
use super::outcome;
use super::unsigned::url_of;
use crate::http::{Request, check_hosts, encode_pairs};
use crate::shared::Shared;
use crate::support::refuse;

const MARGIN: Duration = Duration::from_secs(60);

/// Cached by the request that fetches each. Steps that need the same token share one request.
#[derive(Default)]
pub(super) struct Tokens(parking_lot::Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Token>>>>>);

struct Token {
    value: String,
    issued_at: Instant,
    lifetime: Duration,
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
        let url = url_of(recipe.token_url(&shared.settings).unwrap_or_default())?;
        check_hosts(secrets.iter(), &url)?;
        let mut form = Map::from_iter([("grant_type".into(), "refresh_token".into())]);
        for field in ["refresh_token", "client_id", "client_secret"] {
            form.extend(
                secrets
                    .iter()
                    .find(|secret| secret.name().ends_with(field))
                    .map(|secret| (field.into(), secret.expose().into())),
            );
        }
        let scopes = recipe.token_exchange.as_ref().map(|exchange| exchange.scopes.join(" "));
        form.extend(scopes.filter(|scopes| !scopes.is_empty()).map(|scopes| ("scope".into(), scopes.into())));
        let body = encode_pairs(&form);

        let slot = self.0.lock().entry(format!("{url} {body}")).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(token) = slot
            .as_ref()
            .filter(|token| token.issued_at.elapsed() + MARGIN < token.lifetime && Some(&*token.value) != refused)
        {
            return Ok(token.value.clone());
        }
        let mut request = Request { body: Some(body), ..Request::new(Method::POST, url) };
        request.add_headers(
            json!({"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}).as_object(),
        )?;
        let reply = step.holding_up_others(shared.client.send(request, step)).await?;
        // The reply is not kept as the step's data, since it may hold tokens that no mask knows of.
        let (_, data) = step.holding_up_others(outcome::of(&reply, step)).await.map_err(|error| {
            let message = format!(
                "signing in to `{}` failed: {error}; if its refresh token has expired, set a new one",
                recipe.service
            );
            // The step's own request has not been sent, so its outcome is known.
            reply.with_retry_rule(StepError::new(message).with_detail(&reply.request_line))
        })?;
        let value = data["access_token"].as_str().ok_or_else(|| {
            refuse(format!("`{}` gave no `access_token`; check `token_exchange.endpoint`", recipe.service))
        })?;
        let lifetime = Duration::from_secs(data["expires_in"].as_u64().unwrap_or(0));
        Ok(slot.insert(Token { value: value.into(), issued_at: Instant::now(), lifetime }).value.clone())
    }
}
