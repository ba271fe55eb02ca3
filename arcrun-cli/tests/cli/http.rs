//! What the routes of `arcrun serve` do.

use std::collections::HashSet;
use std::sync::Mutex;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::served::*;
use crate::support::*;

const NOTHING: Value = Value::Null;

fn path_of(answer: &Value) -> String {
    format!("/executions/{}", answer["execution_id"].as_str().unwrap())
}

#[test]
fn a_webhook_answers_with_the_result_or_with_an_id() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve("--log-format json"));
    let webhook = format!("POST {}", served.push(&key, echo()));
    let done = served.expect(200, "", &webhook, json!({"a": 1}));
    assert!(done["success"] == true && done["data"] == json!({"a": 1}) && done["duration_ms"].is_u64());
    assert_eq!(served.expect(202, "", &format!("{webhook}?async=1"), NOTHING)["accepted"], true);
    let once = || Answer::of(served.request("", &webhook).header("Idempotency-Key", "k")).body["execution_id"].take();
    assert!(once() == once() && once() != done["execution_id"]);
    assert_eq!(served.expect(200, &key, "GET /webhooks/named/echo/query?q=a%26b+c", NOTHING), json!({"q": "a&b c"}));

    served.push(&key, asking());
    assert_eq!(served.expect(202, &key, "POST /webhooks/named/asking/trigger", NOTHING)["status"], "paused");
    assert_eq!(
        served.expect(409, &key, "POST /webhooks/named/asking/query", NOTHING)["error_code"],
        "paused_awaiting_resume"
    );
    served.push(&key, calling("slow", format!("{}/hang", sandbox.base)));
    assert_eq!(served.expect(202, &key, "POST /webhooks/named/slow/trigger?wait_ms=10", NOTHING)["accepted"], true);
    served.push(&key, calling("broken", "{{input.url}}".into()));
    let failed = served.expect(500, &key, "POST /webhooks/named/broken/trigger", NOTHING);
    assert!(
        failed["success"] == false
            && failed["error"].as_str().unwrap().contains("`call` failed")
            && failed["execution_id"].is_string()
    );

    let metrics = served.send(&key, "GET /metrics", NOTHING).text;
    for line in [
        r#"arcrun_executions_total{status="failed",workflow="broken"} 1"#,
        r#"arcrun_steps_total{status="failed",workflow="broken"} 1"#,
        "arcrun_queue_depth 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
    assert!(sandbox.server_log().lines().all(|line| line.parse::<Value>().unwrap()["message"].is_string()));
}

#[test]
fn a_form_gives_the_same_input_as_json_and_a_workflow_sees_headers_without_keys() {
    let sandbox = Sandbox::new();
    let (key, served, mut workflow) = (sandbox.key(""), sandbox.serve(""), echo());
    workflow["input_schema"] = json!({"properties": {"n": {"type": "integer"}, "ok": {"type": "boolean"}, "ids": {"type": "array", "items": {"type": "integer"}}}});
    workflow["output"] = json!(["{{input}}", "{{execution.headers}}"]);
    served.push(&key, workflow);
    let input = json!({"n": 7, "ok": true, "ids": [1], "zip": "007", "tag": ["茶", "a b"]});
    let form = "n=&n=7&ok=on&ids=1&zip=007&tag=%E8%8C%B6&tag=a+b";
    for (kind, body) in [
        ("x-www-form-urlencoded", form.into()),
        ("x-www-form-urlencoded", input.to_string()),
        ("json", format!("\u{feff}{input}\r\n")),
    ] {
        let request = served
            .request(&key, "POST /webhooks/named/echo/query")
            .header("content-type", format!("application/{kind}; charset=utf-8"));
        let output = Answer::of(request.header("X-Event", "opened").header("cookie", "secret").body(body)).body;
        assert_eq!((&output[0], &output[1]["x-event"]), (&input, &json!("opened")));
        assert!(!output.to_string().contains("secret") && !output.to_string().contains(&key));
    }
}

#[test]
fn workflows_and_executions_are_managed_as_in_the_cli() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let data = |line: &str, body| served.expect(200, &key, line, body)["data"].take();
    let yaml = json!({"yaml": asking().to_string()});
    assert_eq!(
        served.expect(400, &key, "POST /validate", json!({"yaml": "name: w"}))["detail"]["diagnostics"][0]["code"],
        "missing_key"
    );
    assert_eq!(data("POST /validate", yaml.clone())["nodes"], json!(["input", "ask"]));
    assert_eq!(data("POST /preview", yaml.clone())["steps"][1]["status"], "would_run");
    assert_eq!(data("POST /webhooks/named/asking/diff", yaml)["changed"], true);
    served.push(&key, asking());
    assert_eq!(data("GET /webhooks/named", NOTHING), sandbox.json("workflows", 0)["data"]);
    assert_eq!(data("GET /webhooks/named/asking", NOTHING), sandbox.json("get asking", 0)["data"]);

    let started = served.expect(202, &key, "POST /webhooks/named/asking/trigger", NOTHING);
    let (id, at) = (started["execution_id"].as_str().unwrap(), path_of(&started));
    let (listed, status) = (data("GET /executions/paused", NOTHING)["executions"][0].take(), sandbox.status(id));
    assert_eq!([&listed["execution_id"], &listed["pauses"]], [&status["execution_id"], &status["pauses"]]);
    assert_eq!(data(&format!("POST {at}/cancel"), NOTHING)["status"], "cancelled");
    served.expect(409, &key, &format!("POST {at}/resume"), json!({"data": 1}));
    assert_eq!(data(&format!("POST {at}/retry"), NOTHING)["status"], "paused");
    assert_eq!(data(&format!("POST {at}/resume"), json!({"data": 1}))["output"]["data"], 1);
    for (route, command) in [("", "status"), ("/progress", "progress"), ("/logs", "logs"), ("/trace", "trace")] {
        assert_eq!(data(&format!("GET {at}{route}"), NOTHING), sandbox.json(&format!("{command} {id}"), 0)["data"]);
    }
    assert_eq!(data("GET /workflows/asking/executions", NOTHING)["executions"][0]["execution_id"], id);
    assert_eq!(data("GET /my-telemetry", NOTHING)["blocks"][0]["metadata_json"]["event_type"], "run_success");
}

