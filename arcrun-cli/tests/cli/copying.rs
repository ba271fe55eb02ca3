//! `arcrun copy`, of a store whose executions are in mid-flight.

use serde_json::json;

use crate::postgres_server::Postgres;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn a_store_with_files_events_limits_and_pauses_goes_on_in_postgres() {
    let (mut sandbox, server) = (Sandbox::new(), Postgres::start());
    let picture = Vec::from_iter((0..3_000_000_u32).map(|number| number.wrapping_mul(number) as u8));
    std::fs::write(sandbox.path("a.png"), &picture).unwrap();
    let order = json!({"name": "order", "limit": {"concurrency": 1}, "labels": {"shop": "tea"},
        "flow": ["input >> PIPE >> ask", "ask >> PIPE >> paid", "paid >> PIPE >> save"], "output": "{{paid.data}}",
        "config": {"ask": {"component": "user_fill_up"}, "paid": {"component": "wait_event", "name": "paid-{{execution.id}}"},
            "save": {"component": "write_file", "path": "{{execution.id}}.png", "content": "{{input.logo}}"}}});
    sandbox.write("order.yaml", &order.to_string()).json("push order.yaml", 0);
    sandbox.json("run order --id first --file logo=a.png", 3);
    sandbox.json("run order --id second --file logo=a.png --detach", 0);
    sandbox.json("event send paid-first --data 7", 0);

    // Killed in its second call, while it holds the one place of that step.
    let call = json!({"component": "http_request", "url": "$BASE/{{page}}", "policy": {"limit": {"key": "api", "concurrency": 1}}});
    sandbox.workflow("calls", &["input >> FOREACH page >> call"], json!({"call": call}));
    sandbox.json(r#"run calls.yaml --id killed --input '{"pages": ["a", "hang", "c"]}' --detach"#, 0);
    let worker = sandbox.worker("");
    until(|| sandbox.paths().len() == 2 && sandbox.status("second")["waiting_for"][0]["key"] == "order");
    let copy = format!("copy --to {}", server.url);
    assert!(sandbox.json(&copy, 1)["human_message"].as_str().unwrap().contains("worker"));
    worker.kill();

    let seen = |sandbox: &Sandbox| {
        ["executions --label shop=tea", "status first", "logs killed"].map(|line| sandbox.json(line, 0)["data"].take())
    };
    let before = seen(&sandbox);
    assert_eq!(sandbox.json(&copy, 0)["data"]["executions"], 3);
    let again = sandbox.json(&copy, 1).to_string();
    assert!(again.contains("not empty") && !again.contains("p%40ss"), "{again}");
    sandbox.store = server.url.clone();
    assert_eq!(seen(&sandbox), before);

    let _worker = sandbox.worker(&format!("--allow-dir {}", sandbox.folder.path().display()));
    until(|| sandbox.status("killed")["status"] == "succeeded");
    assert_eq!(sandbox.paths(), ["/a", "/hang", "/hang", "/c"]);
    assert_eq!(sandbox.requests()[1].1, sandbox.requests()[2].1);
    assert_eq!(sandbox.status("second")["waiting_for"][0]["key"], "order");
    assert_eq!(sandbox.json("resume first --data true", 0)["data"]["output"], 7);
    assert!(std::fs::read(sandbox.path("first.png")).unwrap() == picture);
    until(|| sandbox.status("second")["pauses"][0]["path"] == "ask");
}
