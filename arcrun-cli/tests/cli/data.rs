//! Files, long integers and time zones at each door of the binary.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::redis_server::Server;
use crate::served::{Answer, echo};
use crate::support::*;

const ID: &str = "89000000000000000123";

fn picture() -> Vec<u8> {
    (0..5_000_000_u32).map(|number| (number.wrapping_mul(number) >> 7) as u8).collect()
}

/// The bytes go in through one process, wait in the store, and are written out by another.
fn a_file_outlives_its_process(sandbox: &Sandbox) {
    std::fs::write(sandbox.path("a.png"), picture()).unwrap();
    let save = json!({"component": "write_file", "path": "b.png", "content": "{{input.logo}}"});
    sandbox.workflow("w", &["ask >> ON_SUCCESS >> save"], json!({"ask": {"component": "user_fill_up"}, "save": save}));
    sandbox.json("run w.yaml --id x --file logo=a.png", 3);
    sandbox.json("resume x --data true", 0);
    assert!(std::fs::read(sandbox.path("b.png")).unwrap() == picture());

    let file = sandbox.json("file put a.png", 0)["data"].take();
    assert_eq!((&file["media_type"], &file["name"]), (&json!("image/png"), &json!("a.png")));
    let get = format!("file get {}", file["$file"].as_str().unwrap());
    assert!(sandbox.command(&get).output().unwrap().stdout == picture());
    assert_eq!(sandbox.json(&format!("{get} --namespace other"), 1)["error_code"], "not_found");
    sandbox.json("run w.yaml --input '[]' --file logo=a.png", 2);
}

#[test]
fn a_file_outlives_its_process_on_sqlite() {
    a_file_outlives_its_process(&Sandbox::new());
}

#[test]
#[ignore = "needs redis-server"]
fn a_file_outlives_its_process_on_redis() {
    let server = Server::start();
    a_file_outlives_its_process(&Sandbox::on(server.url()));
}

#[test]
fn a_file_is_uploaded_past_the_limit_of_bodies_and_comes_back_as_an_attachment() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", "file_limit: 5000000");
    let [key, stranger, trigger] = ["", "--namespace other", "--scope trigger"].map(|flags| sandbox.key(flags));
    let served = sandbox.serve("--config config.yaml");
    let upload = |key: &str, bytes: Vec<u8>| {
        Answer::of(served.request(key, "POST /files?name=a.html").header("content-type", "text/html").body(bytes))
    };
    let file = upload(&key, picture()).body["data"].take();
    assert_eq!((&file["size"], &file["name"]), (&json!(5_000_000), &json!("a.html")));
    assert_eq!(upload(&trigger, vec![1]).status, 403);

    let line = format!("GET /files/{}", file["$file"].as_str().unwrap());
    let reply = served.request(&key, &line).send().unwrap();
    assert_eq!(
        [&reply.headers()["content-disposition"], &reply.headers()["content-type"]],
        ["attachment", "text/html"]
    );
    assert!(reply.bytes().unwrap() == picture());
    served.expect(404, &stranger, &line, Value::Null);
    std::fs::write(sandbox.path("large"), vec![0; 5_000_001]).unwrap();
    assert_eq!(sandbox.json("file put large --config config.yaml", 2)["error_code"], "limit_exceeded");
}

#[test]
fn an_agent_stores_a_file_and_reads_it_back() {
    let sandbox = Sandbox::new();
    let (mut agent, encoded) = (Agent::connect(&sandbox, ""), BASE64_STANDARD.encode(b"\xff\0"));
    let file = agent.data("put_file", json!({"media_type": "image/png", "base64": encoded}));
    let read =
        agent.request("resources/read", json!({"uri": format!("arcrun://files/{}", file["$file"].as_str().unwrap())}));
    assert_eq!(
        (&read["contents"][0]["blob"], &read["contents"][0]["mimeType"]),
        (&json!(encoded), &json!("image/png"))
    );
}

