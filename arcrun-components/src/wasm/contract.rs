//! The contract file of a module.

use arcrun_core::internal::{Schema, as_text, parse_json};
use arcrun_core::{Author, Contract, Definition, Effect, Error, ErrorKind, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContractFile {
    canonical_id: String,
    input_schema: Value,
    output_schema: Value,
    display_name: Option<String>,
    description: Option<String>,
    category: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    aliases: Vec<String>,
    effect: Option<Effect>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub constraints: Constraints,
    #[serde(default)]
    gherkin_tests: Vec<GherkinTest>,
    // Accepted and not used: a component's version is the hash of its contract and its module.
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    #[serde(rename = "wasi_target")]
    _wasi_target: Option<IgnoredAny>,
    #[serde(rename = "stability")]
    _stability: Option<IgnoredAny>,
    #[serde(rename = "runtime_compat")]
    _runtime_compat: Option<IgnoredAny>,
    #[serde(rename = "config_example")]
    _config_example: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Capabilities {
    /// The hosts that it may call.
    pub http: Vec<String>,
}

/// Other keys describe the module to its readers, and limit nothing.
#[derive(Default, Deserialize)]
pub(super) struct Constraints {
    pub timeout_ms: Option<usize>,
    pub memory_bytes: Option<usize>,
    pub max_output_bytes: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GherkinTest {
    scenario: String,
    given: Value,
    then_contains: Value,
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("the contract cannot be used: {problem}"), "correct the contract")
}

impl ContractFile {
    pub fn of(definition: &Definition) -> Result<Self> {
        Self::deserialize(&definition.body).map_err(invalid)
    }

    pub fn into_contract(self, author: Author) -> Result<Contract> {
        let uses_http = !self.capabilities.http.is_empty();
        let effect = self.effect.unwrap_or(if uses_http { Effect::Write } else { Effect::Pure });
        if uses_http && effect == Effect::Pure {
            return Err(invalid("a module with the `http` capability has the effect `read` or `write`, not `pure`"));
        }
        for (name, schema) in [("input_schema", &self.input_schema), ("output_schema", &self.output_schema)] {
            Schema::new(schema).map_err(|problem| invalid(format!("`{name}` is not a JSON Schema: {problem}")))?;
        }
        // A schema with `success` in it describes the whole output, and not only its `data`.
        let properties = &self.output_schema["properties"];
        let data_schema = if properties.get("success").is_some() {
            properties.get("data").cloned()
        } else {
            Some(self.output_schema)
        };
        let contract = Contract::new(self.canonical_id, "", effect)
            .with_description(self.description.or(self.display_name).unwrap_or_default())
            .with_aliases(self.aliases)
            .with_tags(self.tags.into_iter().chain(self.category))
            .with_input_schema(self.input_schema)
            .with_output_schema(data_schema.unwrap_or_else(|| serde_json::json!({})))
            // A module sees a credential's value and could print it in any disguise, so an agent's module gets none.
            .checking_hosts(uses_http && author == Author::Person);
        self.gherkin_tests.into_iter().try_fold(contract, |contract, GherkinTest { scenario, given, then_contains }| {
            let given = parse_json(&as_text(&given))
                .map_err(|problem| invalid(format!("the `given` of `{scenario}` is not JSON: {problem}")))?;
            Ok(contract.with_check(scenario, given, as_text(&then_contains)))
        })
    }
}
