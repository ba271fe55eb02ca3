//! The built-in tools as `tools.yaml` describes them.

use std::sync::LazyLock;

use arcrun_core::internal::from_yaml;
use rmcp::model::{Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub(crate) const PREFIX: &str = "arcrun_";
pub(crate) const OLD_PREFIX: &str = "u6u_";

pub(crate) static CATALOG: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| {
    from_yaml("the tools", include_str!("tools.yaml")).expect("the file is fixed, and a test calls every tool")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolSpec {
    pub name: String,
    effect: Effect,
    description: String,
    #[serde(default)]
    pub required: Vec<String>,
    #[serde(default)]
    pub parameters: Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    Read,
    /// May read from outside.
    Fetch,
    /// Adds to the store.
    Write,
    /// Takes from the store, or replaces what is there.
    Destructive,
    /// Runs steps, which may do anything outside.
    Act,
}

impl Effect {
    pub fn annotations(self) -> ToolAnnotations {
        let is_destructive = matches!(self, Self::Destructive | Self::Act);
        ToolAnnotations::new()
            .read_only(matches!(self, Self::Read | Self::Fetch))
            .destructive(is_destructive)
            .open_world(matches!(self, Self::Fetch | Self::Act))
    }
}

impl ToolSpec {
    pub fn schema(&self) -> Map<String, Value> {
        let mut schema =
            Map::from_iter([("type".into(), json!("object")), ("properties".into(), json!(self.parameters))]);
        schema.extend((!self.required.is_empty()).then(|| ("required".into(), json!(self.required))));
        schema
    }

    pub fn tool(&self) -> Tool {
        Tool::new(format!("{PREFIX}{}", self.name), self.description.clone(), self.schema())
            .with_annotations(self.effect.annotations())
    }
}

/// Finds a tool by its name, with either prefix.
pub(crate) fn spec_of(tool: &str) -> Option<&'static ToolSpec> {
    let name = tool.strip_prefix(PREFIX).or(tool.strip_prefix(OLD_PREFIX))?;
    CATALOG.iter().find(|spec| spec.name == name)
}
