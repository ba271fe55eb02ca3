//! A call's arguments, checked against its tool's schema.

use arcrun_core::internal::{Json, Kind, Schema, as_typed, suggest};
use arcrun_core::{Error, ErrorKind, Result};
use serde_json::{Map, Value};

use crate::catalog::{PREFIX, ToolSpec};

#[derive(Default)]
pub(crate) struct Arguments {
    pub parsed: Map<String, Value>,
    /// With every digit of each number.
    pub exact: Json,
}

impl Arguments {
    /// Clients send an object as a JSON string, a document as an object, and `null` for what they leave out.
    pub fn read(spec: &ToolSpec, given: &Json) -> Result<Self> {
        let (tool, names) = (format!("{PREFIX}{}", spec.name), spec.parameters.keys().map(String::as_str));
        let mut arguments = Vec::new();
        for (name, value) in given.members().filter(|(_, value)| !value.is_null()) {
            let Some(schema) = spec.parameters.get(&*name) else {
                let fix = format!("{}, and call {tool} again", suggest(&name, names));
                return Err(Error::new(ErrorKind::Invalid, format!("{tool} has no argument `{name}`"), fix));
            };
            let is_document = schema["type"] == "string" && value.kind() != Kind::Text;
            arguments.push((name, if is_document { Json::of(&value.to_string()) } else { as_typed(value, schema) }));
        }
        let exact = Json::mapping(arguments);
        let (arguments, mut schema) = (exact.to_value(), Value::from(spec.schema()));
        // An input is listed as an object, which it nearly always is. Its workflow's own schema decides.
        schema["properties"]["input"] = true.into();
        if let Err(problem) = Schema::new(&schema).and_then(|schema| schema.check(&arguments)) {
            let next = format!("call {tool} again; its arguments are {}", names.collect::<Vec<_>>().join(", "));
            return Err(Error::new(ErrorKind::Invalid, format!("{tool} got bad arguments: {problem}"), next));
        }
        Ok(Self { parsed: serde_json::from_value(arguments).unwrap_or_default(), exact })
    }

    /// An argument that the schema requires.
    pub fn required(&self, name: &str) -> &str {
        self.parsed.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// An empty text counts as left out.
    pub fn text(&self, name: &str) -> Option<&str> {
        Some(self.required(name)).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.parsed.get(name).is_some_and(|value| value == true)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.parsed.get(name).and_then(Value::as_f64).map(|number| number as u64)
    }
}
