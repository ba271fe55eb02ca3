//! `arcrun mcp`, as an agent uses it.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::support::*;

const ASKING: &str = "
name: asking
flow: [input >> ON_SUCCESS >> ask, ask >> ON_SUCCESS >> note]
config:
  ask: {component: user_fill_up, prompt: How many?, schema: {type: integer}}
  note: {component: kbdb_create_block, content: '{{ask.data}} cups of oolong'}
";

fn text(workflow: Value) -> Value {
    json!({"yaml": workflow.to_string()})
}

#[test]
fn every_tool_is_described_plainly_and_does_its_job() {
    let sandbox = Sandbox::new();
    sandbox.write("token", "secret").run("credential list");
    Process::of(sandbox.command("credential set shop").stdin(std::fs::File::open(sandbox.path("token")).unwrap()))
        .finish();
    let module = project().join("arcrun-components/example-module");
    let mut agent = Agent::connect(&sandbox, &format!("--allow-dir '{}'", module.display()));
    for tool in agent.tools.clone() {
        assert!(
            tool["annotations"]["readOnlyHint"].is_boolean() && tool["annotations"]["destructiveHint"].is_boolean()
        );
        for (name, parameter) in tool["inputSchema"]["properties"].as_object().unwrap() {
            let is_plain =
                |key: &String| ["type", "description", "enum", "items", "minimum", "maximum"].contains(&key.as_str());
            assert!(
                parameter["description"].is_string() && parameter.as_object().unwrap().keys().all(is_plain),
                "{name}"
            );
        }
    }
    let none = || json!({});
    assert!(agent.data("get_onboarding", none())["onboarding"].as_str().unwrap().contains("arcrun_validate_yaml"));
    assert!(agent.data("list_components", none()).to_string().contains("http_request"));
    assert!(!agent.data("list_recipes", none()).to_string().contains("http_request"));
    assert_eq!(
        agent.data("search_components", json!({"query": "ask a person"}))["components"][0]["id"],
        "user_fill_up"
    );
    assert_eq!(agent.data("get_component_contract", json!({"id": "wait"}))["effect"], "pure");
    assert_eq!(agent.data("search_examples", json!({"use_case": "error-retry"}))["examples"][0]["slug"], "error-retry");

    let (yaml, named, changed) = (json!({"yaml": ASKING}), json!({"name": "asking"}), ASKING.replace("cups", "pots"));
    assert_eq!(agent.data("validate_yaml", yaml.clone())["interrupt_after"], json!(["input"]));
    assert_eq!(agent.data("preview_workflow", yaml.clone())["steps"][2]["status"], "would_run");
    assert_eq!(agent.data("push_workflow", yaml)["version"], 1);
    assert_eq!(agent.data("diff_workflow", json!({"yaml": changed}))["changes"][0]["path"], "config.note.content");
    assert_eq!(agent.data("push_workflow", json!({"yaml": changed}))["pushed"], false);
    assert_eq!(agent.data("get_workflow", named.clone())["yaml"], ASKING);
    assert_eq!(agent.data("push_workflow", json!({"yaml": changed, "confirm": "true"}))["version"], 2);
    assert_eq!(agent.data("list_workflows", none())["workflows"][0]["author"], "agent");
    let tests = json!({"tests": [{"name": "t", "expect": {"pauses": ["ask"]}}]});
    assert_eq!(agent.data("test_workflow", json!({"name": "asking", "tests": tests}))["passed"], 1);

    let id = json!({"execution_id": "x"});
    assert_eq!(
        agent.data("run_workflow", json!({"name": "asking", "execution_id": "x", "input": "{}"}))["status"],
        "paused"
    );
    assert_eq!(agent.data("list_paused_executions", none())["executions"][0]["pauses"][0]["prompt"], "How many?");
    assert_eq!(agent.data("send_event", json!({"name": "go", "data": {"n": 1}}))["is_new"], true);
    assert_eq!(agent.data("list_limits", none())["limits"], json!([]));
    assert_eq!(agent.data("cancel_execution", id.clone())["status"], "cancelled");
    assert_eq!(agent.data("retry_execution", id.clone())["status"], "paused");
    assert_eq!(
        agent.call("resume_execution", json!({"execution_id": "x", "data": "many"}))["error_code"],
        "validation_failed"
    );
    let block = agent.data("resume_execution", json!({"execution_id": "x", "data": "3"}))["output"]["data"].take();
    assert_eq!(agent.data("get_execution_progress", id.clone())["execution"]["output"]["data"], block);
    assert_eq!(agent.data("get_execution_trace", id)["steps"][1]["output"]["data"], 3);
    assert_eq!(agent.data("list_recent_executions", named.clone())["executions"][0]["status"], "succeeded");
    assert_eq!(agent.data("kbdb_search", json!({"query": "oolong"}))["blocks"][0]["id"], block["id"]);
    assert_eq!(agent.data("kbdb_get_block", block)["content"], "3 pots of oolong");
    assert!(agent.call("pause_schedule", named.clone()).to_string().contains("has no schedule"));
    assert_eq!(agent.data("delete_workflow", named)["deleted"], false);
    assert_eq!(agent.data("delete_workflow", json!({"name": "asking", "confirm": true}))["deleted"], true);

    let contract = std::fs::read_to_string(module.join("contract.yaml")).unwrap();
    assert_eq!(
        agent.call("publish_component", json!({"contract": contract, "wasm_path": "token"}))["error_code"],
        "forbidden"
    );
    let published =
        agent.data("publish_component", json!({"contract": contract, "wasm_path": module.join("reading_time.wasm")}));
    assert_eq!(published["id"], "reading_time");
    let signing = json!({"service": "shop", "primitive": "static_key", "base_url": sandbox.base,
        "required_secrets": [{"key": "shop"}], "inject": {"header": {"X-Key": "{{secret.shop}}"}}});
    assert_eq!(agent.data("create_auth_recipe", json!({"recipe": signing}))["id"], "shop");
    let recipe = json!({"canonical_id": "order", "endpoint": format!("{}/order", sandbox.base)});
    assert_eq!(agent.data("create_recipe", json!({"recipe": recipe}))["id"], "order");
    agent.data("run_workflow", text(json!({"name": "w", "flow": ["input >> PIPE >> order"]})));
    assert_eq!(sandbox.paths(), ["/order"]);
    assert_eq!(agent.data("remove_component", json!({"id": "order"}))["removed"], false);
    assert_eq!(agent.data("remove_component", json!({"id": "order", "confirm": true}))["removed"], true);
    assert_eq!(agent.call("get_component_contract", json!({"id": "order"}))["ok"], false);
    assert_eq!(agent.data("list_credentials", none())["credentials"][0]["name"], "shop");
    assert_eq!(agent.data("delete_credential", json!({"name": "shop", "confirm": true}))["deleted"], true);

    let skill = |slug| json!({"slug": slug, "content": "Steep.", "when_to_use": "For tea.", "tags": ["hot"]});
    assert_eq!(agent.call("publish_skill", skill("skill-language"))["error_code"], "forbidden");
    assert_eq!(agent.data("publish_skill", skill("tea"))["approved"], false);
    sandbox.json("skills --approve tea", 0);
    assert_eq!(agent.data("get_skill", json!({"slug": "skill-tea"}))["approved"], true);
    assert_eq!(agent.data("list_skills", none())["skills"].as_array().unwrap().len(), 11);
    let feedback = agent
        .data("report_feedback", json!({"issue_type": "success_story", "description": "It worked.", "skill": "tea"}));
    let counted = agent.data("get_skill", json!({"slug": "tea"}));
    assert_eq!((&counted["success_count"], &counted["tags"]), (&json!(1), &json!(["hot"])));
    assert_eq!(agent.data("kbdb_get_block", feedback)["metadata_json"]["agent_user_agent"], "bare/1");
    let last = agent.data("my_telemetry", json!({"limit": 1}))["blocks"][0]["metadata_json"].take();
    assert_eq!(
        (&last["event_type"], &last["component_id"]),
        (&json!("mcp_tool_call"), &json!("arcrun_kbdb_get_block"))
    );

    assert_eq!(agent.data("put_file", json!({"media_type": "text/plain", "text": "tea"}))["size"], 3);

    let uncalled: Vec<_> = agent.list_tools().into_iter().filter(|tool| !agent.called.contains(tool)).collect();
    assert_eq!(uncalled, [""; 0]);
    assert_eq!(agent.leave().status, 0);
}

