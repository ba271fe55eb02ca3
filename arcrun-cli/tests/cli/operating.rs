//! Finding, acting on many, versions, schedules, backups and monitoring, from the command line, REST and MCP.

use std::fs::File;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::served::*;
use crate::support::*;

const NOTHING: Value = Value::Null;

fn shop(sandbox: &Sandbox, path: &str) -> Value {
    let mut workflow = calling("shop", format!("{}{path}", sandbox.base));
    workflow["labels"] = json!({"order": "{{input.id}}"});
    workflow
}

/// Version 1 works and version 2 does not. `a`, `b` and `c` have failed with it, for the orders 1, 2 and 2.
fn after_a_bad_push() -> Sandbox {
    let sandbox = Sandbox::new();
    for path in ["/fine", "/status/400"] {
        sandbox.write("shop.yaml", &shop(&sandbox, path).to_string());
        let text = File::open(sandbox.path("shop.yaml")).unwrap();
        Process::of(sandbox.command("--json push -").env("USER", "ada").stdin(text)).finish().reply(0);
    }
    for (id, order) in [("a", 1), ("b", 2), ("c", 2)] {
        sandbox.json(&format!(r#"run shop --id {id} --label rush=no --input '{{"id": {order}}}'"#), 1);
    }
    sandbox
}

fn ids(listing: &Value) -> Vec<&str> {
    listing["executions"].as_array().unwrap().iter().map(|row| row["execution_id"].as_str().unwrap()).collect()
}

#[test]
fn an_operator_mends_a_bad_push_from_the_command_line() {
    let sandbox = after_a_bad_push();
    let data = |line: &str, status| sandbox.json(line, status)["data"].take();
    assert_eq!(ids(&data("executions --label order=2 --label rush=no --since 1h --of shop", 0)), ["c", "b"]);
    assert!(ids(&data("executions --until 2020-01-01", 0)).is_empty());
    assert!(sandbox.run("executions --since yesteryear").stderr.contains("yesteryear"));
    let status = sandbox.run("status a").stdout;
    assert!(
        ["version: 2", "labels: order=1 rush=no", r#"input: {"id":1}"#].iter().all(|line| status.contains(line)),
        "{status}"
    );

    assert!(sandbox.run("retry --all --label order=1").stderr.contains("1 execution failed again"));
    assert_eq!(data("history shop", 0)["versions"][0]["pushed_by"], "ada");
    assert_eq!(data("rollback shop --to 1", 0)["version"], 3);
    assert_eq!(sandbox.run("retry --all --latest --dry-run").stdout, "a\nb\nc\n");
    assert_eq!(sandbox.run("retry --all --latest").stdout, "retried 3 executions: 3 succeeded\n");
    let attempts = data("trace a --history", 0)["steps"].take();
    assert_eq!(attempts.as_array().unwrap().iter().filter(|step| step["path"] == "call").count(), 3);
    assert_eq!(data("cancel --all", 0)["count"], 0);
    assert_eq!(data("prune --label order=2 --older-than 0s --dry-run", 0)["execution_ids"], json!(["b", "c"]));
    assert_eq!(data("prune --label order=2 --older-than 0s", 0)["executions"], 2);
    assert_eq!(ids(&data("executions", 0)), ["a"]);
}

#[test]
fn a_program_mends_it_over_rest() {
    let sandbox = after_a_bad_push();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let data = |line: &str, body| served.expect(200, &key, line, body)["data"].take();
    assert_eq!(ids(&data("GET /executions?label=order%3D2&label=rush%3Dno&since=1h", NOTHING)), ["c", "b"]);
    assert_eq!(data("GET /executions/a", NOTHING)["input"], json!({"id": 1}));
    assert_eq!(data("GET /webhooks/named/shop/versions", NOTHING)["versions"][1]["version"], 1);
    assert_eq!(data("POST /webhooks/named/shop/rollback", json!({"to": 1}))["version"], 3);
    for unclear in [
        NOTHING,
        json!({"label": 2}),
        json!({"stauts": "failed"}),
        json!({"dry_run": "yes"}),
        json!({"workflow": null}),
        json!({"labels": {}}),
    ] {
        served.expect(400, &key, "POST /batches/retry", unclear);
    }
    assert_eq!(data("POST /batches/retry", json!({"labels": {"order": 2}, "latest": true}))["count"], 2);
    until(|| ["b", "c"].iter().all(|id| sandbox.status(id)["status"] == "succeeded"));
    served.expect(403, &sandbox.key("--scope agent"), "POST /batches/prune", json!({}));
    assert_eq!(data("POST /batches/prune", json!({"status": "succeeded"}))["statuses"], json!({"removed": 2}));
    assert_eq!(data("POST /batches/cancel", json!({}))["count"], 0);
}

#[test]
fn an_agent_mends_it_over_mcp_after_it_confirms() {
    let sandbox = after_a_bad_push();
    let mut agent = Agent::connect(&sandbox, "");
    assert_eq!(ids(&agent.data("list_recent_executions", json!({"labels": {"order": 2}}))), ["c", "b"]);
    let progress = agent.data("get_execution_progress", json!({"execution_id": "a", "details": true}));
    assert_eq!(progress["execution"]["input"], json!({"id": 1}));
    assert_eq!(agent.data("get_workflow", json!({"name": "shop", "history": true}))["versions"][0]["version"], 2);
    assert_eq!(agent.data("push_workflow", json!({"name": "shop", "rollback_to": 1, "confirm": true}))["version"], 3);
    let mut retry = json!({"all": {"labels": {"order": "2"}}, "latest": true});
    assert_eq!(agent.data("retry_execution", retry.clone())["count"], 2);
    assert_eq!(sandbox.status("b")["status"], "failed");
    retry["confirm"] = true.into();
    assert_eq!(agent.data("retry_execution", retry)["done"], 2);
    until(|| sandbox.status("b")["status"] == "succeeded");
    assert_eq!(sandbox.status("a")["status"], "failed");
}

#[test]
fn a_schedule_is_listed_paused_and_resumed_everywhere() {
    let sandbox = Sandbox::new();
    let tick = json!({"component": "cron", "cron_expr": "0 9 29 2 *", "timezone": "Europe/Oslo"});
    sandbox
        .workflow("leap", &["tick >> ON_SUCCESS >> call"], json!({"tick": tick, "call": "/call"}))
        .json("push leap.yaml", 0);
    let listed = sandbox.run("schedules");
    assert!(
        listed.stdout.contains("-02-29T08:00") && listed.stderr.contains("no worker is alive"),
        "{}",
        listed.stdout
    );
    assert!(sandbox.run("schedule pause leap").stdout.contains("paused"));
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let is_paused = |mut reply: Value| reply["data"]["schedules"][0]["paused"].take();
    assert_eq!(is_paused(served.expect(200, &key, "GET /schedules", NOTHING)), true);
    assert_eq!(is_paused(served.expect(200, &key, "POST /schedules/leap/resume", NOTHING)), false);
    assert_eq!(is_paused(served.tool(&key, "pause_schedule", json!({"name": "leap"}))), true);
    assert_eq!(is_paused(sandbox.json("schedule resume leap", 0)), false);
    assert_eq!(is_paused(served.tool(&key, "list_workflows", json!({"schedules": true}))), false);
    assert_eq!(sandbox.json("workers", 0)["data"], served.expect(200, &key, "GET /workers", NOTHING)["data"]);
}

#[test]
fn a_backup_of_a_busy_store_opens_and_goes_on_from_where_it_was_made() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> FOREACH item >> call"], json!({"call": "/slow/5/{{item}}"}));
    sandbox.write("items.json", &json!({"items": Vec::from_iter(0..20_000)}).to_string());
    let busy = sandbox.start("run w.yaml --id x --input @items.json");
    until(|| sandbox.paths().len() > 40);
    sandbox.json("backup copy.db", 0);
    busy.kill();
    assert!(sandbox.run("backup copy.db").stderr.contains("exists"));

    let (copy, made) = (rusqlite::Connection::open(sandbox.path("copy.db")).unwrap(), sandbox.paths().len());
    assert_eq!(copy.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    let _resumed = sandbox.start("resume x --store copy.db");
    until(|| sandbox.paths().len() > made + 40);
    assert_eq!(sandbox.paths().iter().filter(|path| *path == "/slow/5/0").count(), 1);
}

#[test]
fn a_key_that_reads_can_get_everything_but_a_webhooks_path_and_can_change_nothing() {
    let sandbox = Sandbox::new();
    let (full, reader, served) = (sandbox.key(""), sandbox.key("--scope read"), sandbox.serve(""));
    let token = served.push(&full, echo()).split('/').nth(3).unwrap().to_owned();
    served.expect(200, &full, "POST /execute", json!({"name": "echo", "execution_id": "x"}));
    for (pattern, operation) in served.operations() {
        if operation["security"] != json!([]) && !pattern.contains("{token}") {
            let answer = served.send(&reader, &pattern.replace("{name}", "echo").replace("{id}", "x"), NOTHING);
            let only_looks =
                pattern.starts_with("GET") && operation["x-scope"] != "trigger" && !pattern.contains("/mcp");
            assert_eq!((answer.status != 403, answer.text.contains(&token)), (only_looks, false), "{pattern}");
        }
    }
}

#[test]
fn metrics_tell_workflows_apart_and_health_fails_while_writes_do() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    for workflow in [echo(), asking()] {
        served.push(&key, workflow.clone());
        served.send(&key, "POST /execute", json!({"name": workflow["name"]}));
    }
    let metrics = served.send(&key, "GET /metrics", NOTHING).text;
    for line in [
        r#"arcrun_executions_total{status="succeeded",workflow="echo"} 1"#,
        r#"arcrun_executions_total{status="failed",workflow="asking"} 0"#,
        r#"arcrun_executions_paused{workflow="asking"} 1"#,
        r#"arcrun_executions_waiting{workflow="asking"} 0"#,
        r#"arcrun_last_success_timestamp_seconds{workflow="echo"} 1"#,
    ] {
        assert!(metrics.contains(line), "{line}\n{metrics}");
    }
    let store = rusqlite::Connection::open(&sandbox.store).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    served.expect(200, &key, "GET /executions", NOTHING);
    served.expect(503, "", "GET /health", NOTHING);
    store.execute_batch("ROLLBACK").unwrap();
    until(|| served.send("", "GET /health", NOTHING).status == 200);
}
