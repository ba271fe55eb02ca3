//! The components whose result steers the edges after them.

use arcrun_core::StepError;
use arcrun_core::internal::{Comparison, Condition, Json};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::result::Computed;
use crate::parameters::{AnyList, Text};
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct IfControl {
    condition: Text,
}

pub(super) fn if_control(test: IfControl, parameters: Json) -> Computed {
    let result = condition(&test.condition.0)?.holds(&parameters.get_or_null("input"));
    Ok(Json::of(&json!({"result": result, "branch": result.to_string()})))
}

pub(super) fn condition(text: &str) -> Result<Condition, StepError> {
    Condition::parse(text).map_err(|problem| {
        refuse(format!("`condition` does not parse: {problem}; pass values in the tested input, and name them by path"))
    })
}

#[derive(Deserialize)]
pub(super) struct Switch {
    cases: Vec<Case>,
    default_branch: Option<Text>,
}

#[derive(Deserialize)]
struct Case {
    branch: Text,
}

pub(super) fn switch(Switch { cases, default_branch }: Switch, parameters: Json) -> Computed {
    let (value, written) = (parameters.get_or_null("value"), parameters.get_or_null("cases"));
    let is_exact = |matches: Json| matches.kind() == value.kind() && Comparison::Eq.holds(&matches, &value);
    let found = cases.into_iter().zip(written.items()).find(|(_, case)| is_exact(case.get_or_null("match")));
    let branch = found.map(|(case, _)| case.branch).or(default_branch);
    Ok(Json::of(&json!({"branch": branch.map_or("default".into(), |branch| branch.0)})))
}

pub(super) fn try_catch(_: IgnoredAny, parameters: Json) -> Computed {
    let error = parameters.get("error").filter(|error| !error.is_null() && error.as_text() != "");
    Ok(Json::mapping(match error {
        None => [("branch", Json::of("try")), ("result", parameters.get_or_null("result"))],
        Some(error) => [("branch", Json::of("catch")), ("error", error)],
    }))
}

pub(super) fn fail(_: IgnoredAny, parameters: Json) -> Computed {
    let message = parameters.get("message").filter(|message| !message.is_null() && message.as_text() != "");
    Err(refuse(message.as_ref().map_or("the workflow reached `fail`, whose `message` is empty".into(), Json::as_text)))
}

#[derive(Deserialize)]
pub(super) struct ForeachControl {
    #[serde(rename = "items")]
    _items: AnyList,
    item_key: Option<String>,
}

pub(super) fn foreach_control(ForeachControl { item_key, .. }: ForeachControl, parameters: Json) -> Computed {
    let (items, item_key) = (parameters.get_or_null("items"), Json::of(item_key.as_deref().unwrap_or("item")));
    Ok(Json::mapping([("items", items.clone()), ("count", Json::of(&items.items().count())), ("item_key", item_key)]))
}
