//! Repeating a request through the CLI, HTTP and MCP repeats no effect, and a failure is told in full.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::redis_server::Server;
use crate::served::*;
use crate::support::*;

fn charging(sandbox: Sandbox, path: &str) -> Sandbox {
    sandbox.workflow("w", &["input >> ON_SUCCESS >> charge"], json!({"charge": path}));
    sandbox
}

#[test]
fn a_retry_shows_the_key_that_it_keeps() {
    let sandbox = charging(Sandbox::new(), "/status/504");
    let failed = sandbox.run("run w.yaml --id x");
    let detail = format!("POST {}/status/504: the service says no", sandbox.base);
    assert!(failed.stderr.contains(&detail) && sandbox.run("status x").stdout.contains(&detail), "{}", failed.stderr);
    let key = sandbox.requests().remove(0).1;
    assert!(sandbox.run("retry x --dry-run").stderr.contains(&format!("key of charge: {key} (kept)")));
    sandbox.json("retry x", 1);
    assert!(sandbox.run("trace x").stdout.contains(&format!("{} (kept)", &key[..8])));
    sandbox.json("retry x --new-keys", 1);
    let kept: Vec<_> = sandbox.requests().into_iter().map(|(_, sent)| sent == key).collect();
    assert_eq!(kept, [true, true, false]);
}

#[test]
fn once_holds_across_a_kill_a_prune_and_interfaces() {
    let sandbox = charging(Sandbox::new(), "/hang");
    let process = sandbox.start("run w.yaml --id x --once");
    until(|| sandbox.requests().len() == 1);
    process.kill();
    for _ in 0..2 {
        assert_eq!(sandbox.json("run w.yaml --id x --once", 0)["data"]["status"], "succeeded");
    }
    sandbox.json("push w.yaml", 0);
    let mut agent = Agent::connect(&sandbox, "--allow-net 127.0.0.1");
    assert_eq!(
        agent.data("run_workflow", json!({"name": "w", "execution_id": "x", "once": true}))["status"],
        "succeeded"
    );
    until(|| sandbox.json("prune --older-than 0s", 0)["data"]["executions"] == 1);
    assert_eq!(sandbox.json("run w.yaml --id x --once", 0)["data"]["warnings"][0]["code"], "already_removed");
    assert_eq!(sandbox.requests().len(), 2);

    sandbox.json("prune --id x", 0);
    sandbox.json("run w.yaml --id x --once", 0);
    assert_eq!(sandbox.requests().len(), 3);
    assert_eq!(sandbox.run("run w.yaml --once").status, 2);
}

#[test]
fn a_webhook_answers_a_repeat_with_a_success_even_after_a_prune() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let mut order = calling("order", format!("{}/charge", sandbox.base));
    order["idempotency_key"] = "order-{{input.id}}".into();
    let webhook = format!("POST {}", served.push(&key, order));
    let first = served.expect(200, "", &webhook, json!({"id": 1}));
    let differing = served.expect(200, "", &webhook, json!({"id": 1, "note": "again"}));
    assert_eq!(differing["warnings"][0]["code"], "input_differs");
    until(|| sandbox.json("prune --older-than 0s", 0)["data"]["executions"] == 1);
    for route in [&webhook, "POST /webhooks/named/order/query"] {
        let late = served.expect(202, &key, route, json!({"id": 1}));
        assert_eq!(
            (&late["execution_id"], &late["warnings"][0]["code"]),
            (&first["execution_id"], &json!("already_removed"))
        );
    }
    assert_eq!(sandbox.requests().len(), 1);
}

#[test]
fn a_sender_that_does_not_wait_hears_why_its_repeat_started_nothing() {
    let sandbox = Sandbox::new();
    let (key, served, mut order) = (sandbox.key(""), sandbox.serve(""), echo());
    (order["webhook"], order["idempotency_key"]) = (json!({}), "order-{{input.id}}".into());
    let webhook = format!("POST {}", served.push(&key, order));
    let warning = |input| served.expect(202, "", &webhook, input)["warnings"][0]["code"].clone();
    assert_eq!([warning(json!({"id": 1})), warning(json!({"id": 1, "x": 2}))], [Value::Null, "input_differs".into()]);
    until(|| sandbox.json("prune --older-than 0s", 0)["data"]["executions"] == 1);
    assert_eq!(warning(json!({"id": 1})), "already_removed");
}

