//! Bad input: each refusal names its cause and the next step.

use serde_json::json;

use crate::support::*;

#[test]
fn a_compile_error_shows_its_source_line() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .write("w.yaml", "name: w\nflow:\n  - 抓取 >> ON_SUCESS >> done\nconfig: {抓取: {component: set}}\n")
        .run("run w.yaml");
    let expected = "\
error[unknown_relation]: there is no relation `ON_SUCESS`
 --> w.yaml:3:11
  |
3 |   - 抓取 >> ON_SUCESS >> done
  |             ^^^^^^^^^
  |
  = help: write `ON_SUCCESS`

";
    assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (2, "", expected));
}

#[test]
fn each_mistake_has_its_code_and_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> PIPE >> done"], json!({})).json("run w.yaml --id x --store newer.db", 0);
    rusqlite::Connection::open(sandbox.path("newer.db")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    sandbox
        .write("empty.yaml", "")
        .write("notes.txt", "not a database, and long enough to tell")
        .write("config.yaml", "stor: a.db");
    std::fs::write(sandbox.path("latin.yaml"), b"name: caf\xe9").unwrap();
    for (line, status, code, words) in [
        ("run nope.yaml", 1, "not_found", "nope.yaml"),
        ("run nope", 1, "not_found", "arcrun push"),
        ("run empty.yaml", 2, "validation_failed", "empty"),
        ("run latin.yaml", 2, "validation_failed", "UTF-8"),
        ("run w.yaml --input '{a: 1}'", 2, "validation_failed", "--input"),
        ("run w.yaml --input @nope.json", 1, "not_found", "nope.json"),
        ("run w.yaml --id ''", 2, "validation_failed", "id"),
        ("run w.yaml --inptu 1", 2, "validation_failed", "--input"),
        ("run w.yaml --config config.yaml", 2, "validation_failed", "stor"),
        ("run w.yaml --store notes.txt", 1, "dependency_unavailable", "damaged"),
        ("run w.yaml --store notes.txt/runs.db", 1, "dependency_unavailable", "notes.txt"),
        ("run w.yaml --store .", 1, "dependency_unavailable", "folder"),
        ("run w.yaml --store newer.db", 1, "dependency_unavailable", "upgrade"),
        ("status nope", 1, "not_found", "arcrun executions"),
        ("executions --status done", 2, "validation_failed", "succeeded"),
        ("resume x --data 1 --fail no", 2, "validation_failed", "--fail"),
        ("component show htp_request", 1, "component_not_found", "http_request"),
        ("test .", 1, "not_found", "tests.yaml"),
    ] {
        let reply = sandbox.json(line, status);
        assert!(reply["error_code"] == code && reply.to_string().contains(words), "{line}: {reply}");
        assert_eq!(sandbox.run(line).status, status, "{line}");
    }
}

#[test]
fn a_locked_store_refuses_the_run_before_anything_is_sent() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> PIPE >> send"], json!({"send": "/send"})).json("push w.yaml", 0);
    let holder = rusqlite::Connection::open(sandbox.path("runs.db")).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert!(sandbox.json("run w.yaml", 1)["human_message"].as_str().unwrap().contains("locked"));
    assert!(sandbox.requests().is_empty());
}

#[test]
fn a_workflow_cannot_touch_the_store() {
    let sandbox = Sandbox::new();
    sandbox.workflow(
        "w",
        &["input >> PIPE >> write_file"],
        json!({"write_file": {"path": "{{input}}", "content": ""}}),
    );
    for path in ["runs.db", "runs.db-wal", "runs.db-owners/x"] {
        assert!(
            sandbox.json(&format!("run w.yaml --input '\"{path}\"'"), 1)["human_message"]
                .as_str()
                .unwrap()
                .contains("store")
        );
    }
}

#[test]
fn a_limit_on_file_size_is_named_and_ends_no_process() {
    let sandbox = Sandbox::new();
    sandbox
        .workflow("w", &["input >> PIPE >> done"], json!({}))
        .write("input.json", &json!("x".repeat(2 << 20)).to_string());
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -f 1000; exec "$0" --json --store runs.db run w.yaml --input @input.json"#]);
    let output = limited
        .arg(env!("CARGO_BIN_EXE_arcrun"))
        .current_dir(&sandbox.folder)
        .env("HOME", sandbox.folder.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("a limit on file size is reached"), "{output:?}");
}

#[test]
fn a_damaged_row_or_workflow_is_named_and_can_be_removed_or_fixed() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> PIPE >> done"], json!({})).json("push w.yaml", 0);
    for id in ["hurt", "whole"] {
        sandbox.json(&format!("run w --id {id}"), 0);
    }
    let damage = "UPDATE executions SET status = 'succeedee' WHERE id = 'hurt';
                  UPDATE blocks SET content = replace(content, 'done', 'end') WHERE page_name = 'w'";
    rusqlite::Connection::open(&sandbox.store).unwrap().execute_batch(damage).unwrap();
    assert_eq!(sandbox.json("executions", 0)["data"]["executions"].as_array().unwrap().len(), 2);
    for line in ["status hurt", "run w"] {
        assert!(sandbox.json(line, 1)["human_message"].as_str().unwrap().contains("is damaged"), "{line}");
    }
    for line in ["prune --id hurt", "push w.yaml", "run w --id hurt"] {
        sandbox.json(line, 0);
    }
}

#[test]
fn a_key_of_the_config_with_nothing_under_it_counts_as_left_out() {
    let sandbox = Sandbox::new();
    sandbox
        .write("c.yaml", "allow_dir:\n  # - x\ncredentials:\n  hosts:\nretention:\n")
        .json("executions --config c.yaml", 0);
    for restriction in
        ["alow_dir:", "credentials: {hosts: {token: }}", "credentials: {hosts: {token: []}}", "services: {slack: }"]
    {
        sandbox.write("c.yaml", restriction).json("executions --config c.yaml", 2);
    }
    assert_eq!(
        sandbox.write("c.yaml", "allow_components:").json("component list --config c.yaml", 0)["data"]["components"],
        json!([])
    );
    sandbox.write("r.yaml", "canonical_id: r\ntags:\nendpoint: https://example.com").json("recipe add r.yaml", 0);
    let refused = sandbox.write("r.yaml", "canonical_id: r\ntags:\nendpoint:").json("recipe add r.yaml", 2);
    assert_eq!(refused["detail"]["diagnostics"][0]["line"], 3);
}

#[test]
fn the_limit_on_children_is_named_through_all_of_them() {
    let (sandbox, name) = (Sandbox::new(), "process_the_next_page_of_orders");
    sandbox
        .workflow(name, &[&format!("input >> CALLS_SUBFLOW >> {name}")], json!({}))
        .json(&format!("push {name}.yaml"), 0);
    assert!(sandbox.json(&format!("run {name}"), 1)["human_message"].as_str().unwrap().contains("limit"));
}
