//! Integers past 64 bits, through each component that takes one.

use arcrun_components::{Settings, add_recipe};
use arcrun_core::Run;
use serde_json::{Value, json};

use crate::http::Mock;
use crate::support::*;

const ID: &str = "89000000000000000123";

/// Runs a node on the input `{id, next}`, and gives the text of a template, with the codes of the warnings.
async fn text_of(engine: &arcrun_core::Engine, node: &Value, template: &str) -> (Value, Vec<String>) {
    let workflow = json!({"name": "w", "flow": ["input >> PIPE >> it"], "config": {"it": node}, "output": format!("{{{{{template} | json}}}}")});
    let input = serde_json::value::RawValue::from_string(format!(r#"{{"id": {ID}, "next": 89000000000000000124}}"#));
    let execution = engine.run(Run::new(workflow.to_string()).input(input.unwrap())).await.unwrap();
    let codes = execution.warnings.into_iter().map(|warning| warning.code).filter(|code| code != "resume_degraded");
    (execution.output, codes.collect())
}

#[tokio::test]
async fn a_long_id_keeps_its_digits() {
    let (mock, engine, id, next) =
        (Mock::start().await, engine(Settings::personal()), "{{input.id}}", "{{input.next}}");
    add_recipe(&engine, &format!("{{canonical_id: echo, endpoint: '{}'}}", mock.base)).await.unwrap();
    let url = format!("{}/{id}", mock.base);
    for (node, template) in [
        (
            json!({"component": "http_request", "url": url, "method": "PUT", "query": {"q": id}, "headers": {"x-id": id}, "body_json": [id]}),
            "it.json.0",
        ),
        (json!({"component": "echo", "id": id}), "it.id"),
        (json!({"component": mock.base, "id": id}), "it.id"),
        (json!({"component": "array_ops", "operation": "sort", "input": [next, id]}), "it.result.0"),
        (json!({"component": "array_ops", "operation": "min", "input": [next, id]}), "it.result"),
        (json!({"component": "number_ops", "operation": "subtract", "input": next, "args": {"value": 1}}), "it.result"),
        (
            json!({"component": "filter", "items": [{"k": next}, {"k": id}], "condition": {"key": "k", "value": id}}),
            "it.items.0.k",
        ),
        (
            json!({"component": "switch", "value": id, "cases": [{"match": next, "branch": 1}, {"match": id, "branch": id}]}),
            "it.branch | from_json",
        ),
        (json!({"component": "code", "code": "return input - 1n", "input": next, "integers": "bigint"}), "it.data"),
        (json!({"component": "wait", "ms": 0, "context": {"id": id}}), "it.id"),
        (json!({"component": "parse_data", "format": "json", "from": format!("[{id}]")}), "it.value.0"),
        (json!({"component": "format_data", "format": "ndjson", "rows": [id]}), "it.text | from_json"),
    ] {
        assert_eq!(text_of(&engine, &node, template).await, (ID.into(), Vec::new()), "{node}");
    }
    let first = &mock.take()[0];
    assert_eq!((&first["line"], &first["headers"]["x-id"]), (&json!(format!("PUT /{ID}?q={ID}")), &json!(ID)));

    let stored = json!({"component": "kbdb_create_block", "content": "x", "metadata_json": {"id": id}});
    assert_eq!(text_of(&engine, &stored, "it.success").await.1, ["number_rounded"]);
}
