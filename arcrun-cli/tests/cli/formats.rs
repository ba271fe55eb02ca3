//! What a release stored opens, whole, in every later one. `tests/formats/N` holds the stores that format N wrote.
//!
//! Those files never change. For a new format, `KEEP_STORES=arcrun-cli/tests/formats/N scripts/test formats` writes its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::postgres_server::Postgres;
use crate::redis_server::Server;
use crate::second_format;
use crate::support::*;

const SECRET: &str = "not-a-real-token";
const KEY_FILE: &str = "credentials.key";
/// What the store's writer saw: its API key, and the replies that must stay as they were.
const SEEN: &str = "seen.json";

const AUTH_RECIPE: &str = "{service: desk, primitive: static_key, base_url: 'https://desk.example.com',
    required_secrets: [{key: desk_token}], inject: {path: '/{{secret.desk_token}}'}}";
const API_RECIPE: &str = "{canonical_id: desk_note, auth_service: desk, endpoint: '/{{page}}'}";

/// The stores hold no address of the mock, since the config file gives it.
fn configure(sandbox: &Sandbox) {
    let config = json!({"services": {"desk": "$BASE"}, "credentials": {"key_file": sandbox.path(KEY_FILE)}});
    sandbox.write(".config/arcrun/config.yaml", &config.to_string());
}

fn fill(sandbox: &Sandbox) -> Value {
    configure(sandbox);
    sandbox.set_credential("desk_token", SECRET).reply(0);
    for recipe in [AUTH_RECIPE, API_RECIPE] {
        sandbox.write("recipe.yaml", recipe).json("recipe add recipe.yaml", 0);
    }

    let module = project().join("arcrun-components/example-module");
    sandbox.json(&format!("component add '{0}/contract.yaml' --wasm '{0}/reading_time.wasm'", module.display()), 0);

    let half = |by| json!({"component": "number_ops", "operation": "divide", "input": "{{n}}", "args": {"value": by}});
    let push = |name, flow: &[&str], config| sandbox.workflow(name, flow, config).json(&format!("push {name}.yaml"), 0);
    let keep = json!({"component": "kbdb_create_block", "content": "Green tea wants cooler water."});
    let read = json!({"component": "reading_time", "text": "word ".repeat(300)});
    push("done", &["keep >> PIPE >> read", "read >> PIPE >> done"], json!({"keep": keep, "read": read}));
    sandbox.json("run done --id finished --idempotency-key once", 0);

    push("halves", &["input >> FOREACH n >> half"], json!({"half": half(0)}));
    sandbox.json(r#"run halves --id failed --input '{"ns": [2, 4]}'"#, 1);
    sandbox.json("retry failed", 1);
    push("halves", &["input >> FOREACH n >> half"], json!({"half": half(2)}));

    push(
        "asks",
        &["input >> PIPE >> ask"],
        json!({"ask": {"component": "user_fill_up", "schema": {"type": "integer"}}}),
    );
    let call = json!({"component": "trigger_workflow", "workflow_name": "asks"});
    push(
        "parent",
        &["input >> FOREACH n >> call", "call >> PIPE >> note"],
        json!({"call": call, "note": {"component": "desk_note", "page": "answered-{{n}}"}}),
    );
    let paused = sandbox.json(r#"run parent --id paused --input '{"ns": [1, 2]}'"#, 3);
    sandbox.json(&format!("resume paused --data 10 --pause {}", paused["data"]["pauses"][0]["pause_id"]), 3);

    let second = second_format::fill(sandbox);
    let note = json!({"component": "desk_note", "page": "{{page}}", "policy": {"concurrency": 1}});
    push("notes", &["input >> FOREACH page >> note"], json!({"note": note}));
    let crashing = sandbox.start(r#"run notes --id crashed --input '{"pages": ["first", "hang", "last"]}'"#);
    until(|| sandbox.paths().last().is_some_and(|path| path.ends_with("/hang")));
    crashing.kill();
    let in_flight = sandbox.requests().pop().unwrap().1;
    json!({"key": sandbox.key(""), "in_flight": in_flight, "replies": replies(sandbox), "second": second})
}

fn replies(sandbox: &Sandbox) -> Value {
    let of_each = ["finished", "failed", "paused", "crashed"]
        .into_iter()
        .flat_map(|id| ["progress", "logs", "trace"].map(|command| format!("{command} {id}")));
    let others = ["status finished", "status failed", "status paused", "get halves --version 1", "credential list"];
    of_each.chain(others.map(String::from)).map(|line| (line.clone(), sandbox.json(&line, 0)["data"].take())).collect()
}

/// A later release may add keys to a reply.
#[track_caller]
fn assert_holds(reply: &Value, seen: &Value, place: &str) {
    match (reply, seen) {
        (_, Value::Object(seen)) => {
            seen.iter().for_each(|(key, seen)| assert_holds(&reply[key], seen, &format!("{place}.{key}")))
        }
        (Value::Array(rows), Value::Array(seen)) if rows.len() == seen.len() => {
            rows.iter().zip(seen).for_each(|(row, seen)| assert_holds(row, seen, place));
        }
        _ => assert_eq!(reply, seen, "{place}"),
    }
}

fn assert_goes_on(sandbox: &Sandbox, seen: &Value) {
    configure(sandbox);
    assert_holds(&replies(sandbox), &seen["replies"], "");
    assert_eq!(sandbox.json("run done --idempotency-key once", 0)["data"]["execution_id"], "finished");
    assert_eq!(sandbox.json("search tea", 0)["data"]["blocks"].as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json("run done", 0)["data"]["output"], seen["replies"]["status finished"]["output"]);
    assert_eq!(sandbox.json("retry failed --workflow halves", 0)["data"]["output"]["results"][1]["data"]["result"], 2);
    assert_eq!(sandbox.json("resume paused --data 20", 0)["data"]["status"], "succeeded");

    sandbox.stop_hanging(&format!("/{SECRET}/hang"));
    // On a server the dead owner has its lease to the end.
    until(|| sandbox.run("resume crashed").status == 0);
    assert_eq!(sandbox.status("crashed")["status"], "succeeded");
    assert_eq!(sandbox.paths(), ["answered-2", "hang", "last"].map(|page| format!("/{SECRET}/{page}")));
    assert_eq!(sandbox.requests()[1].1, seen["in_flight"]);
    if let Some(second) = seen.get("second") {
        assert_holds(&second_format::replies(sandbox), second, "");
        second_format::assert_goes_on(sandbox);
    }
    sandbox.serve("").expect(200, seen["key"].as_str().unwrap(), "GET /executions/crashed", Value::Null);
}

/// The folders of one kind of store, of each format.
fn released(kind: &str) -> Vec<PathBuf> {
    let formats = fs::read_dir(project().join("arcrun-cli/tests/formats")).unwrap();
    let folders: Vec<_> =
        formats.map(|format| format.unwrap().path().join(kind)).filter(|folder| folder.exists()).collect();
    assert!(!folders.is_empty());
    folders
}

fn keep(sandbox: &Sandbox, seen: &Value, kind: &str, store: &str) -> tempfile::TempDir {
    let kept = tempfile::tempdir().unwrap();
    let asked = std::env::var_os("KEEP_STORES").map(|folder| project().join(folder).join(kind));
    for folder in asked.iter().map(PathBuf::as_path).chain([kept.path()]) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(SEEN), format!("{seen:#}\n")).unwrap();
        for name in [store, KEY_FILE] {
            fs::copy(sandbox.path(name), folder.join(name)).unwrap();
        }
    }
    kept
}

/// Copies a kept store into a sandbox, and gives what its writer saw.
fn restore(folder: &Path, sandbox: &Sandbox) -> Value {
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), sandbox.folder.path().join(file.file_name())).unwrap();
    }
    fs::read_to_string(folder.join(SEEN)).unwrap().parse().unwrap()
}

