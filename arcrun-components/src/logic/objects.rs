//! `set`, `merge` and `validate_json`.

use arcrun_core::internal::{Schema, parse_json};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::result::Computed;
use crate::parameters::Text;
use crate::support::refuse;

type Object = Map<String, Value>;

#[derive(Deserialize)]
pub(super) struct Set {
    context: Option<Object>,
    values: Option<Object>,
    assignments: Option<Vec<Assignment>>,
}

#[derive(Deserialize)]
struct Assignment {
    key: Text,
    #[serde(flatten)]
    rest: Object,
}

pub(super) fn set(set: Set) -> Computed {
    // An assignment whose template has no value is left out, as a key of `values` is.
    let assigned =
        set.assignments.into_iter().flatten().filter_map(|mut each| Some((each.key.0, each.rest.remove("value")?)));
    Ok(set.context.into_iter().chain(set.values).flatten().chain(assigned).collect::<Object>().into())
}

#[derive(Deserialize)]
pub(super) struct Merge {
    /// `null` stands where a template had no value, as for a node that was skipped.
    inputs: Vec<Option<Object>>,
}

pub(super) fn merge(merge: Merge) -> Computed {
    Ok(merge.inputs.into_iter().flatten().flatten().collect::<Object>().into())
}

#[derive(Deserialize)]
pub(super) struct ValidateJson {
    json_string: Value,
    schema: Option<Value>,
}

pub(super) fn validate_json(check: ValidateJson) -> Computed {
    let invalid = |problem: String| refuse(problem).with_data(json!({"valid": false}));
    let value = match check.json_string {
        Value::String(text) => parse_json(&text).map_err(|problem| invalid(format!("not valid JSON: {problem}")))?,
        parsed => parsed,
    };
    if let Some(schema) = check.schema {
        let schema =
            Schema::new(&schema).map_err(|problem| refuse(format!("`schema` is not a JSON Schema: {problem}")))?;
        schema.check(&value).map_err(|problem| invalid(format!("the JSON does not fit the schema: {problem}")))?;
    }
    Ok(json!({"valid": true}))
}
