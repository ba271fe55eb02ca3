//! `agent`. Each call is one turn of the model. The engine keeps the conversation, runs the tools and watches the budget.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcrun_core::internal::{HISTORY, Json, Kind, Schema, UnparsedComponent};
use arcrun_core::{Component, Output, StepContext, StepError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::providers::{Api, Model, Said, from_the_user, refuse_credentials_in};
use super::signing::Authenticator;
use crate::file_values::text_of;
use crate::parameters::Count;
use crate::support::{at, contract, refuse};

#[derive(Deserialize)]
struct Agent {
    #[serde(default)]
    tools: BTreeMap<String, Tool>,
    #[serde(default)]
    budget: Budget,
    #[serde(flatten)]
    model: Model,
}

/// Only checked here.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Budget {
    #[serde(rename = "turns")]
    _turns: Option<Count>,
    tokens: Option<Count>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tool {
    description: Option<String>,
    schema: Option<Value>,
}

pub(super) fn component(authenticator: &Arc<Authenticator>) -> impl Component + use<> {
    let (authenticator, stays_text) =
        (authenticator.clone(), |name: &str| ["prompt", "messages", HISTORY].contains(&name));
    UnparsedComponent::new(contract!("agent"), stays_text, move |agent, parameters, step| {
        take_turn(authenticator.clone(), agent, parameters, step)
    })
}

async fn take_turn(
    authenticator: Arc<Authenticator>,
    Agent { tools, budget, model }: Agent,
    parameters: Json,
    step: StepContext,
) -> Result<Output, StepError> {
    step.refuse_if_left_out("budget")?;
    step.reserve(3 * parameters.text().len()).await?;
    let given = |name| parameters.get(name).filter(|value| !value.is_null());
    let opening = match (given("prompt"), given("messages")) {
        (Some(prompt), None) => vec![from_the_user(&text_of("prompt", &prompt)?)],
        (None, Some(messages)) if messages.kind() == Kind::List => messages.items().collect(),
        _ => {
            return Err(refuse(
                "`agent` needs either `prompt` or a list of `messages`; write one, and check that it has a value",
            ));
        }
    };
    let history = parameters.get_or_null(HISTORY);
    let request =
        model.request(opening.into_iter().chain(history.items().flat_map(|turn| messages_of(model.api, &turn))));
    let described = tools.iter().map(|(name, tool)| describe(model.api, name, tool)).collect::<Result<Vec<_>, _>>()?;
    let options = parameters.get_or_null("options");
    if let Some(key) =
        ["messages", "model", "system", "max_tokens", "stream"].into_iter().find(|key| options.get(key).is_some())
    {
        return Err(refuse(format!(
            "`options` cannot set `{key}`; remove it, and use the node's own parameter if it has one"
        )));
    }
    // Those in `options` are tools that the provider runs itself.
    let all_tools = Vec::from_iter(described.iter().map(Json::of).chain(options.get_or_null("tools").items()));
    let with_tools = (!all_tools.is_empty()).then(|| ("tools".into(), Json::list(all_tools)));
    let body = Json::merged(options.members().chain(request.members()).chain(with_tools));
    if history.is_null() {
        refuse_credentials_in(&body, &step)?;
    }
    // A server that must keep to a format calls no tool.
    let Said { message, answer } = model.ask(body, tools.is_empty(), &authenticator, &step).await?;
    let calls = calls_in(model.api, &message);
    answer.check_is_whole()?;
    if budget.tokens.is_some() && answer.usage.is_null() {
        step.warn(
            "no_usage",
            "the server reports no tokens, so `budget.tokens` holds nothing back; use `budget.turns`",
        );
    }
    // Anthropic goes on with a paused turn once it gets that back.
    if calls.is_empty() && answer.stop_reason != "pause_turn" {
        return answer.into_data(model.schema.as_ref(), &step).await.map(Output::json_data);
    }
    Ok(Output::turn(message, calls.into_iter().map(|call| (call.name, call.arguments_at)).collect()))
}

fn describe(api: Api, name: &str, tool: &Tool) -> Result<Value, StepError> {
    let mut schema = tool.schema.clone().unwrap_or_else(|| json!({"properties": {}}));
    Schema::new(&schema)
        .map_err(|problem| refuse(format!("the `schema` of the tool `{name}` is not a JSON Schema: {problem}")))?;
    // Both providers refuse a schema that does not say so.
    schema.as_object_mut().into_iter().for_each(|schema| _ = schema.entry("type").or_insert("object".into()));
    let description = tool.description.as_deref().unwrap_or(name);
    Ok(match api {
        Api::OpenAi => {
            json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
        }
        Api::Anthropic => json!({"name": name, "description": description, "input_schema": schema}),
    })
}

struct Call {
    id: Json,
    name: String,
    arguments_at: String,
}

fn calls_in(api: Api, message: &Json) -> Vec<Call> {
    let (list, name, arguments) = match api {
        Api::OpenAi => ("tool_calls", "function.name", "function.arguments"),
        Api::Anthropic => ("content", "name", "input"),
    };
    let parts = message.get_or_null(list);
    let calls = parts
        .items()
        .enumerate()
        .filter(|(_, part)| api == Api::OpenAi || part.get_or_null("type").as_text() == "tool_use");
    let call = |(place, part): (usize, Json)| Call {
        id: part.get_or_null("id"),
        name: at(&part, name).as_text().into(),
        arguments_at: format!("{list}.{place}.{arguments}"),
    };
    calls.map(call).collect()
}

/// The model's message goes back whole, with its thinking and its signatures. Every call has its result right after it.
fn messages_of(api: Api, turn: &Json) -> Vec<Json> {
    let (message, results) = (turn.get_or_null("message"), turn.get_or_null("results"));
    let results = calls_in(api, &message).into_iter().zip(results.items()).map(|(Call { id, .. }, result)| {
        let (content, is_error) =
            (result.get_or_null("content"), result.get_or_null("is_error").as_bool() == Some(true));
        match api {
            Api::OpenAi if is_error => Json::of(
                &json!({"role": "tool", "tool_call_id": id, "content": format!("Error: {}", content.as_text())}),
            ),
            Api::OpenAi => Json::mapping([("role", Json::of("tool")), ("tool_call_id", id), ("content", content)]),
            Api::Anthropic => Json::mapping([
                ("type", Json::of("tool_result")),
                ("tool_use_id", id),
                ("content", content),
                ("is_error", is_error.into()),
            ]),
        }
    });
    match api {
        Api::OpenAi => [message.clone()].into_iter().chain(results).collect(),
        Api::Anthropic => {
            let results = Vec::from_iter(results);
            let reply = (!results.is_empty())
                .then(|| Json::mapping([("role", Json::of("user")), ("content", Json::list(results))]));
            [message.clone()].into_iter().chain(reply).collect()
        }
    }
}
