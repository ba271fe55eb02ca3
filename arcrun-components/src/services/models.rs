//! `claude_api` and `llm`.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{Schema, as_text, parse_json};
use arcrun_core::{Author, Output, Question, StepContext, StepError, output_fn};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::outcome;
use super::signing::Authenticator;
use super::unsigned::Unsigned;
use crate::http::parse_url;
use crate::parameters::Count;
use crate::support::{Components, contract, refuse, with_state};

const DEFAULT_MODEL: &str = "claude-sonnet-5-6";
/// A model's thinking counts towards it too.
const DEFAULT_MAX_TOKENS: usize = 8_192;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct Ask {
    prompt: Value,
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
    let for_claude = authenticator.clone();
    vec![
        Box::new(output_fn(contract!("claude_api"), move |ask, step| claude(for_claude.clone(), ask, step))),
        with_state(contract!("llm"), authenticator, llm),
    ]
}

async fn claude(authenticator: Arc<Authenticator>, ask: Ask, step: StepContext) -> Result<Output, StepError> {
    step.refuse_credentials()?;
    let is_left_to_the_agent = match &ask.via {
        Some(via) => *via == Via::Agent,
        None => step.started_by() == Author::Agent && step.sign_in_credential("anthropic_api_key").await?.is_none(),
    };
    if is_left_to_the_agent {
        return Ok(Output::ask(ask.question()));
    }
    let auth = authenticator.auth_recipe("anthropic", &step).await?;
    let signed_in = authenticator.sign_in(&auth, &step).await?;
    let mut body = json!({
        "model": ask.model.as_deref().unwrap_or(DEFAULT_MODEL),
        "max_tokens": ask.max_tokens.map_or(DEFAULT_MAX_TOKENS, |most| most.0),
        "messages": [{"role": "user", "content": as_text(&ask.prompt)}],
    });
    ask.instructions().into_iter().for_each(|system| body["system"] = system.into());
    let path = if signed_in.base_url.path().ends_with("/v1") { "/messages" } else { "/v1/messages" };
    let (_, reply) = outcome::of(&signed_in.send(post(path, body)).await?, &step).await?;

    // A reply may begin with the model's thinking.
    let blocks =
        reply["content"].as_array().ok_or_else(|| no_answer(&reply))?.iter().filter(|block| block["type"] == "text");
    let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
    ask.data(text, reply["usage"].clone(), reply["stop_reason"].as_str(), &step).map(Output::data)
}

async fn llm(authenticator: Arc<Authenticator>, ask: Ask, step: StepContext) -> Result<Value, StepError> {
    step.refuse_if_left_out("base_url")?;
    let system = ask.instructions().map(|system| json!({"role": "system", "content": system}));
    let messages: Vec<_> =
        system.into_iter().chain([json!({"role": "user", "content": as_text(&ask.prompt)})]).collect();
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
    let mut call = post("/chat/completions", body);
    call.headers = json!({"authorization": ask.api_key.as_ref().map(|key| format!("Bearer {key}"))});

    let reply = match (ask.base_url.as_deref(), &ask.api_key) {
        (_, None) if is_openai => {
            authenticator.sign_in(&*authenticator.auth_recipe("openai", &step).await?, &step).await?.send(call).await?
        }
        (base_url, _) => {
            let base_url =
                base_url.unwrap_or(authenticator.built_in["openai"].base_urls(&authenticator.shared.settings)[1]);
            let url = parse_url(&format!("{}{}", base_url.trim_end_matches('/'), call.path))?;
            authenticator.shared.client.send(call.into_request(url, Default::default())?, &step).await?
        }
    };
    let (_, reply) = outcome::of(&reply, &step).await?;
    let (choice, message) =
        (&reply["choices"][0], reply["choices"][0].get("message").ok_or_else(|| no_answer(&reply))?);
    let reason = if message["refusal"].is_string() { Some("refusal") } else { choice["finish_reason"].as_str() };
    ask.data(message["content"].as_str().unwrap_or_default().into(), reply["usage"].clone(), reason, &step)
}

fn post(path: &str, body: Value) -> Unsigned {
    Unsigned { body, timeout: Some(DEFAULT_TIMEOUT), ..Unsigned::new(Method::POST, path) }
}

fn no_answer(reply: &Value) -> StepError {
    refuse("the reply holds no message; check the service's base URL").with_data(reply.clone())
}

impl Ask {
    /// The schema is given in words, which every model and server takes, and the answer is checked here.
    fn instructions(&self) -> Option<String> {
        let form = self.schema.as_ref().map(|schema| {
            format!("Answer with one JSON value and nothing else. It must fit this JSON Schema: {schema}")
        });
        self.system.iter().cloned().chain(form).reduce(|system, form| format!("{system}\n\n{form}"))
    }

    fn question(&self) -> Question {
        let prompt = self
            .system
            .iter()
            .fold(as_text(&self.prompt).into(), |prompt: String, system| format!("{system}\n\n{prompt}"));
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

    fn data(
        &self,
        text: String,
        usage: Value,
        stop_reason: Option<&str>,
        step: &StepContext,
    ) -> Result<Value, StepError> {
        let mut data = json!({"text": text});
        if !usage.is_null() {
            data["usage"] = usage;
        }
        match stop_reason {
            Some("refusal" | "content_filter") => {
                return Err(refuse("the model declined to answer; change the prompt").with_data(data));
            }
            Some("max_tokens" | "length") if text.is_empty() || self.schema.is_some() => {
                return Err(refuse("the answer was cut off; raise `max_tokens`").with_data(data));
            }
            Some("max_tokens" | "length") => step.note("the answer was cut off at `max_tokens`"),
            _ => {}
        }
        let Some(schema) = &self.schema else { return Ok(data) };
        let schema =
            Schema::new(schema).map_err(|problem| refuse(format!("`schema` is not a JSON Schema: {problem}")))?;
        let fenced = || parse_json(text.split("```").nth(1).unwrap_or_default().trim_start_matches("json"));
        match parse_json(&text)
            .or_else(|problem| fenced().or(Err(problem)))
            .and_then(|json| schema.check(&json).map(|()| json))
        {
            Ok(json) => data["json"] = json,
            Err(problem) => {
                return Err(StepError::new(format!(
                    "the answer is not JSON that fits `schema`: {problem}; `policy.retry` would ask again"
                ))
                .with_data(data));
            }
        }
        Ok(data)
    }
}
