//! The two APIs of language models: how a request is shaped and sent, and what its reply says.

use std::time::Duration;

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, text_in};
use super::outcome;
use super::signing::Authenticator;
use super::unsigned::{Unsigned, without};
use crate::http::{Receive, Reply, parse_url};
use crate::parameters::Count;
use crate::support::{at, refuse};

const DEFAULT_CLAUDE: &str = "claude-sonnet-5-6";
/// Anthropic needs one. A model's thinking counts towards it too.
const DEFAULT_MAX_TOKENS: usize = 8_192;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Api {
    #[default]
    OpenAi,
    Anthropic,
}

/// The parameters that every model's component takes.
#[derive(Deserialize)]
pub(super) struct Model {
    #[serde(default)]
    pub api: Api,
    pub system: Option<String>,
    model: Option<String>,
    max_tokens: Option<Count>,
    pub schema: Option<Value>,
    base_url: Option<String>,
    api_key: Option<String>,
}

/// One turn of a model.
pub(super) struct Said {
    /// As it goes back in a later request.
    pub message: Json,
    pub answer: Answer,
}

impl Model {
    /// The body of a request. The schema is given in words, which every model and server takes.
    pub fn request(&self, messages: impl IntoIterator<Item = Json>) -> Json {
        let form = self.schema.as_ref().map(|schema| {
            format!("Answer with one JSON value and nothing else. It must fit this JSON Schema: {schema}")
        });
        let (mut body, system) =
            (json!({}), self.system.iter().cloned().chain(form).reduce(|system, form| format!("{system}\n\n{form}")));
        self.model.iter().for_each(|model| body["model"] = model.as_str().into());
        if self.api == Api::Anthropic {
            body["model"] = self.model.as_deref().unwrap_or(DEFAULT_CLAUDE).into();
            body["max_tokens"] = self.max_tokens.map_or(DEFAULT_MAX_TOKENS, |most| most.0).into();
            system.into_iter().for_each(|system| body["system"] = system.into());
            return Json::of(&body).with("messages", Json::list(messages));
        }
        // OpenAI has renamed the limit, and the servers that copy its API have not all followed.
        let key = if self.is_the_providers() { "max_completion_tokens" } else { "max_tokens" };
        self.max_tokens.iter().for_each(|most| body[key] = most.0.into());
        let system = system.map(|system| Json::of(&json!({"role": "system", "content": system})));
        Json::of(&body).with("messages", Json::list(system.into_iter().chain(messages)))
    }

    /// With `is_structured`, it asks for the provider's own structured output. Not every model and schema can have that, so if
    /// the service refuses it, the request goes again without.
    pub async fn ask(
        &self,
        body: Json,
        is_structured: bool,
        authenticator: &Authenticator,
        step: &StepContext,
    ) -> Result<Said, StepError> {
        step.refuse_if_left_out("base_url")?;
        let form = self.schema.as_ref().filter(|_| is_structured).map(|schema| match self.api {
            Api::OpenAi => {
                ("response_format", json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}))
            }
            Api::Anthropic => ("output_config", json!({"format": {"type": "json_schema", "schema": schema}})),
        });
        let body = form.iter().fold(body, |body, (key, form)| body.with(key, Json::of(form)));
        let mut reply = self.send(body.clone(), authenticator, step).await?;
        if let Some((key, _)) = form.filter(|_| matches!(reply.status.as_u16(), 400 | 422)) {
            let said = reply.text(step).to_lowercase();
            if [key, "schema", "format", "grammar", "structured"].iter().any(|word| said.contains(word)) {
                step.note(&format!("the service refused `{key}`, so `schema` is given only in words"));
                reply = self.send(without(&body, key), authenticator, step).await?;
            }
        }
        self.read(&outcome::of(&reply, step)?, step)
    }

    fn is_the_providers(&self) -> bool {
        let own = if self.api == Api::OpenAi { "https://api.openai.com/" } else { "https://api.anthropic.com/" };
        self.base_url.as_ref().is_none_or(|url| format!("{url}/").starts_with(own))
    }

    async fn send(&self, body: Json, authenticator: &Authenticator, step: &StepContext) -> Result<Reply, StepError> {
        let (service, headers) = match self.api {
            Api::OpenAi => {
                ("openai", json!({"authorization": self.api_key.as_ref().map(|key| format!("Bearer {key}"))}))
            }
            Api::Anthropic => ("anthropic", json!({"x-api-key": self.api_key, "anthropic-version": "2023-06-01"})),
        };
        let post = |base_url: &str| {
            let path = match self.api {
                Api::OpenAi => "/chat/completions",
                Api::Anthropic if base_url.ends_with("/v1") => "/messages",
                Api::Anthropic => "/v1/messages",
            };
            Unsigned {
                body,
                timeout: Some(DEFAULT_TIMEOUT),
                receive: Receive::Bytes,
                ..Unsigned::new(Method::POST, path)
            }
        };
        if self.is_the_providers() && self.api_key.is_none() {
            let auth = authenticator.auth_recipe(service, step).await?;
            let signed_in = authenticator.sign_in(&auth, step).await?;
            let call = post(signed_in.base_url.path());
            return signed_in.send(call).await;
        }
        let usual = authenticator.built_in[service].base_urls(&authenticator.shared.settings)[1];
        let base_url = self.base_url.as_deref().unwrap_or(usual).trim_end_matches('/');
        let call = Unsigned { headers: Json::of(&headers), ..post(base_url) };
        let url = parse_url(&format!("{base_url}{}", call.path))?;
        authenticator.shared.client.send(call.into_request(url, Default::default(), step)?, step).await
    }

    fn read(&self, reply: &Json, step: &StepContext) -> Result<Said, StepError> {
        let (usage, choice) = (reply.get_or_null("usage"), at(reply, "choices.0"));
        // OpenAI counts cached tokens within its figure, and Anthropic beside it.
        let count = |keys: &[&str]| {
            keys.iter().filter_map(|key| usage.get(key)?.as_text().parse::<u64>().ok()).fold(0, u64::saturating_add)
        };
        let (message, stop_reason) = match self.api {
            Api::OpenAi => {
                step.count_tokens(count(&["prompt_tokens"]), count(&["completion_tokens"]));
                (choice.get("message"), choice.get_or_null("finish_reason"))
            }
            Api::Anthropic => {
                step.count_tokens(
                    count(&["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]),
                    count(&["output_tokens"]),
                );
                let message = reply
                    .get("content")
                    .map(|content| Json::mapping([("role", Json::of("assistant")), ("content", content)]));
                (message, reply.get_or_null("stop_reason"))
            }
        };
        let no_answer =
            || refuse("the reply holds no message; check the service's base URL").json_beside("data", reply.clone());
        let message = message.ok_or_else(no_answer)?;
        let is_refused = message.get_or_null("refusal").as_str().is_some_and(|refusal| !refusal.is_empty());
        let stop_reason = if is_refused { "refusal".into() } else { stop_reason.as_text().into() };
        Ok(Said { answer: Answer { text: text_in(&message.get_or_null("content")), usage, stop_reason }, message })
    }
}

pub(super) fn from_the_user(text: &str) -> Json {
    Json::of(&json!({"role": "user", "content": text}))
}

/// The credential in `api_key` is no part of a body.
pub(super) fn refuse_credentials_in(body: &Json, step: &StepContext) -> Result<(), StepError> {
    match step.holds_credential(&body.to_string()) {
        true => Err(refuse("a model would not keep a credential secret; pass one only as `api_key`")),
        false => Ok(()),
    }
}
