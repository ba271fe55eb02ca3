//! The top-level keys of a workflow.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::base::schema::Schema;
use crate::base::{json, text};
use crate::component::Contract;
use crate::expr::Shape;
use crate::model::Format;
use crate::plan::{Graph, Templated};
use crate::yaml::{Findings, Place};

const KEYS: [&str; 9] =
    ["name", "flow", "config", "description", "input_schema", "vars", "output", "expose", "idempotency_key"];
const FLOW_EXAMPLE: &str = r#"flow: ["input >> ON_SUCCESS >> first_node"]"#;

/// The parts that later passes read.
pub(super) struct Document<'a> {
    pub flow: &'a [Value],
    pub config: Option<&'a Map<String, Value>>,
}

pub(super) fn read<'a>(value: &'a Value, graph: &mut Graph, findings: &mut Findings) -> Option<Document<'a>> {
    let Some(top) = value.as_object() else {
        let found = if value.is_null() { "empty" } else { json::kind(value) };
        let message = format!("a workflow is a mapping with `name` and `flow`, and this file is {found}");
        findings.error("wrong_type", Place::default(), message, format!("write `name: hello` and `{FLOW_EXAMPLE}`"));
        return None;
    };
    report_unknown_keys(top, &KEYS, &Place::default(), "a workflow", findings);
    let mut field = |key: &str, wanted: &str| {
        let value = top.get(key).filter(|value| !value.is_null())?;
        has_kind(value, wanted, Place::top(key), &format!("`{key}`"), findings).then_some(value)
    };
    graph.description = field("description", "text").and_then(Value::as_str).map(Into::into);
    graph.vars = field("vars", "a mapping").and_then(Value::as_object).cloned().unwrap_or_default();
    graph.is_exposed = field("expose", "a boolean").is_some_and(|expose| expose == true);
    let run_key = field("idempotency_key", "text");
    let input_schema = field("input_schema", "a mapping");
    let config = field("config", "a mapping").and_then(Value::as_object);
    let flow = field("flow", "a list").and_then(Value::as_array);

    graph.name = read_name(&value["name"], findings);
    graph.input_schema = input_schema.and_then(|schema| match Schema::new(schema) {
        Ok(compiled) => Some((schema.clone(), compiled)),
        Err(problem) => {
            let message = format!("`input_schema` is not a JSON Schema: {problem}");
            let fix = "write it like {type: object, properties: {id: {type: string}}}";
            findings.error("invalid_schema", Place::top("input_schema").key(), message, fix);
            None
        }
    });
    graph.output = top.get("output").filter(|output| !output.is_null()).map(|output| Templated {
        shape: Shape::parse(output, &Place::top("output"), findings),
        roots: BTreeMap::new(),
    });
    if let Some(key) = run_key {
        let shape = Shape::parse(key, &Place::top("idempotency_key"), findings);
        if matches!(shape, Shape::Literal(_)) && !findings.has_errors() {
            let message = "`idempotency_key` is the same for every run, so only the first run starts";
            findings.warning(
                "constant_key",
                Place::top("idempotency_key"),
                message,
                r#"write it like "order-{{input.id}}""#,
            );
        }
        (graph.run_key, graph.format) =
            (Some(Templated { shape, roots: BTreeMap::new() }), graph.format.max(Format::SECOND));
    }
    if value["flow"].is_null() || flow.is_some_and(Vec::is_empty) {
        let fix = format!("write `{FLOW_EXAMPLE}`");
        findings.error("missing_key", Place::top("flow").key(), "the workflow has no `flow`", fix);
        return None;
    }
    Some(Document { flow: flow?, config })
}

fn read_name(value: &Value, findings: &mut Findings) -> String {
    let name = json::as_text(value);
    if value.is_null() {
        findings.error("missing_key", Place::top("name"), "the workflow has no `name`", "add `name: my_workflow`");
    } else if !text::is_name(&name) || value.is_boolean() {
        let message = format!("`{name}` cannot be a workflow's name");
        findings.error(
            "invalid_name",
            Place::top("name").word(&name),
            message,
            "use only letters, digits, `_` and `-`",
        );
    }
    name.into()
}

/// `wanted` is a word of [`json::kind`].
pub(super) fn has_kind(value: &Value, wanted: &str, place: Place, what: &str, findings: &mut Findings) -> bool {
    let found = json::kind(value);
    if found != wanted {
        let message = format!("{what} must be {wanted}, and is {found}");
        findings.error("wrong_type", place.key(), message, format!("write {wanted} here"));
    }
    found == wanted
}

pub(super) fn report_unknown_keys(
    map: &Map<String, Value>,
    known: &[&str],
    place: &Place,
    owner: &str,
    findings: &mut Findings,
) {
    for key in map.keys().filter(|key| !known.contains(&key.as_str())) {
        let fix = text::suggest(key, known.iter().copied());
        findings.error("unknown_key", place.join(key).key(), format!("{owner} has no key `{key}`"), fix);
    }
}

/// A JSON Schema of workflow files that use these components, for editors.
pub fn workflow_schema(contracts: &[Contract]) -> Value {
    let mut schema = json::parse_unchecked::<Value>(include_bytes!("workflow.schema.json")).unwrap_or_default();
    let ids: Vec<_> = contracts.iter().map(|contract| contract.id()).collect();
    // Any parameter may be a template, so an editor is given names and descriptions, and no types.
    let parameters = contracts.iter().map(|contract| {
        let properties = contract.input_schema()["properties"].as_object().into_iter().flatten();
        let described: Map<_, _> = properties
            .map(|(name, schema)| (name.clone(), json!({"description": schema["description"].as_str().unwrap_or("")})))
            .collect();
        json!({
            "if": {"required": ["component"], "properties": {"component": {"const": contract.id()}}},
            "then": {"description": contract.description(), "properties": described},
        })
    });
    schema["$defs"]["node"]["allOf"] = parameters.collect();
    schema["$defs"]["node"]["properties"]["component"]["examples"] = ids.into();
    schema
}
