//! `claude_api` and `llm`.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{Json, UnparsedComponent};
use arcrun_core::{Author, Output, Question, StepContext, StepError};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::answer::{Answer, text_in};
use super::outcome;
use super::signing::Authenticator;
use super::unsigned::{Unsigned, without};
use crate::file_values::text_of;
use crate::http::{Receive, Reply, parse_url};
use crate::parameters::Count;
use crate::support::{Components, at, contract, refuse, unparsed};

const DEFAULT_MODEL: &str = "claude-sonnet-5-6";
/// A model's thinking counts towards it too.
const DEFAULT_MAX_TOKENS: usize = 8_192;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct Ask {
    #[serde(rename = "prompt")]
    _prompt: IgnoredAny,
    system: Option<String>,
    model: Option<String>,
    max_tokens: Option<Count>,
    schema: Option<Value>,
    via: Option<Via>,
    base_url: Option<String>,
    api_key: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Via {
    Api,
    Agent,
}

pub(super) fn components(authenticator: &Arc<Authenticator>) -> Components {
    let (for_claude, for_llm, is_prompt) =
        (authenticator.clone(), authenticator.clone(), |name: &str| name == "prompt");
    vec![
        Box::new(UnparsedComponent::new(contract!("claude_api"), is_prompt, move |ask, parameters: Json, step| {
            claude(for_claude.clone(), ask, parameters.get_or_null("prompt"), step)
        })),
        unparsed(contract!("llm"), is_prompt, move |ask, parameters, step| {
            llm(for_llm.clone(), ask, parameters.get_or_null("prompt"), step)
        }),
    ]
}

async fn claude(
    authenticator: Arc<Authenticator>,
    ask: Ask,
    prompt: Json,
    step: StepContext,
) -> Result<Output, StepError> {
    let prompt = text_of("prompt", &prompt)?;
    step.refuse_credentials()?;
    let is_left_to_the_agent = match &ask.via {
        Some(via) => *via == Via::Agent,
        None => step.started_by() == Author::Agent && step.sign_in_credential("anthropic_api_key").await?.is_none(),
    };
    if is_left_to_the_agent {
        return Ok(Output::ask(ask.question(&prompt)));
    }
    let auth = authenticator.auth_recipe("anthropic", &step).await?;
    let mut body = json!({
        "model": ask.model.as_deref().unwrap_or(DEFAULT_MODEL),
        "max_tokens": ask.max_tokens.map_or(DEFAULT_MAX_TOKENS, |most| most.0),
        "messages": [{"role": "user", "content": prompt}],
    });
    ask.instructions().into_iter().for_each(|system| body["system"] = system.into());
    let send = |body| async {
        let signed_in = authenticator.sign_in(&auth, &step).await?;
        let path = if signed_in.base_url.path().ends_with("/v1") { "/messages" } else { "/v1/messages" };
        signed_in.send(post(path, body)).await
    };
    let form = ask.schema.as_ref().map(|schema| json!({"format": {"type": "json_schema", "schema": schema}}));
    let reply = send_asking_for(("output_config", form), body, send, &step).await?;

    let text = text_in(&reply.get("content").ok_or_else(|| no_answer(&reply))?);
    let answer = Answer {
        text,
        usage: reply.get_or_null("usage"),
        stop_reason: reply.get_or_null("stop_reason").as_text().into(),
    };
    answer.into_data(ask.schema.as_ref(), &step).await.map(Output::json_data)
}

async fn llm(authenticator: Arc<Authenticator>, ask: Ask, prompt: Json, step: StepContext) -> Result<Json, StepError> {
    let prompt = text_of("prompt", &prompt)?;
    step.refuse_if_left_out("base_url")?;
    let system = ask.instructions().map(|system| json!({"role": "system", "content": system}));
    let messages: Vec<_> = system.into_iter().chain([json!({"role": "user", "content": prompt})]).collect();
    let mut body = json!({"messages": messages});
    ask.model.iter().for_each(|model| body["model"] = model.as_str().into());
    // OpenAI has renamed the limit, and the servers that copy its API have not all followed.
    let is_openai = ask.base_url.as_deref().is_none_or(|url| url.starts_with("https://api.openai.com/"));
    ask.max_tokens
        .iter()
        .for_each(|most| body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = most.0.into());
    if step.holds_credential(&body.to_string()) {
        return Err(refuse("a model would not keep a credential secret; pass one only as `api_key`"));
    }
    let send = |body| async {
        let mut call = post("/chat/completions", body);
        call.headers = Json::of(&json!({"authorization": ask.api_key.as_ref().map(|key| format!("Bearer {key}"))}));
        if is_openai && ask.api_key.is_none() {
            return authenticator
                .sign_in(&*authenticator.auth_recipe("openai", &step).await?, &step)
                .await?
                .send(call)
                .await;
        }
        let usual = authenticator.built_in["openai"].base_urls(&authenticator.shared.settings)[1];
        let url =
            parse_url(&format!("{}{}", ask.base_url.as_deref().unwrap_or(usual).trim_end_matches('/'), call.path))?;
        authenticator.shared.client.send(call.into_request(url, Default::default(), &step)?, &step).await
    };
    let form = ask
        .schema
        .as_ref()
        .map(|schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}));
    let reply = send_asking_for(("response_format", form), body, send, &step).await?;

    let choice = at(&reply, "choices.0");
    let message = choice.get("message").ok_or_else(|| no_answer(&reply))?;
    let is_refused = message.get_or_null("refusal").as_str().is_some_and(|refusal| !refusal.is_empty());
    let stop_reason = if is_refused { "refusal".into() } else { choice.get_or_null("finish_reason").as_text().into() };
    let answer =
        Answer { text: text_in(&message.get_or_null("content")), usage: reply.get_or_null("usage"), stop_reason };
    answer.into_data(ask.schema.as_ref(), &step).await
}

