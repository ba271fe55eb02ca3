//! Keys, tokens, namespaces and limits of `arcrun serve`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::served::*;
use crate::support::*;

const NOTHING: Value = Value::Null;

#[test]
fn every_route_refuses_a_missing_wrong_revoked_or_too_narrow_key() {
    let sandbox = Sandbox::new();
    let (full, narrow, revoked) = (sandbox.key(""), sandbox.key("--scope trigger"), sandbox.key(""));
    let served = sandbox.serve("");
    let token = served.push(&full, echo()).split('/').nth(3).unwrap().to_owned();
    served.push(&full, asking());
    served.expect(200, &revoked, "GET /executions", NOTHING);
    sandbox.json(&format!("key revoke {}", sandbox.json("key list", 0)["data"]["keys"][2]["id"]), 0);

    let mut open = Vec::new();
    for (pattern, operation) in served.operations() {
        let line = pattern.replace("{name}", "echo").replace("{id}", "x");
        if line.contains("{token}") {
            served.expect(200, "", &line.replace("{token}", &token), NOTHING);
            served.expect(401, &full, &line.replace("{token}", &token.replace('4', "5")), NOTHING);
            served.expect(401, "", &line.replace("{token}", &token).replace("/echo", "/asking"), NOTHING);
        } else if operation["security"] == json!([]) {
            open.push(line);
        } else {
            assert_eq!(served.expect(401, "", &line, NOTHING)["error_code"], "auth_missing");
            for key in [&format!("{full}0"), &revoked, &token] {
                assert_eq!(served.expect(401, key, &line, NOTHING)["error_code"], "auth_invalid");
            }
            served.expect(if operation["x-scope"] == "trigger" { 200 } else { 403 }, &narrow, &line, NOTHING);
        }
    }
    assert_eq!(open, ["GET /health", "GET /openapi.json", "GET /docs"]);
    assert_eq!(Answer::of(served.request("", "GET /executions").header("X-Arcrun-API-Key", &full)).status, 200);
    served.expect(200, &full, "DELETE /webhooks/named/echo", NOTHING);
    served.push(&full, echo());
    served.expect(401, "", &format!("GET /q/{token}/echo"), NOTHING);

    let stored = ["runs.db", "runs.db-wal"].map(|file| std::fs::read(sandbox.path(file)).unwrap()).concat();
    assert!(!String::from_utf8_lossy(&stored).contains(&full));
    assert!(
        sandbox.server_log().contains("/q/{token}/{name}")
            && [&full, &token].iter().all(|secret| !sandbox.server_log().contains(*secret))
    );
}