#[test]
fn a_wrong_call_is_told_how_to_fix_it() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::connect(&sandbox, "--json");
    for (tool, arguments, code, advice) in [
        ("run_workflw", json!({}), "not_found", "arcrun_run_workflow"),
        ("get_workflow", json!({"nam": "w"}), "validation_failed", "write `name`"),
        ("get_workflow", json!({}), "validation_failed", "name, version"),
        ("run_workflow", json!({"name": "w"}), "not_found", "arcrun_list_workflows"),
        (
            "get_execution_trace",
            json!({"execution_id": "x".repeat(50_000)}),
            "not_found",
            "arcrun_list_recent_executions",
        ),
        ("list_components", json!({"cursor": "x"}), "validation_failed", "next_cursor"),
        (
            "validate_yaml",
            text(json!({"name": "w", "flow": ["input >> PIPE >> nothing"]})),
            "component_not_found",
            "arcrun_search_components",
        ),
    ] {
        let reply = agent.call(tool, arguments);
        assert!(reply["error_code"] == code && reply["next_actions"].to_string().contains(advice), "{reply}");
    }
    assert!(
        agent.call("u6u_list_workflows", json!({"cursor": null}))["hints"]
            .to_string()
            .contains("arcrun_list_workflows")
    );
}

#[test]
fn an_agent_gets_no_file_no_private_address_and_no_persons_pause() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::connect(&sandbox, "");
    let mut run = |node: Value| {
        let mut arguments = text(json!({"name": "w", "flow": ["input >> PIPE >> a"], "config": {"a": node}}));
        arguments["execution_id"] = "x".into();
        agent.call("run_workflow", arguments).to_string()
    };
    assert!(run(json!({"component": "read_file", "path": "server.log"})).contains("--allow-dir"));
    assert!(run(json!({"component": "user_fill_up", "answer_by": "human"})).contains("ask a person"));
    assert_eq!(agent.call("resume_execution", json!({"execution_id": "x", "data": true}))["error_code"], "forbidden");
    assert_eq!(sandbox.json("resume x --data true", 0)["data"]["status"], "succeeded");

    sandbox
        .workflow("w", &["input >> PIPE >> a"], json!({"a": "/private"}))
        .json("run w.yaml --id far --detach --namespace n", 0);
    let _worker = Process::of(&mut sandbox.command("worker --namespace n"));
    until(|| sandbox.json("status far --namespace n", 0)["data"]["error"].to_string().contains("--allow-net"));
    assert_eq!(sandbox.paths(), [""; 0]);
}