/// Asks for the provider's own structured output under a key. Not every model and schema can have it, so if the service
/// refuses that key, the request goes again without it.
async fn send_asking_for<Sent: Future<Output = Result<Reply, StepError>>>(
    (key, form): (&str, Option<Value>),
    body: Value,
    send: impl Fn(Json) -> Sent,
    step: &StepContext,
) -> Result<Json, StepError> {
    let body = form.iter().fold(Json::of(&body), |body, form| body.with(key, Json::of(form)));
    let mut reply = send(body.clone()).await?;
    let is_about_it =
        |said: String| [key, "schema", "format", "grammar", "structured"].iter().any(|word| said.contains(word));
    if form.is_some() && matches!(reply.status.as_u16(), 400 | 422) && is_about_it(reply.text(step).to_lowercase()) {
        step.note(&format!("the service refused `{key}`, so `schema` is given only in words"));
        reply = send(without(&body, key)).await?;
    }
    outcome::of(&reply, step)
}

fn post(path: &str, body: Json) -> Unsigned {
    Unsigned { body, timeout: Some(DEFAULT_TIMEOUT), receive: Receive::Bytes, ..Unsigned::new(Method::POST, path) }
}

fn no_answer(reply: &Json) -> StepError {
    refuse("the reply holds no message; check the service's base URL").json_beside("data", reply.clone())
}

impl Ask {
    /// The schema is given in words too, which every model and server takes.
    fn instructions(&self) -> Option<String> {
        let form = self.schema.as_ref().map(|schema| {
            format!("Answer with one JSON value and nothing else. It must fit this JSON Schema: {schema}")
        });
        self.system.iter().cloned().chain(form).reduce(|system, form| format!("{system}\n\n{form}"))
    }

    fn question(&self, prompt: &str) -> Question {
        let prompt = self.system.iter().fold(prompt.into(), |prompt: String, system| format!("{system}\n\n{prompt}"));
        let schema = match self.schema.clone() {
            Some(mut schema) => {
                // With an id of its own, its `$ref`s still start from it.
                schema
                    .as_object_mut()
                    .into_iter()
                    .for_each(|schema| _ = schema.entry("$id").or_insert("urn:answer".into()));
                json!({"type": "object", "required": ["json"], "properties": {"json": schema, "text": {"type": "string"}}})
            }
            None => json!({"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}),
        };
        Question::new(prompt).schema(schema)
    }
}
