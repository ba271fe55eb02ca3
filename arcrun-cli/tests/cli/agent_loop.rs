//! `agent`, on a mock of each provider that refuses what the provider would.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use crate::support::*;

const APIS: [&str; 2] = ["openai", "anthropic"];

/// A model that follows a script: a list of calls for each turn, and then the last answer.
struct Model {
    url: String,
    /// For each request, the results of the last turn.
    results: Arc<Mutex<Vec<Vec<String>>>>,
}

fn message(is_anthropic: bool, turn: usize, script: &Value) -> Value {
    let calls = script[turn].as_array().into_iter().flatten().enumerate().map(|(place, call)| {
        match (is_anthropic, format!("c{turn}-{place}")) {
            (true, id) => json!({"type": "tool_use", "id": id, "name": call[0], "input": call[1]}),
            (false, id) => {
                json!({"id": id, "type": "function", "function": {"name": call[0], "arguments": call[1].to_string()}})
            }
        }
    });
    match (is_anthropic, script[turn].as_str()) {
        (true, Some(text)) => json!({"role": "assistant", "content": [{"type": "text", "text": text}]}),
        (false, Some(text)) => json!({"role": "assistant", "content": text}),
        (true, None) => {
            let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": format!("signed-{turn}")});
            json!({"role": "assistant", "content": Vec::from_iter([thinking].into_iter().chain(calls))})
        }
        (false, None) => {
            json!({"role": "assistant", "content": null, "reasoning_content": "Hm.", "tool_calls": Vec::from_iter(calls)})
        }
    }
}

/// Gives the number of turns so far and the results of the last, or the rule that the request breaks.
fn check(
    is_anthropic: bool,
    headers: &HeaderMap,
    body: &Value,
    script: &Value,
) -> Result<(usize, Vec<String>), String> {
    let require = |holds: bool, rule: &str| holds.then_some(()).ok_or(format!("{rule}: {body}"));
    for tool in body["tools"].as_array().into_iter().flatten() {
        let schema = if is_anthropic { &tool["input_schema"] } else { &tool["function"]["parameters"] };
        require(schema["type"] == "object" && (is_anthropic || tool["type"] == "function"), "a tool takes an object")?;
    }
    let mut messages =
        body["messages"].as_array().unwrap().iter().skip_while(|message| message["role"] == "system" && !is_anthropic);
    require(
        !is_anthropic || (headers.contains_key("anthropic-version") && body["max_tokens"].is_u64()),
        "a version and `max_tokens` are needed",
    )?;
    require(messages.next().is_some_and(|first| first["role"] == "user"), "the user speaks first")?;
    let (mut turns, mut texts) = (0, Vec::new());
    while let Some(said) = messages.next() {
        require(*said == message(is_anthropic, turns, script), "the model's message must come back whole")?;
        let count = script[turns].as_array().unwrap().len();
        let results: Vec<_> = match is_anthropic {
            true => messages
                .next()
                .filter(|next| next["role"] == "user")
                .and_then(|next| next["content"].as_array())
                .into_iter()
                .flatten()
                .collect(),
            false => messages.by_ref().take(count).filter(|next| next["role"] == "tool").collect(),
        };
        let ids =
            results.iter().map(|result| result[if is_anthropic { "tool_use_id" } else { "tool_call_id" }].clone());
        require(
            ids.eq((0..count).map(|place| json!(format!("c{turns}-{place}")))),
            "each call needs its result, right after it",
        )?;
        let text = |result: &Value| {
            format!(
                "{}{}",
                if result["is_error"] == true { "Error: " } else { "" },
                result["content"].as_str().unwrap()
            )
        };
        (turns, texts) = (turns + 1, results.into_iter().map(text).collect());
    }
    Ok((turns, texts))
}