#[test]
fn a_server_logs_the_failure_that_ended_an_execution_and_not_an_earlier_item() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let workflow = json!({"name": "w", "flow": ["input >> FOREACH code >> post", "input >> ON_SUCCESS >> save"], "config": {
        "post": {"component": "http_request", "url": format!("{}/status/{{{{code}}}}", sandbox.base)},
        "save": {"component": "fail", "message": "the disk is full"},
    }});
    served.expect(500, "", &format!("POST {}", served.push(&key, workflow)), json!({"codes": [404, 200]}));
    let log = sandbox.server_log();
    assert!(log.contains(r#"failures=2 step="save""#) && !log.contains("/status/404"), "{log}");
}

#[test]
fn a_server_logs_a_failure_and_applies_or_refuses_each_filter() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    served.expect(200, "", &format!("POST {}", served.push(&key, echo())), Value::Null);
    let webhook = served.push(&key, calling("sync", format!("{}/status/401", sandbox.base)));
    let failed = served.expect(500, "", &format!("POST {webhook}"), Value::Null);
    let log = sandbox.server_log();
    assert!(
        log.lines().any(|line| line.contains("WARN") && line.contains("/status/401: the service says no")),
        "{log}"
    );

    let listed = served.expect(200, &key, "GET /executions?workflow=sync", Value::Null)["data"]["executions"].take();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["execution_id"]), (1, &failed["execution_id"]));
    let paged = ["executions?name=sync", "executions?status=failed&status=paused", "executions/paused?workflow=sync"];
    for list in paged.into_iter().chain(["schedules?workflow=sync", "workers?host=a", "credentials?host=a"]) {
        served.expect(400, &key, &format!("GET /{list}"), Value::Null);
    }
    let retry = format!("POST /executions/{}/retry", failed["execution_id"].as_str().unwrap());
    served.expect(400, &key, &format!("{retry}?dry_run=true"), Value::Null);
    served.expect(403, &sandbox.key("--scope agent"), &retry, json!({"new_keys": true}));
}

#[test]
fn a_list_shows_failed_items_in_its_status() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> FOREACH code >> send"], json!({"send": "/status/{{code}}"}));
    sandbox.json(r#"run w.yaml --input '{"codes": [200, 401]}'"#, 4);
    assert!(sandbox.run("executions").stdout.contains("succeeded, 1 item failed"));
}

#[test]
fn a_store_in_memory_advises_no_later_command() {
    let sandbox = charging(Sandbox::on("memory:".into()), "/status/504");
    sandbox.workflow("ask", &["input >> PIPE >> user_fill_up"], json!({}));
    let paused = sandbox.json("run ask.yaml", 3);
    assert_eq!(paused["data"]["warnings"][0]["code"], "resume_degraded");
    for advice in [paused["hints"].to_string(), sandbox.json("run w.yaml", 1)["next_actions"].to_string()] {
        assert!(advice.contains("--store PATH") && !advice.contains("`arcrun"), "{advice}");
    }
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_a_crash_tells_when_the_lease_ends_and_a_lost_key_is_no_fresh_start() {
    let redis = Server::start();
    let sandbox = charging(Sandbox::on(redis.url()), "/hang");
    let process = sandbox.start("run w.yaml --id crashed");
    until(|| sandbox.requests().len() == 1);
    process.kill();
    assert!(sandbox.json("resume crashed", 1)["next_actions"].to_string().contains("when its lease ends, at 20"));

    sandbox.json("run w.yaml --id x", 0);
    assert_eq!(redis.command(&["DEL", &redis.command(&["KEYS", "*:entry:x"])]), "1");
    for command in ["run w.yaml --id x", "run w.yaml --id x --once", "status x"] {
        assert!(sandbox.json(command, 1)["human_message"].as_str().unwrap().contains("damaged"), "{command}");
    }
    assert_eq!(sandbox.requests().len(), 2);
    sandbox.json("prune --id x", 0);
    sandbox.json("run w.yaml --id x", 0);
}
