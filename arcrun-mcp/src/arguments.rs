//! A call's arguments, checked against its tool's schema.

use arcrun_core::internal::{Schema, as_typed, suggest};
use arcrun_core::{Error, ErrorKind, Result};
use serde_json::{Map, Value};

use crate::catalog::{PREFIX, ToolSpec};

#[derive(Default)]
pub(crate) struct Arguments(pub Map<String, Value>);

impl Arguments {
    /// Clients send an object as a JSON string, a document as an object, and `null` for what they leave out.
    pub fn read(spec: &ToolSpec, given: Map<String, Value>) -> Result<Self> {
        let (tool, names) = (format!("{PREFIX}{}", spec.name), spec.parameters.keys().map(String::as_str));
        let mut arguments = Map::new();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(schema) = spec.parameters.get(&name) else {
                let fix = format!("{}, and call {tool} again", suggest(&name, names));
                return Err(Error::new(ErrorKind::Invalid, format!("{tool} has no argument `{name}`"), fix));
            };
            let is_document = schema["type"] == "string" && !value.is_string();
            arguments.insert(name, if is_document { value.to_string().into() } else { as_typed(value, schema) });
        }
        let (arguments, mut schema) = (Value::from(arguments), Value::from(spec.schema()));
        // An input is listed as an object, which it nearly always is. Its workflow's own schema decides.
        schema["properties"]["input"] = true.into();
        if let Err(problem) = Schema::new(&schema).and_then(|schema| schema.check(&arguments)) {
            let next = format!("call {tool} again; its arguments are {}", names.collect::<Vec<_>>().join(", "));
            return Err(Error::new(ErrorKind::Invalid, format!("{tool} got bad arguments: {problem}"), next));
        }
        Ok(Self(serde_json::from_value(arguments).unwrap_or_default()))
    }

    /// An argument that the schema requires.
    pub fn required(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// An empty text counts as left out.
    pub fn text(&self, name: &str) -> Option<&str> {
        Some(self.required(name)).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == true)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name).and_then(Value::as_f64).map(|number| number as u64)
    }
}
