//! WASM modules: a real one, and hostile ones in the text format.

use arcrun_components::{Settings, add_wasm};
use arcrun_core::{Engine, Result};
use arcrun_store::SqliteStore;
use serde_json::{Value, json};

use crate::http::Mock;
use crate::support::*;

const IMPORTS: &str = r#"
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#;

/// `$say` writes a range of memory to a stream. `data` lies at 100.
fn module(imports: &str, data: &str, start: &str) -> Vec<u8> {
    let say =
        "(func $say (param i32 i32 i32) (i32.store (i32.const 0) (local.get 1)) (i32.store (i32.const 4) (local.get 2))
        (drop (call $write (local.get 0) (i32.const 0) (i32.const 1) (i32.const 8))))";
    let text = format!(
        r#"(module {IMPORTS} {imports} (memory (export "memory") 3) (data (i32.const 100) {data:?}) {say} (func $start (export "_start") {start}))"#
    );
    wat::parse_str(text).unwrap()
}

async fn add(engine: &Engine, module: Vec<u8>, mut contract: Value) -> Result<()> {
    (contract["canonical_id"], contract["input_schema"], contract["output_schema"]) =
        ("guest".into(), json!({}), json!({}));
    add_wasm(engine, &contract.to_string(), module).await.map(drop)
}

async fn call(engine: &Engine) -> Value {
    step_of(engine, one_node(&json!({"component": "guest"}))).await
}

#[tokio::test]
async fn the_example_is_published_by_one_engine_and_run_by_another() {
    let folder = tempfile::tempdir().unwrap();
    let engine = || {
        arcrun_components::builder(Settings::restricted())
            .store(SqliteStore::open(folder.path().join("runs.db")).unwrap())
            .build()
            .unwrap()
    };
    let (contract, module) =
        (include_str!("../../example-module/contract.yaml"), include_bytes!("../../example-module/reading_time.wasm"));
    let refused =
        add_wasm(&engine(), &contract.replace("\"words\":4", "\"words\":5"), module.into()).await.unwrap_err();
    assert!(
        refused.message().contains("two scripts in one text") && engine().contract("reading_time").await.is_err(),
        "{refused}"
    );

    add_wasm(&engine(), contract, module.into()).await.unwrap();
    let step = step_of(&engine(), one_node(&json!({"component": "reading_time", "text": "word ".repeat(2_300)}))).await;
    assert_eq!(step["data"], json!({"words": 2_300, "han_characters": 0, "minutes": 10}));
}

#[tokio::test]
async fn a_hostile_module_fails_its_own_step_with_the_cause() {
    let engine = engine(Settings::restricted());
    let sleep = "(i64.store (i32.const 1024) (i64.const -1)) (drop (call $poll (i32.const 1000) (i32.const 2000) (i32.const 1) (i32.const 8)))";
    for (start, timeout_ms, words) in [
        ("(loop (br 0))", 50, "time limit of 50 ms"),
        (sleep, 50, "time limit of 50 ms"),
        ("(loop (drop (memory.grow (i32.const 16))) (br 0))", 60_000, "memory limit"),
        ("(call $start) (drop (memory.size))", 60_000, "call stack exhausted"),
        ("(call $say (i32.const 2) (i32.const 100) (i32.const 4)) unreachable", 60_000, "executed (oops)"),
        ("(call $say (i32.const 1) (i32.const 100) (i32.const 4))", 60_000, "not JSON"),
        ("(loop (call $say (i32.const 1) (i32.const 0) (i32.const 65536)) (br 0))", 60_000, "max_output_bytes"),
        ("(call $say (i32.const 1) (i32.const -1) (i32.const -1))", 60_000, "pointer outside"),
        ("(call $exit (i32.const 3))", 60_000, "status 3"),
    ] {
        add(&engine, module("", "oops", start), json!({"constraints": {"timeout_ms": timeout_ms, "max_size_kb": 1}}))
            .await
            .unwrap();
        assert_fails(&call(&engine).await, words);
    }
    let reply = r#"{"success":false,"error":"bad input"}"#;
    let start =
        format!("(call $say (i32.const 1) (i32.const 100) (i32.const {})) (call $exit (i32.const 0))", reply.len());
    add(&engine, module("", reply, &start), json!({"stability": "floating", "wasi_target": "preview1"})).await.unwrap();
    assert_eq!(call(&engine).await["error"], "bad input");
}