#[test]
fn one_namespace_can_see_resume_cancel_or_guess_nothing_of_another() {
    let sandbox = Sandbox::new();
    let (owner, stranger) = (sandbox.key("--namespace owner"), sandbox.key("--namespace stranger"));
    let served = sandbox.serve("");
    let node = json!({"component": format!("{}/pending/task", sandbox.base)});
    served.push(
        &owner,
        json!({"name": "private", "expose": true, "flow": ["input >> PIPE >> job"], "config": {"job": node}}),
    );
    let id = served.expect(202, &owner, "POST /webhooks/named/private/trigger", NOTHING)["execution_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let block = served.tool(&owner, "report_feedback", json!({"issue_type": "doc_unclear", "description": "private"}))
        ["data"]
        .take();
    served.tool(&owner, "publish_skill", json!({"slug": "private", "content": "x", "when_to_use": "x"}));

    // What exists elsewhere is answered exactly as what exists nowhere.
    for (pattern, _) in
        served.operations().into_iter().filter(|(line, _)| line.contains('{') && !line.contains("{token}"))
    {
        let ask = |name: &str, id: &str| {
            let answer = served.send(&stranger, &pattern.replace("{name}", name).replace("{id}", id), json!({}));
            (answer.status, answer.text.replace(name, "NAME").replace(id, "ID"))
        };
        assert_eq!(ask("private", &id), ask("unheard", "0123456789abcdef"), "{pattern}");
    }
    served.expect(404, &stranger, &format!("POST /executions/{id}/cancel"), NOTHING);
    served.expect(404, &stranger, "POST /workflows/resume", json!({"task_id": "task"}));
    served.expect(404, &stranger, "POST /workflows/resume", json!({"task_id": "task", "execution_id": id}));
    for line in ["GET /executions", "GET /executions/paused", "GET /webhooks/named", "GET /my-telemetry"] {
        assert!(
            served.send(&owner, line, NOTHING).text.contains("private")
                && !served.send(&stranger, line, NOTHING).text.contains("private"),
            "{line}"
        );
    }
    assert!(served.send(&stranger, "GET /metrics", NOTHING).text.contains("arcrun_commit_seconds_count 0"));

    let by_id =
        ["get_execution_trace", "get_execution_progress", "resume_execution", "retry_execution", "cancel_execution"];
    let by_name = ["get_workflow", "run_workflow", "delete_workflow", "preview_workflow"];
    let calls = by_id
        .map(|tool| (tool, json!({"execution_id": id})))
        .into_iter()
        .chain(by_name.map(|tool| (tool, json!({"name": "private"}))));
    for (tool, arguments) in calls.chain([("kbdb_get_block", block), ("get_skill", json!({"slug": "private"}))]) {
        assert_eq!(served.tool(&stranger, tool, arguments)["error_code"], "not_found", "{tool}");
    }
    for tool in ["list_workflows", "list_recent_executions", "list_paused_executions", "list_skills"] {
        assert!(!served.tool(&stranger, tool, json!({}))["data"].to_string().contains(r#""private""#), "{tool}");
    }
    assert_eq!(served.tool(&owner, "get_execution_progress", json!({"execution_id": id}))["data"]["status"], "paused");
}

#[test]
fn only_a_full_key_has_a_persons_trust_and_never_over_mcp() {
    let sandbox = Sandbox::new();
    let (full, agent, served) = (sandbox.key(""), sandbox.key("--scope agent"), sandbox.serve(""));
    let mut workflow = asking();
    workflow["config"]["ask"]["answer_by"] = "human".into();
    served.push(&agent, workflow);
    assert_eq!(served.expect(200, &full, "GET /webhooks/named/asking", NOTHING)["data"]["author"], "agent");
    let id = served.expect(202, &agent, "POST /webhooks/named/asking/trigger", NOTHING)["execution_id"].take();
    let resume = format!("POST /executions/{}/resume", id.as_str().unwrap());
    served.expect(403, &agent, &resume, json!({"data": true}));
    assert_eq!(
        served.tool(&full, "resume_execution", json!({"execution_id": id, "data": true}))["error_code"],
        "forbidden"
    );
    served.expect(200, &full, &resume, json!({"data": true}));
    for (header, value) in [("origin", "https://other.example.com"), ("host", "other.example.com")] {
        assert_eq!(
            Answer::of(served.mcp(&full, "list_skills", json!({})).header(header, value)).body["error_code"],
            "forbidden"
        );
    }
}

#[test]
fn a_malformed_oversized_slow_or_hasty_request_is_refused_and_harms_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", "http: {body_bytes: 1000, body_timeout_ms: 3000, requests_per_second: 4}");
    let (key, hasty, served) = (sandbox.key(""), sandbox.key(""), sandbox.serve("--config config.yaml"));
    served.push(&key, echo());
    let trigger = "POST /webhooks/named/echo/trigger";
    for (body, status) in
        [(b"{\"a\":".to_vec(), 400), (vec![b'['; 900], 400), (vec![b' '; 1001], 413), (vec![b' '; 8 << 20], 413)]
    {
        let answer = Answer::of(served.request(&key, trigger).body(body));
        assert!(answer.status == status && answer.body["next_actions"][0].is_string(), "{}", answer.text);
    }
    let chunked = format!("transfer-encoding: chunked\r\n\r\n3e9\r\n{}\r\n0\r\n\r\n", " ".repeat(1001));
    for (rest, status) in [("content-length: 10\r\n\r\n{", "408"), (&chunked, "413"), ("no colon\r\n\r\n", "400")] {
        let (mut stream, mut line) = (TcpStream::connect(served.url.trim_start_matches("http://")).unwrap(), [0; 12]);
        write!(stream, "{trigger} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {key}\r\n{rest}").unwrap();
        served.expect(200, "", "GET /health", NOTHING);
        stream.read_exact(&mut line).unwrap();
        assert_eq!(&line[9..], status.as_bytes());
    }
    served.expect(404, &key, "GET /nowhere", NOTHING);
    served.expect(405, &key, "GET /executions/x/resume", NOTHING);
    served.expect(400, &key, "GET /executions?limit=0", NOTHING);
    assert_eq!(served.send(&key, "HEAD /webhooks/named/echo/query", NOTHING).status, 405);

    let refused = (0..1_000)
        .map(|_| served.send(&hasty, "GET /webhooks/named", NOTHING))
        .find(|answer| answer.status != 200)
        .unwrap();
    assert_eq!((refused.status, refused.headers["retry-after"].as_bytes()), (429, &b"1"[..]));
    served.expect(200, &key, trigger, NOTHING);
    assert_eq!(sandbox.json("executions", 0)["data"]["executions"].as_array().unwrap().len(), 1);
}
