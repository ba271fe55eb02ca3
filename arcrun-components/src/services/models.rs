//! `claude_api` and `llm`.

use std::sync::Arc;

use arcrun_core::internal::{Json, UnparsedComponent};
use arcrun_core::{Author, Output, Question, StepContext, StepError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::providers::{Api, Model, from_the_user, refuse_credentials_in};
use super::signing::Authenticator;
use crate::file_values::text_of;
use crate::support::{Components, contract, unparsed};

#[derive(Deserialize)]
struct Ask {
    #[serde(rename = "prompt")]
    _prompt: IgnoredAny,
    via: Option<Via>,
    #[serde(flatten)]
    model: Model,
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
    mut ask: Ask,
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
        return Ok(Output::ask(question(&ask.model, &prompt)));
    }
    ask.model.api = Api::Anthropic;
    answer(&ask.model, &prompt, &authenticator, &step).await.map(Output::json_data)
}

async fn llm(authenticator: Arc<Authenticator>, ask: Ask, prompt: Json, step: StepContext) -> Result<Json, StepError> {
    answer(&ask.model, &text_of("prompt", &prompt)?, &authenticator, &step).await
}

async fn answer(
    model: &Model,
    prompt: &str,
    authenticator: &Authenticator,
    step: &StepContext,
) -> Result<Json, StepError> {
    let body = model.request([from_the_user(prompt)]);
    refuse_credentials_in(&body, step)?;
    model.ask(body, true, authenticator, step).await?.answer.into_data(model.schema.as_ref(), step).await
}

fn question(model: &Model, prompt: &str) -> Question {
    let prompt = model.system.iter().fold(prompt.into(), |prompt: String, system| format!("{system}\n\n{prompt}"));
    let schema = match model.schema.clone() {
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
