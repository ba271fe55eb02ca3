//! What a preview knows, and what it does not make up.

use serde_json::json;

use crate::support::*;

#[test]
fn a_preview_reads_on_request_and_never_writes() {
    let sandbox = Sandbox::new();
    let get = |path: &str| json!({"component": "http_request", "url": format!("$BASE/{path}")});
    sandbox.workflow("reading", &["input >> PIPE >> get"], json!({"get": get("inner")}));
    sandbox
        .workflow("writing", &["input >> PIPE >> post"], json!({"post": "/never"}))
        .json("push reading.yaml writing.yaml", 0);
    let body = json!({"a": "{{get.body}}", "b": "{{reading.sub_result.data.data.body}}", "c": "{{writing.status}}", "d": "{{input.none}}"});
    let config = json!({"get": get("outer"), "post": {"component": "http_request", "method": "post", "url": "$BASE/never", "body_json": body}});
    sandbox.workflow(
        "w",
        &[
            "get >> SUBFLOW >> reading",
            "get >> SUBFLOW >> writing",
            "reading >> PIPE >> post",
            "writing >> PIPE >> post",
            "input >> PIPE >> get",
        ],
        config,
    );
    let last = |flag| sandbox.json(&format!("preview w.yaml {flag}"), 0)["data"]["steps"][4].take();
    assert_eq!((&last("")["input"]["body_json"]["a"], sandbox.paths().len()), (&json!("{{get.body}}"), 0));
    let post = last("--read");
    assert_eq!(post["input"]["body_json"], json!({"a": "/outer", "b": "/inner", "c": "{{writing.status}}"}));
    assert_eq!((sandbox.paths(), &post["status"]), (vec!["/outer".into(), "/inner".into()], &json!("would_run")));
    assert_eq!(sandbox.json("executions", 0)["data"]["executions"], json!([]));

    sandbox.json("run w.yaml --id x", 0);
    let noted = json!(["`d` was left out, since {{input.none}} has no value"]);
    assert_eq!([&post["notes"], &sandbox.json("trace x", 0)["data"]["steps"][4]["notes"]], [&noted; 2]);
}

#[test]
fn a_preview_counts_only_the_items_that_it_knows() {
    let sandbox = Sandbox::new();
    for (relation, body, count) in [
        ("FOREACH x IN get.json.items", json!({"component": "set"}), json!("{{get.results.length}}")),
        ("REPEAT x UNTIL(json.done)", json!("/poll"), json!("{{get.results.length}}")),
        ("FOREACH x IN input.items", json!("/each"), json!(2)),
    ] {
        let config = json!({"get": "/get", "each": body, "tell": {"component": "http_request", "url": "$BASE", "body": "{{get.results.length}}"}});
        sandbox.workflow(
            "w",
            &["input >> PIPE >> get", &format!("get >> {relation} >> each"), "get >> ON_SUCCESS >> tell"],
            config,
        );
        let steps = sandbox.json(r#"preview w.yaml --input '{"items": [1, 2]}'"#, 0)["data"]["steps"].take();
        assert_eq!(steps.as_array().unwrap().last().unwrap()["input"]["body"], count, "{relation}");
    }
}
