//! The binary under load: crashes that repeat, long lists, many pauses, and few open files.

use std::process::Command;

use serde_json::{Value, json};

use crate::redis_server::Server;
use crate::support::*;

fn each_item(sandbox: &Sandbox, node: Value, count: usize) {
    sandbox.workflow("w", &["input >> FOREACH item >> a"], json!({"a": node}));
    sandbox.write("input.json", &json!({"items": Vec::from_iter(0..count)}).to_string());
}

/// The test kills each worker that runs `killer`, as the system would if that took all its memory.
fn the_neighbour_of_a_killer_is_not_blamed(sandbox: Sandbox) {
    let calls = |name: &str| sandbox.paths().iter().filter(|path| path.ends_with(name)).count();
    let tick = json!({"component": "wait", "duration": "20ms"});
    sandbox.workflow("neighbour", &["input >> PIPE >> a"], json!({"a": "/slow/1500/neighbour"}));
    sandbox.workflow(
        "killer",
        &["input >> PIPE >> a", "input >> REPEAT round UNTIL(false) >> tick", "tick >> PIPE >> b"],
        json!({"a": "/slow/600000/killer", "tick": tick, "b": "/tick"}),
    );
    for name in ["neighbour", "killer"] {
        sandbox.json(&format!("run {name}.yaml --id {name} --detach"), 0);
    }
    let is_in_doubt = || sandbox.status("killer")["pauses"][0]["kind"] == "in_doubt";
    let _last = loop {
        let (before, worker) = (calls("killer"), sandbox.worker("--lease 1s"));
        until(|| calls("killer") > before || is_in_doubt());
        let ticks = calls("tick");
        until(|| calls("tick") > ticks + 1);
        if is_in_doubt() {
            break worker;
        }
    };
    until(|| sandbox.status("neighbour")["status"] != "running");
    assert_eq!((&sandbox.status("neighbour")["status"], calls("killer")), (&json!("succeeded"), 5));
}