impl Model {
    fn start(sandbox: &Sandbox, script: Value) -> Self {
        let results = Arc::<Mutex<Vec<_>>>::default();
        let log = results.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            let is_anthropic = uri.path() == "/v1/messages";
            let (turn, results) =
                check(is_anthropic, &headers, &body, &script).map_err(|broken| (StatusCode::BAD_REQUEST, broken))?;
            log.lock().unwrap().push(results);
            let (message, is_last) = (message(is_anthropic, turn, &script), script[turn].is_string());
            Ok::<_, (StatusCode, String)>(Json(match is_anthropic {
                true => {
                    json!({"content": message["content"], "stop_reason": if is_last { "end_turn" } else { "tool_use" },
                    "usage": {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 1}})
                }
                false => {
                    json!({"choices": [{"message": message, "finish_reason": if is_last { "stop" } else { "tool_calls" }}],
                    "usage": {"prompt_tokens": 10, "completion_tokens": 1}})
                }
            }))
        };
        Self { url: format!("{}/v1", sandbox.serve_too(axum::Router::new().fallback(answer))), results }
    }

    fn results(&self) -> Vec<Vec<String>> {
        self.results.lock().unwrap().clone()
    }

    /// The tools `get` and `post` call the path in their arguments.
    fn write(&self, sandbox: &Sandbox, api: &str, more: Value) {
        let tool = json!({"schema": {"required": ["path"]}});
        let mut agent = json!({"component": "agent", "api": api, "base_url": self.url, "system": "Help.", "prompt": "Go.", "tools": {"get": tool, "post": tool}});
        agent.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let call = |method: &str| json!({"component": "http_request", "method": method.to_uppercase(), "url": format!("$BASE/{{{{{method}.kind}}}}/{{{{{method}.path}}}}")});
        let config = json!({"helper": agent, "read": call("get"), "write": call("post"), "brief": {"component": "set", "values": {"got": "{{read.body}}"}}});
        let flow = ["helper >> TOOL get >> read", "read >> ON_SUCCESS >> brief", "helper >> TOOL post >> write"];
        sandbox.workflow("w", &flow, config);
    }
}

fn call(tool: &str, kind: &str, path: &str) -> Value {
    json!([tool, {"kind": kind, "path": path}])
}

