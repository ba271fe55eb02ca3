//! Forms and queries as the input of a workflow.

use std::collections::HashMap;

use arcrun_core::internal::{Json, Kind, as_typed};
use serde_json::Value;

/// A form has only text and files. Each text gets the type that the schema names, and a name that comes twice makes a list.
pub(crate) fn typed(pairs: Vec<(String, Json)>, schema: &Value) -> Json {
    let (mut names, mut lists) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for (name, value) in &pairs {
        // A browser sends a field that was left blank as nothing, and a ticked box as `on`.
        let value = match (schema["properties"][name]["type"].as_str(), value.as_str().as_deref()) {
            (Some("integer" | "number" | "boolean"), Some("")) => continue,
            (Some("boolean"), Some("on")) => Json::of("true"),
            _ => value.clone(),
        };
        names.extend((!lists.contains_key(name)).then_some(name));
        lists.entry(name).or_default().push(value);
    }
    Json::mapping(names.into_iter().map(|name| {
        let (property, texts) = (&schema["properties"][name], &lists[name]);
        let value = match &texts[..] {
            [text] => Some(as_typed(text.clone(), property))
                .filter(|value| value.kind() == Kind::List || property["type"] != "array"),
            _ => None,
        };
        (name, value.unwrap_or_else(|| Json::list(texts.iter().map(|text| as_typed(text.clone(), &property["items"])))))
    }))
}