const HTTP: &str =
    r#"(import "u6u" "http_request" (func $http (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))"#;

#[tokio::test]
async fn what_a_module_may_not_have_is_refused_by_name_at_publishing() {
    let engine = engine(Settings::restricted());
    let others = r#"(import "wasi_snapshot_preview1" "path_open" (func)) (import "env" "system" (func))"#;
    for (module, contract, words) in [
        (module(others, "", ""), json!({}), "it imports `env.system`, and"),
        (module(HTTP, "", ""), json!({}), "capabilities"),
        (module(HTTP, "", ""), json!({"capabilities": {"http": ["h"]}, "effect": "pure"}), "not `pure`"),
        (module("", "", ""), json!({"constraints": {"memory_bytes": 1_u64 << 40}}), "ceiling"),
        (wat::parse_str("(module)").unwrap(), json!({}), "_start"),
        (b"not a module".into(), json!({}), "not a WASM module"),
    ] {
        let refused = add(&engine, module, contract).await.unwrap_err();
        assert!(refused.message().contains(words), "{refused}");
    }
}

#[tokio::test]
async fn the_host_call_reaches_only_the_contracts_hosts_and_never_overruns_the_buffer() {
    let (mock, other, engine) = (Mock::start().await, Mock::start().await, engine(Settings::personal()));
    let fetch = async |url: &str, headers: &str, body: &str| {
        let mut at = 100;
        let ranges = [url, "POST", headers, body].map(|part| {
            format!(
                "(i32.const {}) (i32.const {})",
                {
                    at += part.len();
                    at - part.len()
                },
                part.len()
            )
        });
        let start = format!(
            "(drop (call $http {} (i32.const 100000) (i32.const 16))) (call $say (i32.const 1) (i32.const 100000) (i32.load (i32.const 16)))",
            ranges.join(" ")
        );
        let contract = json!({"capabilities": {"http": [mock.base.trim_start_matches("http://")]}});
        add(&engine, module(HTTP, &format!("{url}POST{headers}{body}"), &start), contract).await.unwrap();
        call(&engine).await
    };
    assert_eq!(fetch(&mock.base, "", "[1]").await["data"], json!([1]));
    assert!(mock.take()[0]["headers"]["idempotency-key"].is_string());
    assert_eq!(
        fetch(&mock.base, r#"{"x-status": "404"}"#, "gone").await["data"],
        json!({"error": "HTTP 404", "status": 404, "body": "gone"})
    );
    assert_fails(&fetch(&mock.base, "", &"1".repeat(65_537)).await, "65536");
    for url in [other.base.clone(), format!("{}/to/307/{}", mock.base, other.base)] {
        assert_fails(&fetch(&url, "", "1").await, "capabilities.http");
    }
    assert!(other.take().is_empty());
}

#[tokio::test]
async fn a_call_for_files_is_told_that_there_are_none_and_bytes_are_not_replaced() {
    let engine = engine(Settings::restricted());
    let open = r#"(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))"#;
    let arguments = ["(i32.const 0) ".repeat(5), "(i64.const 0) ".repeat(2), "(i32.const 0) ".repeat(2)].concat();
    add(&engine, module(open, "", &format!("(call $exit (call $open {arguments}))")), json!({})).await.unwrap();
    assert_fails(&call(&engine).await, "status 52");
    let start = "(i32.store8 (i32.const 101) (i32.const 255)) (call $say (i32.const 1) (i32.const 100) (i32.const 3))";
    add(&engine, module("", "\"a\"", start), json!({})).await.unwrap();
    assert_fails(&call(&engine).await, "not UTF-8");
}