#[test]
fn every_call_gets_its_result_or_its_error_and_the_tokens_add_up() {
    for api in APIS {
        let sandbox = Sandbox::new();
        let first = json!([call("get", "a", "1"), ["get", {"id": 1}], ["gett", {}], call("get", "status", "503"), call("post", "status", "402")]);
        let model = Model::start(&sandbox, json!([first, [call("get", "a", "2")], r#"{"is_done": true}"#]));
        model.write(&sandbox, api, json!({"schema": {"required": ["is_done"]}}));
        let done = sandbox.json("run w.yaml --id x", 0)["data"].take();
        let usage = json!({"input_tokens": 30, "output_tokens": 3, "total_tokens": 33});
        assert_eq!(
            done["output"]["data"],
            json!({"text": r#"{"is_done": true}"#, "json": {"is_done": true}, "turns": 3, "usage": usage})
        );
        assert_eq!((&done["usage"], &done["failures"]), (&usage, &json!([])));
        let results = model.results();
        for (result, words) in results[1].iter().zip([
            r#"{"got":"/a/1"}"#,
            "Error: the arguments do not fit",
            "Error: there is no tool",
            "Error: HTTP 503",
            "the service says no",
        ]) {
            assert!(result.contains(words), "{result}");
        }
        assert_eq!(sandbox.json("trace x --path read[2]", 0)["data"]["steps"][0]["status"], "succeeded");
    }
}

#[test]
fn a_spent_budget_goes_on_at_a_retry_with_no_turn_and_no_seen_call_repeated() {
    for (api, budget) in APIS.into_iter().zip([json!({"turns": 2}), json!({"tokens": 20})]) {
        let sandbox = Sandbox::new();
        let model = Model::start(
            &sandbox,
            json!([[call("post", "status", "402")], [call("post", "a", "1")], [call("post", "a", "2")], "Done."]),
        );
        model.write(&sandbox, api, json!({"budget": budget}));
        assert!(sandbox.json("run w.yaml --id x", 1)["human_message"].as_str().unwrap().contains("raise `budget."));
        sandbox.json("retry x", 1);
        model.write(&sandbox, api, json!({}));
        let done = sandbox.json("retry x --workflow w.yaml", 0)["data"].take();
        assert_eq!(
            (&done["output"]["data"]["turns"], &done["usage"]["total_tokens"], model.results().len()),
            (&json!(4), &json!(44), 4)
        );
        assert_eq!(sandbox.paths(), ["/status/402", "/a/1", "/a/2"]);
    }
}

#[test]
fn a_write_with_an_unknown_outcome_fails_the_node_and_keeps_its_key() {
    let sandbox = Sandbox::new();
    let model = Model::start(&sandbox, json!([[call("post", "status", "504"), call("post", "a", "1")], "Done."]));
    model.write(&sandbox, "openai", json!({}));
    for line in ["run w.yaml --id x", "retry x"] {
        assert!(
            sandbox.json(line, 1)["human_message"].as_str().unwrap().contains("`write[0]` may have had its effect")
        );
    }
    let (unknown, others): (Vec<_>, Vec<_>) =
        sandbox.requests().into_iter().partition(|(path, _)| path == "/status/504");
    assert_eq!((&unknown[0], others.len(), model.results().len()), (&unknown[1], 1, 1));
}

#[test]
fn a_killed_agent_pays_for_no_turn_again_and_its_parent_counts_its_tokens() {
    let sandbox = Sandbox::new();
    let model = Model::start(&sandbox, json!([[call("get", "a", "1")], [call("post", "hang", "1")], "Done."]));
    model.write(&sandbox, "anthropic", json!({}));
    sandbox.workflow("parent", &["input >> CALLS_SUBFLOW >> w"], json!({})).json("push w.yaml", 0);
    let process = sandbox.start("run parent.yaml --id x");
    until(|| sandbox.paths().len() == 2);
    process.kill();
    assert_eq!(sandbox.json("resume x", 0)["data"]["usage"]["total_tokens"], 33);
    assert_eq!((model.results().len(), sandbox.paths()), (3, vec!["/a/1".into(), "/hang/1".into(), "/hang/1".into()]));
}

#[test]
fn a_preview_shows_one_call_of_each_tool_and_a_wrong_tool_is_refused() {
    let sandbox = Sandbox::new();
    let model = Model::start(&sandbox, json!([]));
    model.write(&sandbox, "openai", json!({}));
    let steps = sandbox.json("preview w.yaml", 0)["data"]["steps"].take();
    let shown: Vec<_> = steps
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["path"], step["status"]).replace('"', ""))
        .collect();
    assert_eq!(shown, ["helper would_run", "read[0] would_run", "write[0] would_run", "brief[0] would_run"]);
    for (more, words) in [
        (json!({"tools": {"get": {}}}), "does not describe"),
        (json!({"tools": {"get": {}, "post": {}, "put": {}}}), "has no edge"),
    ] {
        model.write(&sandbox, "openai", more);
        assert!(sandbox.json("validate w.yaml", 2)["human_message"].as_str().unwrap().contains(words));
    }
}

/// The agent `helper` has the tool `post`, whose body starts at `first`.
fn with_body(sandbox: &Sandbox, model: &Model, more: Value, flow: &[&str], mut config: Value) {
    config["helper"] = json!({"component": "agent", "base_url": model.url, "prompt": "Go.", "tools": {"post": {}}});
    config["helper"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    sandbox.workflow("w", &[&["helper >> TOOL post >> first"], flow].concat(), config);
}

fn post(path: &str) -> Value {
    json!({"component": "http_request", "method": "POST", "url": format!("$BASE/{path}")})
}

#[test]
fn an_approval_and_a_result_pass_only_to_the_same_call_of_a_new_conversation() {
    let sandbox = Sandbox::new();
    let config = json!({"first": {"component": "user_fill_up", "prompt": "Pay?"}, "pay": post("a/{{post.path}}")});
    let model = Model::start(&sandbox, json!([[call("post", "a", "1")], "Done."]));
    with_body(&sandbox, &model, json!({"budget": {"turns": 1.0}}), &["first >> ON_SUCCESS >> pay"], config.clone());
    sandbox.json("run w.yaml --id x", 3);
    sandbox.json("resume x --data true", 1);
    let model = Model::start(&sandbox, json!([[call("post", "a", "999"), call("post", "a", "1")], "Done."]));
    with_body(&sandbox, &model, json!({}), &["first >> ON_SUCCESS >> pay"], config);
    let pauses = sandbox.json("retry x --workflow w.yaml", 3)["data"]["pauses"].take();
    assert_eq!(
        (pauses.as_array().unwrap().len(), &pauses[0]["path"], sandbox.paths()),
        (1, &json!("first[0]"), vec!["/a/1".into()])
    );
}

#[test]
fn a_conversation_starts_over_once_and_only_once_its_calls_have_been_undone() {
    for turns in [2, 20] {
        let sandbox = Sandbox::new();
        let model = Model::start(&sandbox, json!([[call("post", "a", "1")], [call("post", "a", "2")], "Done."]));
        let write = |turns: u32, last: &str| {
            let config =
                json!({"first": post("a/{{post.path}}"), "back": post("back/{{post.path}}"), "last": post(last)});
            with_body(
                &sandbox,
                &model,
                json!({"budget": {"turns": turns}}),
                &["first >> ON_UNDO >> back", "helper >> ON_SUCCESS >> last"],
                config,
            );
        };
        write(turns, "status/402");
        sandbox.json("run w.yaml --id x", 1);
        write(20, "last");
        sandbox.json("retry x --workflow w.yaml", 0);
        write(20, "other");
        sandbox.json("retry x --workflow w.yaml", 0);
        let paths = Vec::from_iter(sandbox.paths().into_iter().filter(|path| path != "/status/402"));
        assert_eq!(paths, ["/a/1", "/a/2", "/back/2", "/back/1", "/a/1", "/a/2", "/last", "/other"]);
    }
}

#[test]
fn the_results_before_a_failed_last_answer_are_final_and_max_tokens_may_change() {
    let sandbox = Sandbox::new();
    let model = Model::start(&sandbox, json!([[call("post", "status", "402")], "No JSON."]));
    for (line, most) in [("run w.yaml --id x", 10), ("retry x --workflow w.yaml", 20)] {
        model.write(&sandbox, "openai", json!({"schema": true, "max_tokens": most}));
        sandbox.json(line, 1);
    }
    assert_eq!((sandbox.paths().len(), model.results().len()), (1, 3));
}

#[test]
fn failures_deep_in_a_tool_reach_the_model_unless_their_outcome_is_unknown() {
    let each = |status| json!({"first": {"component": "set", "values": {"items": [{"kind": "a", "path": 1}, {"kind": "status", "path": status}]}}, "pay": post("{{item.kind}}/{{item.path}}")});
    let child = json!({"first": {"component": "trigger_workflow", "workflow_name": "child"}});
    let handled = json!({"first": post("status/504"), "pay": {"component": "fail", "message": "no"}});
    for (flow, config, is_told) in [
        (&["first >> FOREACH item >> pay"][..], each(402), true),
        (&["first >> ON_FAIL >> pay"], handled, false),
        (&[], child, false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.workflow("child", &["first >> FOREACH item >> pay"], each(504)).json("push child.yaml", 0);
        let model = Model::start(&sandbox, json!([[call("post", "a", "1")], "Done."]));
        with_body(&sandbox, &model, json!({}), flow, config);
        let reply = sandbox.json("run w.yaml", i32::from(!is_told));
        match is_told {
            true => assert!(model.results()[1][0].starts_with("Error: 1 of its items failed")),
            false => assert!(reply["human_message"].as_str().unwrap().contains("may have had its effect"), "{reply}"),
        }
    }
}