#[test]
fn the_event_stream_follows_a_run_to_its_end_and_goes_on_from_the_last_id() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    served.push(&key, calling("w", format!("{}/slow/500", sandbox.base)));
    let line =
        format!("GET {}/events", path_of(&served.expect(202, &key, "POST /webhooks/named/w/trigger?async=1", NOTHING)));
    let field = |text: &str, name: &str| {
        text.lines().filter_map(|line| line.strip_prefix(name)).map(String::from).collect::<Vec<_>>()
    };
    let whole = served.send(&key, &line, NOTHING).text;
    let (ids, last) = (field(&whole, "id: "), field(&whole, "data: ").pop().unwrap().parse::<Value>().unwrap());
    assert_eq!(
        (ids.len(), &last["status"], field(&whole, "event: ").pop().unwrap()),
        (4, &json!("succeeded"), "end".into())
    );
    let rest = Answer::of(served.request(&key, &line).header("Last-Event-ID", &ids[1])).text;
    assert_eq!(field(&rest, "id: "), ids[2..]);
}

#[test]
fn a_callback_completes_a_paused_execution_by_its_token_or_by_a_key() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let start = |task: &str| {
        let config = json!({"job": {"component": format!("{}/pending/{task}", sandbox.base)}});
        served.push(&key, json!({"name": "w", "flow": ["input >> PIPE >> job"], "config": config}));
        served.expect(202, &key, "POST /webhooks/named/w/trigger", NOTHING)["execution_id"].as_str().unwrap().to_owned()
    };
    let (first, second) = (start("one"), start("two"));
    let url =
        sandbox.bodies()[0].parse::<Value>().unwrap()["callback_url"].as_str().unwrap().replace(&served.url, "POST ");
    let result = json!({"task_id": "one", "success": true, "data": 42, "error": ""});
    served.expect(401, "", &format!("{url}0"), result.clone());
    served.expect(404, "", &url, json!({"task_id": "two", "execution_id": second}));
    assert_eq!(served.expect(200, "", &url, result.clone()), json!({"success": true, "execution_id": first}));
    assert_eq!(served.expect(200, "", &url, result)["noop"], true);
    until(|| sandbox.status(&first)["output"]["data"] == 42);
    served.expect(409, "", &url, json!({"task_id": "one", "data": 43}));

    served.expect(
        200,
        &key,
        "POST /workflows/resume",
        json!({"task_id": "two", "success": false, "error": "out of tea"}),
    );
    until(|| sandbox.status(&second)["failures"][0]["error"] == "out of tea");
    let _same_task = [start("same"), start("same")];
    served.expect(409, &key, "POST /workflows/resume", json!({"task_id": "same"}));
    assert!(!sandbox.server_log().contains(url.split('=').nth(1).unwrap()));
}

#[test]
fn every_request_that_got_202_succeeds_after_a_sigkill() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve("--concurrency 4"));
    let webhook = format!("POST {}?async=1", served.push(&key, calling("w", format!("{}/slow/20", sandbox.base))));
    let accepted = Mutex::new(HashSet::new());
    let send_until_refused = || {
        let answers =
            (0..100).map_while(|_| served.request("", &webhook).send().and_then(|response| response.text()).ok());
        answers.for_each(|text| {
            _ = accepted
                .lock()
                .unwrap()
                .insert(text.parse::<Value>().unwrap()["execution_id"].as_str().unwrap().to_owned())
        });
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(send_until_refused));
        until(|| accepted.lock().unwrap().len() >= 200);
        served.process.signal(Signal::KILL);
    });
    served.process.kill();
    let with_status = |status| {
        sandbox.json(&format!("executions --status {status}"), 0)["data"]["executions"].as_array().unwrap().clone()
    };
    assert!(!with_status("running").is_empty());

    let _restarted = sandbox.serve("");
    until(|| with_status("running").is_empty());
    let succeeded =
        with_status("succeeded").iter().map(|row| row["execution_id"].as_str().unwrap().to_owned()).collect();
    assert!(accepted.into_inner().unwrap().is_subset(&succeeded));
}

#[test]
fn sigterm_answers_the_open_requests_and_leaves_the_rest_to_the_next_server() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve("--grace 6s"));
    let [quick, stuck] = [("quick", "slow/500"), ("stuck", "hang")]
        .map(|(name, path)| served.push(&key, calling(name, format!("{}/{path}", sandbox.base))));
    let send = |webhook: &str| served.send("", &format!("POST {webhook}"), NOTHING);
    let [quick, stuck] = std::thread::scope(|scope| {
        let requests = [&quick, &stuck].map(|webhook| scope.spawn(|| send(webhook)));
        let by_mcp = scope.spawn(|| served.tool(&key, "run_workflow", json!({"name": "quick"})));
        until(|| sandbox.paths().len() == 3);
        served.process.signal(Signal::TERM);
        assert_eq!(by_mcp.join().unwrap()["data"]["status"], "succeeded");
        requests.map(|request| request.join().unwrap())
    });
    assert_eq!((quick.status, stuck.status, served.process.finish().status), (200, 202, 0));
    let _restarted = sandbox.serve("");
    until(|| sandbox.status(stuck.body["execution_id"].as_str().unwrap())["status"] == "succeeded");
}