#[test]
fn an_exposed_workflow_is_a_tool_and_the_list_stays_within_its_bound() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::connect(&sandbox, "");
    let schema = json!({"properties": {"n": {"type": "integer"}, "anything": true}});
    for name in ["echo".into(), "回聲".into()].into_iter().chain((0..20).map(|n| format!("w{n}"))) {
        let workflow = json!({"name": name, "description": "x".repeat(2_000), "expose": true, "input_schema": schema,
            "flow": ["input >> PIPE >> done"], "output": "{{input.n}}"});
        agent.data("push_workflow", text(workflow));
    }
    assert_eq!(agent.notifications[0]["method"], "notifications/tools/list_changed");
    let exposed: Vec<_> = agent.list_tools().into_iter().filter(|name| name.starts_with("workflow_")).collect();
    assert!(exposed[0] == "workflow_echo" && exposed[1].is_ascii() && exposed.len() < 22);
    assert_eq!(
        agent.tools.last().unwrap()["inputSchema"],
        json!({"type": "object", "properties": {"n": {"type": "integer"}, "anything": {}}})
    );
    for tool in [&exposed[0], &exposed[1], "workflow_w19"] {
        assert_eq!(agent.data(tool, json!({"n": "7"}))["output"], 7);
    }
}

#[test]
fn no_reply_passes_its_bound_on_ten_thousand_items_and_all_can_still_be_read() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::connect(&sandbox, "");
    let yaml = json!({"name": "big", "flow": ["input >> FOREACH n IN input.ns >> half"], "output": "{{input.results}}",
        "config": {"half": {"component": "number_ops", "operation": "divide", "input": 1, "args": {"value": "{{n}}"}}}});
    let input = json!({"ns": (0..10_000).map(|n| n % 7).collect::<Vec<_>>()});
    let id = json!({"execution_id": "x"});
    assert_eq!(agent.call("preview_workflow", json!({"yaml": yaml, "input": input}))["truncated"], true);
    let ran =
        agent.call("run_workflow", json!({"yaml": yaml, "input": input, "execution_id": "x", "wait_ms": 600_000}));
    assert_eq!((&ran["data"]["failure_count"], &ran["truncated"]), (&json!(1_429), &json!(true)));
    let told: Vec<_> =
        agent.notifications.iter().map(|notice| notice["params"]["progress"].as_f64().unwrap()).collect();
    assert!(!told.is_empty() && told.is_sorted_by(|a, b| a < b), "{told:?}");
    assert_eq!(agent.data("get_execution_progress", id.clone())["items"]["total"], 10_000);
    agent.data("retry_execution", json!({"execution_id": "x", "dry_run": true}));
    agent.data("list_recent_executions", json!({}));

    let first = agent.data("get_execution_trace", id);
    let second = agent.data("get_execution_trace", json!({"execution_id": "x", "cursor": first["next_cursor"]}));
    assert_eq!(second["steps"][0]["path"], format!("half[{}]", first["steps"].as_array().unwrap().len() - 1));
    let (mut whole, mut cursor) = (String::new(), Value::Null);
    while whole.is_empty() || !cursor.is_null() {
        let mut data = agent.data("get_execution_trace", json!({"execution_id": "x", "path": "$", "cursor": cursor}));
        whole += data["part"].as_str().unwrap();
        cursor = data["next_cursor"].take();
    }
    assert_eq!(whole.parse::<Value>().unwrap(), sandbox.status("x"));
}

#[test]
fn a_server_killed_in_mid_run_is_restarted_and_finishes_the_run() {
    let sandbox = Sandbox::new();
    sandbox.workflow(
        "w",
        &["a >> ON_SUCCESS >> b", "b >> ON_SUCCESS >> c"],
        json!({"a": "/a", "b": "/hang", "c": "/c"}),
    );
    sandbox.json("push w.yaml", 0);
    let mut agent = Agent::connect(&sandbox, "");
    let started = agent.call("run_workflow", json!({"name": "w", "execution_id": "x", "wait_ms": 50}));
    assert!(
        started["data"]["status"] == "running"
            && started["hints"][0].as_str().unwrap().contains("arcrun_get_execution_progress")
    );
    until(|| sandbox.paths().len() == 2);
    agent.process.kill();

    let mut agent = Agent::connect(&sandbox, "");
    assert_eq!(
        agent.data("get_execution_progress", json!({"execution_id": "x", "wait_ms": 600_000}))["status"],
        "succeeded"
    );
    assert_eq!(sandbox.paths(), ["/a", "/hang", "/hang", "/c"]);
}
