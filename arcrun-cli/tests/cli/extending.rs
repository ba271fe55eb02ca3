//! Modules, recipes, credentials and search, and the helper process behind `code`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

#[test]
fn a_stored_credential_is_in_no_file_and_no_reply() {
    const SECRET: &str = "canary-4f9a1c77";
    let sandbox = Sandbox::new();
    sandbox.workflow(
        "w",
        &["send >> PIPE >> again"],
        json!({"send": "/{{credential.token}}", "again": {"component": "set", "values": "{{send.data}}"}}),
    );
    sandbox.json("run w.yaml --id x", 0);
    assert!(sandbox.json("trace x", 0).to_string().contains("arcrun credential set token"));
    sandbox.set_credential("token --host https://example.com/", SECRET).reply(2);
    sandbox.set_credential("token --host example.com", SECRET).reply(0);
    sandbox.json("run w.yaml --id x", 0);
    assert!(sandbox.requests().is_empty(), "it is bound to another host");

    let mut replies = vec![sandbox.set_credential("token --host 127.0.0.1", &format!("{SECRET}\r\n")).reply(0)];
    replies.extend(
        ["run w.yaml --id x", "status x", "logs x", "trace x", "preview w.yaml", "credential list"]
            .map(|line| sandbox.json(line, 0)),
    );
    assert_eq!(
        (sandbox.paths(), &replies[1]["data"]["output"]["data"]["body"]),
        (vec![format!("/{SECRET}")], &json!("/[credential.token]"))
    );
    assert!(!json!(replies).to_string().contains("canary"));
    for file in walkdir::WalkDir::new(&sandbox.folder).into_iter().flatten().filter(|found| found.file_type().is_file())
    {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("canary"),
            "{}",
            file.path().display()
        );
        if file.file_name() == "credentials.key" {
            assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
            sandbox
                .workflow("r", &["input >> PIPE >> read_file"], json!({"read_file": {"path": file.path()}}))
                .json("run r.yaml", 1);
        }
    }
    sandbox.json("credential delete token", 0);
    assert_eq!(sandbox.json("credential list", 0)["data"]["credentials"], json!([]));
}

#[test]
fn a_module_and_a_recipe_are_added_used_and_removed() {
    let sandbox = Sandbox::new();
    let example = project().join("arcrun-components/example-module");
    sandbox.json(&format!("component add '{0}/contract.yaml' --wasm '{0}/reading_time.wasm'", example.display()), 0);
    sandbox
        .write("report.yaml", "canonical_id: report\nendpoint: $BASE/words/{{n}}\n")
        .json("recipe add report.yaml", 0);
    assert!(sandbox.run("recipe list").stdout.contains("report"));
    sandbox.workflow(
        "w",
        &["reading_time >> ON_SUCCESS >> report"],
        json!({"reading_time": {"text": "a b c"}, "report": {"n": "{{reading_time.words}}"}}),
    );
    assert_eq!(sandbox.json("run w.yaml", 0)["data"]["output"]["data"], "/words/3");

    assert_eq!(
        sandbox.write("config.yaml", "allow_components: [report]").json("validate w.yaml --config config.yaml", 2)["error_code"],
        "component_not_in_whitelist"
    );
    sandbox.json("component remove report", 0);
    assert_eq!(sandbox.json("run w.yaml", 2)["error_code"], "component_not_found");
}

/// The ids of a process's children.
#[cfg(target_os = "linux")]
fn helpers_of(process: &Process) -> Vec<String> {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", process.0.as_ref().unwrap().id())).unwrap().flatten();
    let lists: String = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().map(Into::into).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_stuck_in_a_built_in_call_is_killed_and_other_calls_share_a_helper() {
    let is_gone =
        |id: &String| std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "));
    let sandbox = Sandbox::new();
    let stuck = |timeout_ms: u32| json!({"component": "code", "code": "new Array(2 ** 32 - 1).sort();", "limits": {"timeout_ms": timeout_ms}});
    let flow = [
        "input >> FOREACH x >> quick",
        "input >> PIPE >> first",
        "first >> PIPE >> stuck",
        "stuck >> ON_FAIL >> second",
        "second >> PIPE >> forever",
    ];
    let pause = |path: &str| json!({"component": format!("$BASE/hang/{path}"), "policy": {"timeout": "2s"}});
    let config = json!({"quick": {"component": "code", "code": ""}, "first": pause("1"), "stuck": stuck(100), "second": pause("2"), "forever": stuck(60_000)});
    let process = sandbox.workflow("w", &flow, config).start(r#"run w.yaml --id x --input '{"xs": [1, 2, 3, 4, 5]}'"#);
    until(|| sandbox.requests().len() == 1);
    let first = helpers_of(&process);
    assert!(first.len() <= 1, "five calls in a row need one helper");
    until(|| sandbox.requests().len() == 2 && first.iter().all(is_gone));
    assert!(sandbox.json("trace x --path stuck", 0).to_string().contains("timed out at its limit of 100 ms"));

    until(|| helpers_of(&process).iter().any(|id| !is_gone(id)));
    let last = helpers_of(&process);
    process.kill();
    until(|| last.iter().all(is_gone));
}

#[test]
fn what_ingest_docs_has_read_can_be_searched() {
    let sandbox = Sandbox::new();
    sandbox
        .write("docs/tea.md", "# 茶\n\n烏龍是半發酵的茶。")
        .write("docs/deep/rice.md", "Rinse the rice twice.")
        .write("docs/broken.pdf", "%PDF-");
    let reply =
        sandbox.json(&format!(r#"run '{}/examples/ingest-docs' --input '{{"dir": "docs"}}'"#, project().display()), 4);
    assert!(reply["data"]["failures"][0]["error"].as_str().unwrap().contains("broken.pdf"), "{reply}");
    for (query, page) in [("發酵", "docs/tea.md"), ("rinsing", "docs/deep/rice.md")] {
        let source = json!(sandbox.path(page).canonicalize().unwrap());
        assert_eq!(sandbox.json(&format!("search {query}"), 0)["data"]["blocks"][0]["page_name"], source);
    }
}