#[test]
fn on_sqlite_the_neighbour_of_an_execution_that_keeps_killing_its_worker_is_not_blamed() {
    the_neighbour_of_a_killer_is_not_blamed(Sandbox::new());
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_the_neighbour_of_an_execution_that_keeps_killing_its_worker_is_not_blamed() {
    let redis = Server::start();
    the_neighbour_of_a_killer_is_not_blamed(Sandbox::on(redis.url()));
}

/// Leaves executions with one call in flight, which never returns, as if this many workers in a row had died.
fn after_crashes(sandbox: &Sandbox, ids: &[&str], crashes: u32) -> rusqlite::Connection {
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": "/slow/600000/{{execution.id}}"}));
    for id in ids {
        sandbox.json(&format!("run w.yaml --id {id} --detach"), 0);
    }
    let worker = sandbox.worker("");
    until(|| sandbox.paths().len() == ids.len());
    worker.kill();
    let sql = rusqlite::Connection::open(&sandbox.store).unwrap();
    let count = "INSERT INTO blocks (namespace, kind, id, document_type, page_name, created_at, tags, metadata, content) \
        SELECT namespace, 'arcrun-crashes', incarnation, '', '', 1, '[]', json_object('count', ?), id \
        FROM executions WHERE workflow = 'w'";
    sql.execute(count, [crashes - 1]).unwrap();
    sql
}

#[test]
fn after_six_crashes_an_execution_is_set_aside_and_says_why() {
    let sandbox = Sandbox::new();
    after_crashes(&sandbox, &["x"], 6);
    let _worker = sandbox.worker("");
    until(|| sandbox.run("status x").stderr.contains("6 workers in a row died while they ran it"));
    assert_eq!(sandbox.json("cancel x", 0)["data"]["status"], "cancelled");
    assert_eq!(sandbox.paths().len(), 1);
}

#[test]
fn an_execution_that_waits_for_its_turn_to_run_alone_can_be_cancelled() {
    let sandbox = Sandbox::new();
    let sql = after_crashes(&sandbox, &["first", "second"], 4);
    let _worker = sandbox.worker("");
    let are_claimed = "SELECT min(token) > 2 FROM executions WHERE workflow = 'w'";
    until(|| sandbox.paths().len() > 2 && sql.query_row(are_claimed, [], |row| row.get(0)).unwrap());
    let waiting = if sandbox.paths()[2].ends_with("first") { "second" } else { "first" };
    assert_eq!(sandbox.json(&format!("cancel {waiting}"), 0)["data"]["status"], "cancelled");
    assert_eq!(sandbox.paths().len(), 3);
}

#[test]
fn a_list_of_several_pages_is_printed_as_one() {
    let sandbox = Sandbox::new();
    each_item(&sandbox, json!({"component": "set", "values": {"item": "{{item}}"}}), 5_500);
    sandbox.json("run w.yaml --id x --input @input.json", 0);
    let whole = sandbox.json("trace x", 0);
    let items =
        whole["data"]["steps"].as_array().unwrap().iter().filter_map(|step| step["output"]["data"]["item"].as_u64());
    assert_eq!(items.collect::<Vec<_>>(), Vec::from_iter(0..5_500));
    assert_eq!(sandbox.run("trace x").stdout.lines().filter(|line| line.contains("a[")).count(), 5_500);

    let first = sandbox.json("trace x --limit 5200", 0);
    let rest = sandbox.json(&format!("trace x --cursor {}", first["data"]["next_cursor"]), 0);
    let steps = |reply: &Value| reply["data"]["steps"].as_array().unwrap().clone();
    assert_eq!([steps(&first), steps(&rest)].concat(), steps(&whole));
}

#[test]
fn a_server_lists_a_hundred_pauses_and_pages_the_rest_and_the_cli_lists_all() {
    let sandbox = Sandbox::new();
    each_item(&sandbox, json!({"component": "user_fill_up", "policy": {"concurrency": 130}}), 130);
    let all = sandbox.json("run w.yaml --id x --input @input.json", 3)["data"]["pauses"].take();
    assert_eq!((all.as_array().unwrap().len(), &sandbox.status("x")["pauses"]), (130, &all));

    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let reply = served.expect(200, &key, "GET /executions/x", Value::Null);
    assert_eq!((reply["data"]["pauses"].as_array().unwrap().len(), &reply["data"]["pause_count"]), (100, &json!(130)));
    assert!(reply.to_string().contains("GET /executions/x/pauses"), "{reply}");

    let first = served.expect(200, &key, "GET /executions/x/pauses?limit=120", Value::Null)["data"].take();
    let rest =
        served.tool(&key, "list_paused_executions", json!({"execution_id": "x", "cursor": first["next_cursor"]}));
    let pauses = [&first, &rest["data"]].map(|page| page["pauses"].as_array().unwrap().clone());
    assert_eq!(json!(pauses.concat()), all);
}

#[test]
fn serve_raises_its_limit_on_open_files_and_fits_its_connections_to_what_it_gets() {
    let sandbox = Sandbox::new();
    let log = std::fs::File::create(sandbox.path("server.log")).unwrap();
    let script = r#"ulimit -S -n 100 && ulimit -H -n 600 && exec "$0" serve --listen 127.0.0.1:0"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_arcrun")]).env_clear().env("HOME", sandbox.folder.path());
    let _server = Process::of(shell.stderr(log));
    until(|| sandbox.server_log().contains("listening on"));
    assert!(sandbox.server_log().contains("allows only 300 connections"), "{}", sandbox.server_log());
}

#[test]
fn the_config_file_sets_the_memory_budget() {
    let sandbox = Sandbox::new();
    let list = json!({"component": "validate_json", "json_string": "{{input.items}}", "schema": {"type": "array"}});
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": list}));
    sandbox.write("input.json", &json!({"items": vec![0; 400_000]}).to_string());
    for (budget, status, said) in [("16MiB", 1, "`memory_budget` of 16 MiB"), ("lots", 2, "512MiB")] {
        let ran = sandbox
            .write("config.yaml", &format!("memory_budget: {budget}"))
            .run("--config config.yaml run w.yaml --input @input.json");
        assert_eq!(ran.status, status, "{}", ran.stderr);
        assert!(ran.stderr.contains(said), "{}", ran.stderr);
    }
}
