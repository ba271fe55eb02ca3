//! `set`, `merge` and `validate_json`.

use arcrun_core::internal::{Json, Kind, Schema};
use arcrun_core::{StepContext, StepError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::result::Computed;
use crate::parameters::{AnyList, AnyMapping};
use crate::support::refuse;

#[derive(Deserialize)]
#[expect(dead_code, reason = "it only checks the types")]
pub(super) struct Set {
    context: Option<AnyMapping>,
    values: Option<AnyMapping>,
    assignments: Option<AnyList>,
}

pub(super) fn set(_: Set, parameters: Json) -> Computed {
    let [context, values, assignments] = ["context", "values", "assignments"].map(|name| parameters.get_or_null(name));
    let has_key =
        |assignment: &Json| matches!(assignment.get_or_null("key").kind(), Kind::Text | Kind::Number | Kind::Boolean);
    check_items("set", "assignments", &assignments, |each| each.kind() == Kind::Mapping, "a mapping")?;
    if let Some(index) = assignments.items().position(|each| !has_key(&each)) {
        return Err(refuse(format!("`set` got a bad parameter `assignments[{index}]`: it needs a `key` of text")));
    }
    // An assignment whose template has no value is left out, as a key of `values` is.
    let assigned = assignments
        .items()
        .filter_map(|each| Some((each.get("key")?.as_text().into_owned().into(), each.get("value")?)));
    Ok(Json::merged(context.members().chain(values.members()).chain(assigned)))
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it only checks the type")]
pub(super) struct Merge {
    inputs: AnyList,
}

pub(super) fn merge(_: Merge, parameters: Json) -> Computed {
    let inputs = parameters.get_or_null("inputs");
    // `null` stands where a template had no value, as for a node that was skipped.
    check_items("merge", "inputs", &inputs, |input| matches!(input.kind(), Kind::Mapping | Kind::Null), "a mapping")?;
    let owned = |input: Json| Vec::from_iter(input.members().map(|(key, value)| (key.into_owned(), value)));
    Ok(Json::merged(inputs.items().flat_map(owned)))
}

fn check_items(id: &str, name: &str, list: &Json, fits: impl Fn(&Json) -> bool, wanted: &str) -> Result<(), StepError> {
    match list.items().enumerate().find(|(_, item)| !fits(item)) {
        Some((index, item)) => Err(refuse(format!(
            "`{id}` got a bad parameter `{name}[{index}]`: it is {}, and must be {wanted}",
            item.kind()
        ))),
        None => Ok(()),
    }
}

#[derive(Deserialize)]
pub(super) struct ValidateJson {
    #[serde(rename = "json_string")]
    _json_string: IgnoredAny,
    schema: Option<Value>,
}

pub(super) async fn validate_json(check: ValidateJson, parameters: Json, step: StepContext) -> Computed {
    let invalid = |problem: String| refuse(problem).with_data(json!({"valid": false}));
    let given = parameters.get_or_null("json_string");
    let parsed = given.as_str().map(|text| Json::parse(&text)).transpose();
    let value = parsed.map_err(|problem| invalid(format!("not valid JSON: {problem}")))?.unwrap_or(given);
    if let Some(schema) = check.schema {
        let schema =
            Schema::new(&schema).map_err(|problem| refuse(format!("`schema` is not a JSON Schema: {problem}")))?;
        let checked = schema.check(&step.parse(&value).await?);
        checked.map_err(|problem| invalid(format!("the JSON does not fit the schema: {problem}")))?;
    }
    Ok(Json::of(&json!({"valid": true})))
}
