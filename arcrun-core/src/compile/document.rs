//! The top-level keys of a workflow.

use serde_json::{Map, Value, json};

use super::keys::{has_kind, report_unknown_keys};
use super::limit;
use super::policy::{DURATION, Keys, positive};
use super::webhook::read_signature;
use crate::base::schema::Schema;
use crate::base::{json, text};
use crate::component::Contract;
use crate::expr::Shape;
use crate::model::{Format, MOST_LABELS, Webhook, is_label_key};
use crate::plan::{Graph, Templated};
use crate::yaml::{Findings, Place};

const KEYS: [&str; 15] = [
    "name",
    "flow",
    "config",
    "description",
    "input_schema",
    "vars",
    "output",
    "expose",
    "idempotency_key",
    "webhook",
    "limit",
    "timeout",
    "on_failure",
    "on_pause",
    "labels",
];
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
    let webhook = field("webhook", "a mapping").and_then(Value::as_object);
    let labels = field("labels", "a mapping").and_then(Value::as_object);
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
    graph.output = top
        .get("output")
        .filter(|output| !output.is_null())
        .map(|output| Templated::new(Shape::parse(output, &Place::top("output"), findings)));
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
        (graph.run_key, graph.format) = (Some(Templated::new(shape)), graph.format.max(Format::SECOND));
    }
    // A `webhook` whose lines were lost must not count as left out, which would lift its check.
    if top.get("webhook").is_some_and(Value::is_null) {
        let fix = "write it like {verify: github, secret: NAME}, or {} for a sender that does not sign";
        findings.error("invalid_webhook", Place::top("webhook").key(), "`webhook` is empty", fix);
    }
    if let Some(entry) = webhook {
        let webhook = Webhook { signature: read_signature(entry, findings), has_own_key: run_key.is_some() };
        (graph.webhook, graph.format) = (Some(webhook), graph.format.max(Format::SECOND));
    }
    if let Some(labels) = labels {
        (graph.labels, graph.format) = (Some(read_labels(labels, findings)), graph.format.max(Format::SECOND));
    }
    read_coordination(value, graph, findings);
    if value["flow"].is_null() || flow.is_some_and(Vec::is_empty) {
        let fix = format!("write `{FLOW_EXAMPLE}`");
        findings.error("missing_key", Place::top("flow").key(), "the workflow has no `flow`", fix);
        return None;
    }
    Some(Document { flow: flow?, config })
}

fn read_coordination(written: &Value, graph: &mut Graph, findings: &mut Findings) {
    graph.limit = written.get("limit").map(|written| limit::of_executions(written, graph.name.clone(), findings));
    graph.has_limits = graph.limit.is_some();
    let mut keys = Keys { owner: "the workflow", written, place: Place::default(), findings };
    graph.timeout = keys.get("timeout", DURATION, positive);
    let name = |value: &Value| value.as_str().filter(|name| text::is_name(name)).map(String::from);
    graph.on_failure = keys.get("on_failure", "the name of a pushed workflow", name);
    graph.on_pause = keys.get("on_pause", "the name of a pushed workflow", name);
    if graph.limit.is_some() || graph.timeout.is_some() || graph.on_failure.is_some() || graph.on_pause.is_some() {
        graph.format = graph.format.max(Format::SECOND);
    }
}

fn read_labels(written: &Map<String, Value>, findings: &mut Findings) -> Templated {
    let mut labels = Vec::new();
    for (key, value) in written {
        let place = Place::top("labels").join(key);
        let problem = match value {
            _ if !is_label_key(key) => Some("has a name of other than letters, digits, `_`, `-` and `.`".into()),
            Value::Array(_) | Value::Object(_) | Value::Null => Some(format!("is {}", json::kind(value))),
            _ => (labels.len() == MOST_LABELS).then(|| format!("is past the limit of {MOST_LABELS} labels")),
        };
        if let Some(problem) = problem {
            let fix = r#"write it like order: "{{input.id}}", with the quotes"#;
            findings.error("invalid_label", place.clone().key(), format!("the label `{key}` {problem}"), fix);
        }
        labels.push((key.clone(), Shape::parse(value, &place, findings)));
    }
    Templated::new(Shape::Map(labels))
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
