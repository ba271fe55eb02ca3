//! Components whose parameters' schema is derived from their type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Component, Contract, StepContext, component_fn};
use crate::model::StepError;

/// Like [`component_fn`], and gives the contract the input schema of `P`. It needs the feature `schemars`.
///
/// The compiler then refuses a parameter that `P` lacks, a missing one, and a literal of the wrong type.
pub fn typed_component_fn<P, D, F, Call>(contract: Contract, call: F) -> impl Component
where
    P: DeserializeOwned + JsonSchema + 'static,
    D: Serialize,
    F: Fn(P, StepContext) -> Call + Send + Sync + 'static,
    Call: Future<Output = Result<D, StepError>> + Send,
{
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<P>().to_value();
    refuse_unknown_keys(&mut schema);
    component_fn(contract.with_input_schema(schema), call)
}

/// Serde ignores a key that a struct lacks, and in a workflow that is a misspelling.
fn refuse_unknown_keys(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // With a flattened enum, the struct and each variant know only some of the keys.
    if schema.contains_key("properties") && ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.contains_key(*key)) {
        return;
    }
    if schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs", Value::Object(schemas)) => schemas.values_mut().for_each(refuse_unknown_keys),
            ("oneOf" | "anyOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(refuse_unknown_keys)
            }
            ("items" | "additionalProperties", inner) => refuse_unknown_keys(inner),
            _ => {}
        }
    }
}