#[test]
fn a_long_id_keeps_its_digits_through_each_interface() {
    let (sandbox, mut workflow) = (Sandbox::new(), echo());
    (workflow["input_schema"], workflow["output"]) =
        (json!({"properties": {"id": {"type": "integer"}}}), json!(["{{input.id}}"]));
    let (key, input, whole) = (sandbox.key(""), format!(r#"{{"id": {ID}}}"#), format!("[{ID}]"));
    let served = sandbox.serve("");
    served.push(&key, workflow);
    assert!(sandbox.run(&format!("--json run echo --input '{input}'")).stdout.contains(&whole));

    let post = |line: &str, kind: &str, body: String| {
        let request = served.request(&key, line).header("accept", "application/json, text/event-stream");
        Answer::of(request.header("content-type", kind).body(body))
    };
    let (query, form) = ("POST /webhooks/named/echo/query", "application/x-www-form-urlencoded");
    assert_eq!(post(query, "application/json", input.clone()).text, whole);
    assert_eq!(post(query, form, format!("id={ID}")).text, whole);
    assert_eq!(post(query, form, "name=caf%E9".into()).status, 400);

    let call = format!(
        r#"{{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {{"name": "arcrun_run_workflow", "arguments": {{"name": "echo", "input": {input}}}}}}}"#
    );
    assert!(post("POST /mcp", "application/json", call.clone()).text.contains(&whole));
    assert!(Agent::connect(&sandbox, "").send(&call).to_string().contains(&whole));
}

#[test]
fn scripts_run_in_utc_on_any_host() {
    const IN_THE_LIBRARY: &str = "ARCRUN_TEST_IN_THE_LIBRARY";
    let code = "const d = new Date(2026, 0, 2, 15); d.setDate(3); return [d.toISOString(), d.getHours(), `${d}`, d.toLocaleString(), \
        ...['2026-01-02T03:00', 'Jan 2 2026 03:00', '2026-01-02T04:00+01:00'].map((text) => new Date(text).getUTCHours()), d instanceof Date];";
    let workflow =
        json!({"name": "w", "flow": ["input >> PIPE >> a"], "config": {"a": {"component": "code", "code": code}}})
            .to_string();
    let expected = json!([
        "2026-01-03T15:00:00.000Z",
        15,
        "Sat Jan 03 2026 15:00:00 GMT+0000",
        "01/03/2026, 03:00:00 PM",
        3,
        3,
        3,
        true
    ]);
    if std::env::var_os(IN_THE_LIBRARY).is_some() {
        let engine = arcrun_components::builder(Default::default()).build().unwrap();
        let execution = tokio::runtime::Runtime::new().unwrap().block_on(engine.run(arcrun_core::Run::new(workflow)));
        return assert_eq!(execution.unwrap().output["data"], expected);
    }
    let sandbox = Sandbox::new();
    let ran = Process::of(sandbox.write("w.yaml", &workflow).command("--json run w.yaml").env("TZ", "JST-9")).finish();
    assert_eq!(ran.reply(0)["data"]["output"]["data"], expected);
    // Without a helper process a script runs on a thread, so this test runs again in a program of that zone.
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let again =
        again.arg("scripts_run_in_utc_on_any_host").env("TZ", "JST-9").env(IN_THE_LIBRARY, "1").output().unwrap();
    let said = String::from_utf8_lossy(&again.stdout);
    assert!(said.contains("1 passed"), "{said}");
}

#[test]
fn ingesting_a_folder_again_follows_its_changes() {
    let sandbox = Sandbox::new();
    sandbox
        .write("docs/a.md", "Green tea.")
        .write("docs/b.md", "Black tea.")
        .write("docs/c.md", "White tea.")
        .write("docs/x.png", "");
    sandbox.write("docs2/d.md", "Yellow tea.");
    let ingest = |input: Value| {
        let line = format!("run '{}/examples/ingest-docs' --input '{input}'", project().display());
        let output = sandbox.json(&line, 0)["data"]["output"].take();
        json!([output["files"], output["unchanged"], output["deleted"], output["passed_over"]])
    };
    let found = || {
        let blocks = sandbox.json("search tea", 0)["data"]["blocks"].take();
        std::collections::BTreeSet::from_iter(
            blocks.as_array().unwrap().iter().map(|block| block["content"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(ingest(json!({"dir": "docs2"})), json!([1, 0, 0, []]));
    assert_eq!(ingest(json!({"dir": "docs"})), json!([3, 0, 0, ["x.png"]]));
    assert_eq!(ingest(json!({"dir": sandbox.path("docs2/../docs/")})), json!([3, 3, 0, ["x.png"]]));
    assert_eq!(ingest(json!({"dir": "docs", "glob": "a.*"})), json!([1, 1, 0, ["b.md", "c.md", "x.png"]]));
    sandbox.write("docs/a.md", "Grey  tea.");
    std::fs::remove_file(sandbox.path("docs/b.md")).unwrap();
    assert_eq!(ingest(json!({"dir": "./docs"})), json!([2, 1, 1, ["x.png"]]));
    assert_eq!(Vec::from_iter(found()), ["Grey  tea.", "White tea.", "Yellow tea."]);
    assert_eq!(ingest(json!({"dir": "docs", "max_chars": 500})), json!([2, 0, 0, ["x.png"]]));
}
