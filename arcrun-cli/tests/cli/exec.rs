//! `exec`, with real programs and real signals.

use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::support::*;

const PATH: [(&str, &str); 1] = [("PATH", "/usr/bin:/bin")];

fn script(source: &str) -> Value {
    json!({"component": "exec", "argv": ["/bin/sh", "-c", source]})
}

fn with(mut node: Value, key: &str, value: Value) -> Value {
    node[key] = value;
    node
}

#[test]
fn values_go_in_and_come_out_as_they_are() {
    let sandbox = Sandbox::new();
    let flags =
        r#"--allow-exec /bin/sh --allow-exec printf --input '{"text": "$(id) ; * 茶", "n": 123456789012345678901}'"#;
    let variables = [PATH[0], ("LC_ALL", "C"), ("ARCRUN_CREDENTIAL_KEY", "canary-4f9a1c"), ("OTHER", "x")];
    let run = |node| sandbox.step(node, flags, &variables);
    let printed = run(json!({"component": "exec", "argv": ["printf", "%s|", "{{input.text}}", "{{input.n}}", 7]}));
    assert_eq!(
        printed.unwrap(),
        json!({"code": 0, "stdout": "$(id) ; * 茶|123456789012345678901|7|", "stderr": "", "json": null})
    );

    let node = with(
        script("env | cut -d= -f1 | grep -vxE 'PWD|SHLVL|_' | sort | xargs; echo $KEY >&2"),
        "env",
        json!({"KEY": "{{credential.key}}"}),
    );
    let seen = run(node).unwrap();
    assert_eq!(
        (&seen["stdout"], &seen["stderr"]),
        (&json!("ARCRUN_IDEMPOTENCY_KEY HOME KEY LC_ALL PATH\n"), &json!("[credential.key]\n"))
    );
    assert_eq!(run(with(script("cat"), "stdin", json!({"a": [1]}))).unwrap()["json"], json!({"a": [1]}));

    let bytes = run(script(r"head -c 300000 /dev/zero | tr '\0' a; printf '\377'")).unwrap()["stdout"].take();
    assert_eq!(run(with(script("cat"), "stdin", bytes.clone())).unwrap()["stdout"], bytes);
    assert_eq!(
        (&bytes["size"], &run(with(script("true"), "stdin", bytes.clone())).unwrap()["code"]),
        (&json!(300_001), &json!(0))
    );
    assert_eq!(run(with(script("printf tea"), "as", json!("file"))).unwrap()["stdout"]["size"], 3);
    assert_eq!(run(script("sleep 600 & echo left")).unwrap()["stdout"], "left\n");

    assert_says(run(script("echo first >&2; echo last >&2; exit 3")), "exited with the code 3: last");
    assert_says(run(with(script("true"), "env", json!({"DIR": "{{input.none}}"}))), "`env.DIR` has no value");
    assert_says(run(script("kill -9 $$")), "was killed");
    assert_says(run(with(script("true"), "cwd", json!("/"))), "--allow-dir");
    assert_says(run(json!({"component": "exec", "argv": ["printf", "{{input.none}}"]})), "`argv.1` has no value");
    assert_says(run(json!({"component": "exec", "argv": ["{{input.text}}"]})), "names its program outright");
    assert_says(run(script("echo {{input.text}}")), "`env`");
    assert_says(run(json!({"component": "exec", "argv": ["/usr/bin/printf", "x"]})), "--allow-exec /usr/bin/printf");
    sandbox.set_credential("bound --host example.com", "canary-77e1d0").reply(0);
    assert_says(run(with(script("true"), "env", json!({"KEY": "{{credential.bound}}"}))), "is bound to");
}

