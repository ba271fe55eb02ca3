//! Asks a pause's question: field by field if its schema is an object, else in one line.

use std::io::{self, Write};

use arcrun_core::Pause;
use arcrun_core::internal::{Json, as_text};
use serde_json::Value;

use crate::output::without_controls;

/// `None` if the person leaves the question open.
pub async fn ask(pause: Pause) -> Option<Json> {
    let (answer, answered) = tokio::sync::oneshot::channel();
    // A plain thread, since a read of stdin cannot be stopped and must not hold up the exit.
    std::thread::Builder::new().spawn(move || answer.send(converse(&pause))).ok()?;
    answered.await.ok()?
}

fn converse(pause: &Pause) -> Option<Json> {
    let (schema, prompt) =
        (pause.schema.clone().unwrap_or_default(), pause.prompt.as_deref().unwrap_or("An answer is needed."));
    writeln!(io::stderr(), "{}: {}\n(Ctrl-D leaves it open.)", pause.path, without_controls(prompt)).ok()?;
    let Some(fields) = schema["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        return field("answer", &schema, true)?;
    };
    let mut answer = Vec::new();
    for (name, wanted) in fields {
        let is_required = schema["required"].as_array().is_some_and(|required| required.iter().any(|key| key == name));
        answer.extend(field(name, wanted, is_required)?.map(|value| (name.clone(), value)));
    }
    Some(Json::mapping(answer))
}

/// `None` at the end of input, and `Some(None)` for an optional field that is left empty.
fn field(name: &str, schema: &Value, is_required: bool) -> Option<Option<Json>> {
    let choices = schema["enum"].as_array().map(|choices| choices.iter().map(as_text).collect::<Vec<_>>().join("/"));
    let kind = choices.or(schema["type"].as_str().map(|kind| kind.replace("boolean", "y/n")));
    let default =
        schema.get("default").map(|default| format!("default {default}")).or((!is_required).then(|| "optional".into()));
    let hints: Vec<_> = [schema["description"].as_str().map(Into::into), kind, default].into_iter().flatten().collect();
    let label =
        without_controls(&if hints.is_empty() { name.into() } else { format!("{name} ({})", hints.join(", ")) });
    loop {
        write!(io::stderr(), "  {label}: ").ok()?;
        match (io::stdin().lines().next()?.ok()?.trim(), schema.get("default")) {
            ("", None) if is_required => {}
            ("", default) => return Some(default.map(Json::of)),
            (typed, _) => return Some(Some(read(typed, schema))),
        }
    }
}

/// What is typed is JSON if it can be and the schema does not want text. The engine checks the answer.
fn read(typed: &str, schema: &Value) -> Json {
    match (schema["type"].as_str(), typed.to_lowercase().as_str()) {
        (Some("string"), _) => Json::of(typed),
        (Some("boolean"), "y" | "yes") => true.into(),
        (Some("boolean"), "n" | "no") => false.into(),
        _ => Json::parse(typed).unwrap_or_else(|_| Json::of(typed)),
    }
}
