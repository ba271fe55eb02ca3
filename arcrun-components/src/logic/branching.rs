//! The components whose result steers the edges after them.

use arcrun_core::StepError;
use arcrun_core::internal::{Comparison, Condition, as_text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::result::Computed;
use crate::parameters::Text;
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct IfControl {
    condition: Text,
    #[serde(default)]
    input: Value,
}

pub(super) fn if_control(test: IfControl) -> Computed {
    let result = condition(&test.condition.0)?.holds(&test.input);
    Ok(json!({"result": result, "branch": result.to_string()}))
}

pub(super) fn condition(text: &str) -> Result<Condition, StepError> {
    Condition::parse(text).map_err(|problem| {
        refuse(format!("`condition` does not parse: {problem}; pass values in the tested input, and name them by path"))
    })
}

#[derive(Deserialize)]
pub(super) struct Switch {
    #[serde(default)]
    value: Value,
    cases: Vec<Case>,
    default_branch: Option<Text>,
}

#[derive(Deserialize)]
struct Case {
    #[serde(default, rename = "match")]
    matches: Value,
    branch: Text,
}

pub(super) fn switch(Switch { value, cases, default_branch }: Switch) -> Computed {
    let is_exact =
        |case: &Case| case.matches.is_string() == value.is_string() && Comparison::Eq.holds(&case.matches, &value);
    let branch = cases.into_iter().find(is_exact).map(|case| case.branch).or(default_branch);
    Ok(json!({"branch": branch.map_or("default".into(), |branch| branch.0)}))
}

#[derive(Deserialize)]
pub(super) struct TryCatch {
    #[serde(default)]
    result: Value,
    #[serde(default)]
    error: Value,
}

pub(super) fn try_catch(TryCatch { result, error }: TryCatch) -> Computed {
    Ok(if error.is_null() || error == "" {
        json!({"branch": "try", "result": result})
    } else {
        json!({"branch": "catch", "error": error})
    })
}

#[derive(Deserialize)]
pub(super) struct Fail {
    #[serde(default)]
    message: Value,
}

pub(super) fn fail(Fail { message }: Fail) -> Computed {
    let is_blank = message.is_null() || message == "";
    Err(refuse(if is_blank {
        "the workflow reached `fail`, whose `message` is empty".into()
    } else {
        as_text(&message)
    }))
}

#[derive(Deserialize)]
pub(super) struct ForeachControl {
    items: Vec<Value>,
    item_key: Option<String>,
}

pub(super) fn foreach_control(ForeachControl { items, item_key }: ForeachControl) -> Computed {
    Ok(json!({"items": items, "count": items.len(), "item_key": item_key.as_deref().unwrap_or("item")}))
}