#[test]
fn sqlite_stores_of_today_and_of_every_release_go_on() {
    let writer = Sandbox::new();
    let today = keep(&writer, &fill(&writer), "sqlite", "runs.db");
    for folder in released("sqlite").iter().map(PathBuf::as_path).chain([today.path()]) {
        let sandbox = Sandbox::new();
        assert_goes_on(&sandbox, &restore(folder, &sandbox));
    }
}

#[test]
#[ignore = "needs redis-server; run scripts/test"]
fn redis_stores_of_today_and_of_every_release_go_on() {
    let on_redis = |mut sandbox: Sandbox| {
        let server = Server::start_with(&["--dir", sandbox.folder.path().to_str().unwrap()]);
        sandbox.store = server.url();
        (sandbox, server)
    };
    let (writer, server) = on_redis(Sandbox::new());
    let seen = fill(&writer);
    assert_eq!(server.command(&["SAVE"]), "OK");
    let today = keep(&writer, &seen, "redis", "dump.rdb");
    for folder in released("redis").iter().map(PathBuf::as_path).chain([today.path()]) {
        let sandbox = Sandbox::new();
        let seen = restore(folder, &sandbox);
        let (sandbox, _server) = on_redis(sandbox);
        assert_goes_on(&sandbox, &seen);
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn postgres_stores_of_today_and_of_every_release_go_on() {
    let server = Postgres::start();
    let writer = Sandbox::on(server.url.clone());
    let seen = fill(&writer);
    let dump =
        Command::new("pg_dump").args(["--inserts", "--no-owner", "--schema=arcrun", &server.url]).output().unwrap();
    assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
    // Only psql knows the lines that start with a backslash.
    let dump = String::from_utf8(dump.stdout).unwrap();
    let statements =
        dump.lines().filter(|line| !line.starts_with(['\\']) && !line.starts_with("--") && !line.is_empty());
    fs::write(writer.path("dump.sql"), String::from_iter(statements.flat_map(|line| [line, "\n"]))).unwrap();
    let today = keep(&writer, &seen, "postgres", "dump.sql");
    for folder in released("postgres").iter().map(PathBuf::as_path).chain([today.path()]) {
        let server = Postgres::start();
        server.sql(&fs::read_to_string(folder.join("dump.sql")).unwrap());
        // The lease of the execution that crashed would otherwise hold up the test.
        server.sql("UPDATE arcrun.executions SET lease_until = 1 WHERE lease_until > 0");
        let sandbox = Sandbox::on(server.url.clone());
        assert_goes_on(&sandbox, &restore(folder, &sandbox));
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn the_sqlite_store_of_every_release_goes_on_in_postgres_after_a_copy() {
    for folder in released("sqlite") {
        let (mut sandbox, server) = (Sandbox::new(), Postgres::start());
        let seen = restore(&folder, &sandbox);
        sandbox.json(&format!("copy --to {}", server.url), 0);
        sandbox.store = server.url.clone();
        assert_goes_on(&sandbox, &seen);
    }
}
