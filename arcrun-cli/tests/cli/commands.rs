//! Each command, as a script and as a person would use it.

use std::io::Write;

use serde_json::json;

use crate::support::*;

const GREET: &str = "name: greet\nflow: [input >> PIPE >> done]\noutput: '{{greeting}}, {{who}}'\nvars: {greeting: 你好}\ninput_schema: {required: [who]}\n";

#[test]
fn piped_results_go_to_stdout_and_all_else_to_stderr_without_colour() {
    let sandbox = Sandbox::new();
    let ran = sandbox.write("w.yaml", GREET).run(r#"run w.yaml --id x --input '{"who": "Ada"}'"#);
    assert_eq!(
        (ran.status, &*ran.stdout, &*ran.stderr),
        (0, "你好, Ada\n", "execution x\nexecution x of greet: succeeded\n")
    );
    for (line, words) in [
        ("status x", "output: \"你好, Ada\""),
        ("progress x", "succeeded, 100%: 2/2 nodes"),
        ("logs x", " done Done"),
        ("trace x", "done   output     succeeded"),
        ("trace x --path input", "\"who\": \"Ada\""),
        ("executions --workflow greet", "x   greet     succeeded"),
        ("graph w.yaml", "flowchart TD"),
        ("graph --execution x --format dot", "fillcolor"),
        ("component list", "http_request"),
        ("component show UserFillUp", "expires_in"),
        ("completions bash", "--idempotency-key"),
        ("prune --older-than 0s", "removed 1 execution"),
    ] {
        let ran = sandbox.run(line);
        assert!(
            ran.status == 0 && ran.stdout.contains(words) && !(ran.stdout.clone() + &ran.stderr).contains('\x1b'),
            "{line}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn the_exit_status_tells_how_the_execution_stands() {
    let sandbox = Sandbox::new();
    let check = json!({"component": "validate_json", "json_string": "{{x}}"});
    sandbox.workflow(
        "w",
        &["input >> FOREACH x >> check", "input >> IF(ask) >> user_fill_up"],
        json!({"check": check}),
    );
    for (input, status) in [
        (json!({"xs": ["1"]}), 0),
        (json!({"xs": ["?"]}), 1),
        (json!({"ask": true}), 3),
        (json!({"xs": ["1", "?"]}), 4),
    ] {
        let reply = sandbox.json(&format!("run w.yaml --input '{input}'"), status);
        assert!(reply[if status == 1 { "detail" } else { "data" }]["execution_id"].is_string(), "{reply}");
    }
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for save in [&utf16 as &dyn Fn(&str) -> Vec<u8>, &windows] {
        std::fs::write(sandbox.path("w.yaml"), save(GREET)).unwrap();
        std::fs::write(sandbox.path("in.json"), save("{\"who\": \"小明\"}\n")).unwrap();
        assert_eq!(sandbox.run("run w.yaml --input @in.json").stdout, "你好, 小明\n");

        let mut process = Process::of(sandbox.command("run w.yaml --input -").stdin(std::process::Stdio::piped()));
        process.0.as_mut().unwrap().stdin.take().unwrap().write_all(&save("{\"who\": \"Ada\"}")).unwrap();
        assert_eq!(process.finish().stdout, "你好, Ada\n");
    }
}

#[test]
fn workflows_are_pushed_compared_run_by_name_and_deleted() {
    let sandbox = Sandbox::new();
    sandbox.write("w.yaml", GREET).write("broken.yaml", "name: broken").json("push w.yaml broken.yaml", 2);
    assert_eq!(sandbox.json("workflows", 0)["data"]["workflows"], json!([]), "one broken file stops the whole push");
    sandbox.json("push w.yaml", 0);
    sandbox.write("w.yaml", &GREET.replace("你好", "Hello"));
    assert!(sandbox.run("diff w.yaml").stdout.contains("-vars: {greeting: 你好}\n+vars: {greeting: Hello}"));
    assert_eq!(sandbox.json("push w.yaml", 0)["data"]["workflows"][0]["version"], 2);
    assert_eq!(sandbox.run("get greet --version 1").stdout, GREET);
    assert_eq!(sandbox.run(r#"run greet --input '{"who": "Ada"}'"#).stdout, "Hello, Ada\n");
    sandbox.json("delete greet", 0);
    assert_eq!(sandbox.json("run greet", 1)["error_code"], "not_found");
}

#[test]
fn what_only_looks_makes_no_store() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> PIPE >> send"], json!({"send": "/{{input}}"}));
    for line in ["validate w.yaml", "graph w.yaml", "executions", "schema", "run w.yaml --store memory:"] {
        sandbox.json(line, 0);
    }
    assert!(sandbox.run("preview w.yaml --input 7").stdout.contains("/7\""));
    assert!(!sandbox.path("runs.db").exists() && sandbox.requests().len() == 1);
}

#[test]
fn the_config_file_gives_way_to_the_environment_and_to_flags() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "settings/arcrun.yaml",
        "store: team.db\nnamespace: team\nvars: {who: config}\nallow_dir: [../shared]\nretention: 30d\n",
    );
    sandbox.write("shared/a.txt", "text").write("work/w.yaml", "{name: w, flow: [input >> PIPE >> read_file], config: {read_file: {path: ../shared/a.txt}}, output: '{{who}}'}");
    let run = |line: &str, environment: &[(&str, &str)]| {
        let mut command = sandbox.command(line);
        command
            .current_dir(sandbox.path("work"))
            .env_remove("ARCRUN_STORE")
            .env("ARCRUN_CONFIG", "../settings/arcrun.yaml");
        Process::of(command.envs(environment.iter().copied())).finish()
    };
    assert_eq!(run("run w.yaml --id x", &[]).stdout, "config\n");
    assert_eq!(run("run w.yaml", &[("ARCRUN_VAR_WHO", "environment")]).stdout, "environment\n");
    sandbox.json("status x --store settings/team.db --namespace team", 0);
    assert_eq!(
        [
            run("status x", &[]).status,
            run("status x --namespace other", &[]).status,
            run("status x", &[("ARCRUN_STORE", "other.db")]).status
        ],
        [0, 1, 1]
    );

    assert_eq!(run("run w.yaml", &[("ARCRUN_CONFIG", "")]).status, 1, "the folder is no longer allowed");
    assert!(
        walkdir::WalkDir::new(&sandbox.folder)
            .into_iter()
            .flatten()
            .any(|found| found.path().ends_with("arcrun/arcrun.db"))
    );
}

#[test]
fn an_execution_remembers_its_working_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("elsewhere/a.txt", "wrong").write("a.txt", "right");
    sandbox
        .workflow("w", &["user_fill_up >> PIPE >> read_file"], json!({"read_file": {"path": "a.txt"}}))
        .json("run w.yaml --id x", 3);
    let resumed =
        Process::of(sandbox.command("--json resume x --data 1").current_dir(sandbox.path("elsewhere"))).finish();
    assert_eq!(resumed.reply(0)["data"]["output"]["data"]["text"], "right");
}

#[test]
fn a_failing_workflow_test_shows_its_difference() {
    let sandbox = Sandbox::new();
    sandbox
        .write("greet.yaml", GREET)
        .write("greet.tests.yaml", "tests: [{name: greets, input: {who: Ada}, expect: {output: Hello}}]");
    for line in ["test .", "test greet.yaml", "test greet.tests.yaml"] {
        let ran = sandbox.run(line);
        assert_eq!(
            (ran.status, &*ran.stdout),
            (1, "FAIL greet: greets\n       output: expected \"Hello\", got \"你好, Ada\"\n")
        );
    }
}

#[test]
fn a_push_warns_only_of_a_child_that_none_of_its_files_has() {
    let (sandbox, call) = (Sandbox::new(), |name| json!({"component": "trigger_workflow", "workflow_name": name}));
    sandbox.workflow("parent", &["a >> ON_SUCCESS >> b"], json!({"a": call("child"), "b": call("lost")}));
    sandbox.workflow("child", &["input >> ON_SUCCESS >> done"], json!({}));
    let warnings = sandbox.json("push parent.yaml child.yaml", 0)["data"]["workflows"][0]["diagnostics"].take();
    assert!(warnings.as_array().unwrap().len() == 1 && warnings.to_string().contains("`lost`"), "{warnings}");
}