/// Every process of the script holds a pipe open, so its end says that all of them have gone.
#[test]
fn the_trace_shows_a_running_program_and_nothing_of_it_outlives_its_step() {
    for ending in ["SIGKILL", "cancel", "timeout"] {
        let sandbox = Sandbox::new();
        assert!(std::process::Command::new("mkfifo").arg(sandbox.path("alive")).status().unwrap().success());
        let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let pipe = std::fs::File::options().read(true).custom_flags(flags).open(sandbox.path("alive")).unwrap();
        let node = script(
            "exec 3> alive; trap '' TERM; /bin/sleep 600 & timeout 600 /bin/sleep 600 & echo one; printf '10%%\\r20%%' >&2; wait",
        );
        let node = with(node, "policy", json!({"timeout": if ending == "timeout" { "5s" } else { "1h" }}));
        sandbox.workflow("w", &["input >> ON_SUCCESS >> it"], json!({"it": node}));
        let running = sandbox.start("run w.yaml --id x --allow-exec /bin/sh");
        let notes =
            || sandbox.run("--json trace x").stdout.parse::<Value>().unwrap()["data"]["steps"][1]["notes"].to_string();
        until(|| notes().contains("one") && notes().contains("20%"));
        match ending {
            "SIGKILL" => running.kill(),
            "cancel" => drop((sandbox.json("cancel x", 0), running.finish())),
            _ => assert!(running.finish().stderr.contains("timed out")),
        }
        until(|| (&pipe).read(&mut [0]).is_ok());
    }
}

#[test]
fn only_a_persons_workflow_runs_a_program_and_only_where_it_is_allowed() {
    let sandbox = Sandbox::new();
    sandbox.workflow("job", &["input >> ON_SUCCESS >> it"], json!({"it": script("echo ran")})).json("push job.yaml", 0);
    sandbox.workflow("parent", &["input >> SUBFLOW >> job"], json!({})).workflow(
        "plain",
        &["input >> PIPE >> done"],
        json!({}),
    );
    assert_eq!(sandbox.json("run parent.yaml --id p", 2)["error_code"], "component_not_in_whitelist");
    assert_eq!(sandbox.json("executions", 0)["data"]["executions"], json!([]));

    let _strict = Process::of(&mut sandbox.server("worker"));
    sandbox.json("run parent.yaml --id p --detach --allow-exec /bin/sh", 0);
    sandbox.json("run plain.yaml --id later --detach", 0);
    until(|| sandbox.status("later")["status"] == "succeeded");
    assert!(sandbox.json("status p", 0)["hints"].to_string().contains("--allow-exec /bin/sh"));

    let mut agent = Agent::connect(&sandbox, "--allow-exec /bin/sh");
    until(|| sandbox.status("p")["status"] == "succeeded");
    assert_eq!(agent.data("run_workflow", json!({"name": "job"}))["output"]["data"]["stdout"], "ran\n");
    for file in ["job.yaml", "parent.yaml"] {
        let yaml = std::fs::read_to_string(sandbox.path(file)).unwrap();
        assert_eq!(agent.call("run_workflow", json!({"yaml": yaml}))["error_code"], "forbidden");
        assert_eq!(
            agent
                .call("retry_execution", json!({"execution_id": "p", "yaml": yaml.replace("\"job\",", "\"parent\",")}))
                ["ok"],
            false
        );
    }
}

#[test]
fn the_example_downloads_builds_and_uploads() {
    let (sandbox, uploaded) = (Sandbox::new(), Arc::new(Mutex::new(Vec::new())));
    let source = Vec::from_iter((0..200_000_u32).map(|at| (at % 251) as u8));
    let (served, kept) = (source.clone(), uploaded.clone());
    let store = async move |body: axum::body::Bytes| *kept.lock().unwrap() = body.to_vec();
    let base = sandbox.serve_too(axum::Router::new().route("/", axum::routing::get(served).put(store)));
    sandbox.json("init build", 0);
    let line = format!("--json run build --allow-exec gzip --input '{}'", json!({"source": base, "target": base}));
    assert_eq!(
        Process::of(sandbox.command(&line).envs(PATH)).finish().reply(0)["data"]["output"]["downloaded"],
        200_000
    );
    std::fs::write(sandbox.path("out.gz"), &*uploaded.lock().unwrap()).unwrap();
    assert!(
        std::process::Command::new("gzip").arg("-dc").arg(sandbox.path("out.gz")).output().unwrap().stdout == source
    );
}
