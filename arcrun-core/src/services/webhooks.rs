//! Admits the deliveries of webhooks, by a token that stands in for a key, and by the sender's signature.

use std::collections::BTreeMap;

use serde_json::Value;

use super::signatures;
use crate::base::json::Json;
use crate::base::{digest, time};
use crate::catalog::{StoredWorkflow, Workflow};
use crate::model::{Error, ErrorKind, Result, Scheme, Signature};
use crate::runtime::{Run, Runtime};
use crate::store::block_kinds::WEBHOOK;

/// The namespace of the workflow `name`, if `token` is its webhook's.
pub(crate) async fn authenticate(runtime: &Runtime, token: &str, name: &str) -> Result<String> {
    if let Some(pointer) = runtime.store.shared().block(WEBHOOK, &digest::hex(&token)).await? {
        let own = runtime.in_namespace(&pointer.content)?.catalog().webhook_token(name).await?;
        if own.is_some_and(|own| digest::same(&own, token)) {
            return Ok(pointer.content);
        }
    }
    let next = "take the path from the workflow's `webhook_path`, which `arcrun get NAME` shows";
    Err(Error::new(ErrorKind::AuthInvalid, "the token is not that of this workflow's webhook", next))
}

/// A request for a stored workflow, which may start it.
#[derive(Debug)]
pub struct Delivery {
    workflow: StoredWorkflow,
    /// By their names in lower case.
    headers: BTreeMap<String, String>,
    has_key: bool,
}

/// `signed_body` is `None` for a request with a key, which needs no signature.
pub(crate) async fn admit(
    runtime: &Runtime,
    name: &str,
    headers: BTreeMap<String, String>,
    signed_body: Option<&[u8]>,
) -> Result<Delivery> {
    let workflow = runtime.catalog().required(name).await?.checked()?;
    let signature = workflow.webhook.as_ref().and_then(|webhook| webhook.signature.as_ref());
    let has_key = signed_body.is_none();
    let Some((Signature { scheme, secret }, body)) = signature.zip(signed_body) else {
        return Ok(Delivery { workflow, headers, has_key });
    };
    let found = runtime.process.vault.find(&runtime.store, secret).await?;
    let key = found.and_then(|found| signatures::key(scheme, found.expose())).ok_or_else(|| {
        let message =
            format!("no signature can be checked, since the credential `{secret}` is not set to a signing secret");
        Error::new(
            ErrorKind::StoreUnavailable,
            message,
            format!("ask the operator to run `arcrun credential set {secret}`"),
        )
    })?;
    signatures::verify(scheme, &key, &headers, body, time::now()).map_err(|problem| {
        let next = format!("sign it with the secret in the credential `{secret}`, and send the body as it was signed");
        Error::new(ErrorKind::AuthInvalid, format!("the delivery is refused: {problem}"), next)
    })?;
    Ok(Delivery { workflow, headers, has_key })
}

impl Delivery {
    /// The workflow's `input_schema`, by which a form's values get their types.
    pub fn input_schema(&self) -> &Value {
        self.workflow.input_schema.as_ref().unwrap_or(&Value::Null)
    }

    /// Whether the workflow has the key `webhook`, so that its sender is not kept waiting.
    pub fn is_from_a_sender(&self) -> bool {
        self.workflow.webhook.is_some()
    }

    /// Whether only a signed body may be its input.
    pub fn is_signed(&self) -> bool {
        !self.has_key && self.scheme().is_some()
    }

    /// What to send back, if Slack only asks whether this is the right address.
    pub fn challenge(&self, input: &Json) -> Option<Json> {
        let is_asked = self.scheme() == Some(&Scheme::Slack) && input.get("type")?.as_str()? == "url_verification";
        input.get("challenge").filter(|_| is_asked)
    }

    /// `given_key` is the request's `Idempotency-Key`. A proxy may add that, so without a key it comes last.
    pub fn into_run(self, input: Json, given_key: Option<&str>) -> Run {
        let given_key = given_key.map(String::from);
        let idempotency_key = match &self.workflow.webhook {
            Some(webhook) if given_key.is_none() || !self.has_key => {
                self.sender_id(&input).or(given_key).filter(|_| !webhook.has_own_key)
            }
            _ => given_key,
        };
        let run = Run { idempotency_key, ..Run::new(Workflow::stored(self.workflow)).json_input(input) };
        self.headers.iter().fold(run, |run, (name, value)| run.header(name, value))
    }

    fn scheme(&self) -> Option<&Scheme> {
        Some(&self.workflow.webhook.as_ref()?.signature.as_ref()?.scheme)
    }

    /// What is the same in each redelivery.
    fn sender_id(&self, input: &Json) -> Option<String> {
        let in_body = |key| Some(input.get(key)?.as_str()?.into_owned());
        let in_header = |name| self.headers.get(name).cloned();
        let id = match self.scheme() {
            Some(Scheme::Stripe) => in_body("id"),
            Some(Scheme::Slack) => in_body("event_id"),
            Some(Scheme::Github) => in_header("x-github-delivery"),
            _ => in_header("webhook-id").or_else(|| in_header("x-github-delivery")),
        };
        id.filter(|id| !id.trim().is_empty())
    }
}
