//! The part of a kept store that has format 2: files, labels, events, limits, undos, hooks and an agent's turns.

use serde_json::{Value, json};

use crate::support::*;

const IDS: [&str; 3] = ["holder", "waiter", "agent"];

pub fn fill(sandbox: &Sandbox) -> Value {
    let note =
        |page| json!({"component": "desk_note", "page": page, "policy": {"limit": {"key": "desk", "rate": "100/s"}}});
    let hook = json!({"name": "tell", "flow": ["input >> PIPE >> done"]});
    let saga = json!({"name": "saga", "labels": {"order": "{{execution.id}}"}, "limit": {"concurrency": 1}, "on_pause": "tell",
        "flow": ["hold >> ON_UNDO >> release", "hold >> ON_SUCCESS >> paid", "paid >> ON_SUCCESS >> ask", "ask >> ON_SUCCESS >> save"],
        "config": {"hold": note("hold"), "release": note("release"), "paid": {"component": "wait_event", "name": "paid-{{execution.id}}"},
            "ask": {"component": "user_fill_up"}, "save": {"component": "write_file", "path": "logo-copy.png", "content": "{{input.logo}}"}}});
    for workflow in [hook, saga] {
        sandbox.write("new.yaml", &workflow.to_string()).json("push new.yaml", 0);
    }
    std::fs::write(sandbox.path("logo.png"), [0x89, 0, 0xff]).unwrap();
    sandbox.json("run saga --id holder --file logo=logo.png", 3);
    sandbox.json("event send paid-holder --data 1", 0);
    sandbox.json("resume holder", 3);
    sandbox.json("run saga --id waiter --file logo=logo.png --detach", 0);
    sandbox.json("event send paid-waiter --data 2", 0);

    let call = json!({"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}});
    let reply = json!({"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "content": null, "tool_calls": [call]}}]});
    let model = sandbox.serve_too(axum::Router::new().fallback(async move || axum::Json(reply.clone())));
    let helper = json!({"component": "agent", "base_url": model, "model": "m", "prompt": "Help.",
        "tools": {"refund": {"description": "Refunds.", "schema": {"type": "object"}}}});
    let flow = ["input >> ON_SUCCESS >> helper", "helper >> TOOL refund >> ask"];
    sandbox.workflow("agent", &flow, json!({"helper": helper, "ask": {"component": "user_fill_up"}}));
    sandbox.json("run agent.yaml --id agent", 3);
    replies(sandbox)
}

pub fn replies(sandbox: &Sandbox) -> Value {
    let lines = IDS.into_iter().flat_map(|id| ["status", "logs", "trace"].map(|command| format!("{command} {id}")));
    lines.chain(["limits".into()]).map(|line| (line.clone(), sandbox.json(&line, 0)["data"].take())).collect()
}

pub fn assert_goes_on(sandbox: &Sandbox) {
    assert_eq!(sandbox.json("executions --label order=holder", 0)["data"]["executions"][0]["execution_id"], "holder");
    let file = sandbox.status("holder")["input"]["logo"]["$file"].take();
    assert_eq!(
        sandbox.command(&format!("file get {}", file.as_str().unwrap())).output().unwrap().stdout,
        [0x89, 0, 0xff]
    );
    assert_eq!(sandbox.json("cancel holder", 0)["data"]["undone"], json!(["hold"]));
    assert_eq!(sandbox.json("resume waiter", 3)["data"]["pauses"][0]["path"], "ask");
    assert_eq!(sandbox.json("cancel agent", 0)["data"]["status"], "cancelled");
}
