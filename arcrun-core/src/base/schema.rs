//! JSON Schemas: for inputs, parameters and answers.

use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::json::{Json, Kind};
use super::text;

/// A compiled JSON Schema. It never fetches a `$ref`.
#[derive(Debug, Clone)]
pub struct Schema(Arc<Validator>);

impl Schema {
    /// Compiles a schema, or says why it is none.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(|validator| Self(validator.into())).map_err(|error| describe(&error))
    }

    /// Checks a value. The error lists the first mismatches, each with its place.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        // Listing the mismatches builds them all, which in a large value can be millions.
        if is_large(value) {
            return self.0.validate(value).map_err(|error| describe(&error));
        }
        let problems: Vec<_> = self.mismatches(value).take(10).map(|error| describe(&error)).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
    }

    pub(crate) fn mismatches<'a>(&'a self, value: &'a Value) -> impl Iterator<Item = ValidationError<'a>> {
        self.0.iter_errors(value)
    }
}

fn is_large(value: &Value) -> bool {
    fn count(value: &Value) -> usize {
        1 + value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(|map| map.values()))
            .map(count)
            .sum::<usize>()
    }
    count(value) > 10_000
}

/// The keys that lead to the value at fault.
pub(crate) fn place(error: &ValidationError<'_>) -> Vec<String> {
    error.instance_path().segments().map(|segment| segment.to_string()).collect()
}

pub(crate) fn describe(error: &ValidationError<'_>) -> String {
    let shown = text::cut(&error.instance().to_string(), 60);
    let problem = match error.kind() {
        ValidationErrorKind::Enum { options } => format!("{shown} is not one of {options}"),
        ValidationErrorKind::AnyOf { .. } => format!("{shown} has none of the allowed forms"),
        _ => error.masked_with(shown).to_string(),
    };
    match place(error).join(".") {
        place if place.is_empty() => problem,
        place => format!("`{place}`: {problem}"),
    }
}

/// Adds the top-level `default`s of `schema` that `value` lacks.
pub(crate) fn with_defaults(schema: &Value, value: &Json) -> Json {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let lacking = properties.filter(|(name, _)| value.kind() == Kind::Mapping && value.get(name).is_none());
    let defaults: Vec<_> =
        lacking.filter_map(|(name, property)| Some((name.into(), Json::of(property.get("default")?)))).collect();
    if defaults.is_empty() { value.clone() } else { Json::mapping(value.members().chain(defaults)) }
}

/// Reads text as JSON where the `type` of its schema asks for anything else. For forms, which have only text.
pub fn as_typed(value: Json, schema: &Value) -> Json {
    let wants_other = match &schema["type"] {
        Value::String(kind) => kind != "string",
        Value::Array(kinds) => kinds.iter().all(|kind| kind != "string"),
        _ => schema["enum"].as_array().is_some_and(|choices| choices.iter().all(|choice| Json::of(choice) != value)),
    };
    value.as_str().filter(|_| wants_other).and_then(|text| Json::parse(&text).ok()).unwrap_or(value)
}
