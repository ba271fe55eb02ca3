//! Workflows with `expose: true`, each as a tool of its own.

use arcrun_core::internal::{Json, as_typed};
use arcrun_core::{Engine, Page, Result, WorkflowRow};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use crate::catalog::Effect;

pub(crate) const PREFIX: &str = "workflow_";
/// Many clients refuse the whole list over one name that is longer, or is not ASCII.
const LONGEST_NAME: usize = 64;

pub(crate) struct Exposed(pub WorkflowRow);

impl Exposed {
    pub async fn all(engine: &Engine) -> Result<Vec<Self>> {
        let rows = engine.workflows(Page::new().limit(usize::MAX)).await?.rows;
        Ok(rows.into_iter().filter(|row| row.exposed).map(Self).collect())
    }

    pub fn tool_name(&self) -> String {
        let name = format!("{PREFIX}{}", self.0.name);
        if name.is_ascii() && name.len() <= LONGEST_NAME {
            return name;
        }
        let start: String = name.chars().filter(char::is_ascii).take(LONGEST_NAME - 8).collect();
        format!("{start}{:08x}", crc32fast::hash(name.as_bytes()))
    }

    pub fn tool(&self) -> Tool {
        let description = self.0.description.clone().unwrap_or_else(|| format!("Runs the workflow `{}`.", self.0.name));
        Tool::new(self.tool_name(), description, self.schema()).with_annotations(Effect::Act.annotations())
    }

    pub fn input(&self, arguments: &Json) -> Json {
        let schema = Value::from(self.schema());
        let input = Json::mapping(
            arguments.members().map(|(name, value)| (name.clone(), as_typed(value, &schema["properties"][&*name]))),
        );
        if self.takes_an_object() { input } else { input.get_or_null("input") }
    }

    fn takes_an_object(&self) -> bool {
        self.0.input_schema.as_ref().and_then(|schema| schema.get("type")).is_none_or(|kind| {
            kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&"object".into()))
        })
    }

    /// Clients want an object with no choice at its top, and an object for each property. The engine checks the whole schema.
    fn schema(&self) -> Map<String, Value> {
        let own = self.0.input_schema.clone().unwrap_or_else(|| json!({}));
        let mut schema = if self.takes_an_object() {
            own
        } else {
            json!({"$defs": own["$defs"], "definitions": own["definitions"], "properties": {"input": own}, "required": ["input"]})
        };
        let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
        properties.retain(|_, property| *property != false);
        properties.values_mut().filter(|property| !property.is_object()).for_each(|property| *property = json!({}));
        (schema["type"], schema["properties"]) = ("object".into(), properties.into());
        let is_choice = |key: &str| matches!(key, "oneOf" | "anyOf" | "allOf" | "not" | "enum" | "const" | "$ref");
        let keys = schema.as_object().into_iter().flatten().filter(|(key, value)| !value.is_null() && !is_choice(key));
        keys.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}
