//! File values, defaults by path, respelled numbers, and the wait between rounds.

use std::time::Duration;

use arcrun_core::{Resume, Retry, Run, Status};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_file_is_plain_json_until_it_stands_in_text() {
    let world = World::new();
    let (engine, mut writer) = (world.engine(), world.engine().files().create("image/png"));
    writer.write(b"\x89PNG").await.unwrap();
    let file = json!(writer.finish().await.unwrap());
    for (template, expected) in [
        ("{{input}}", json!({"data": {"v": file}})),
        ("{{input.size}} bytes", json!({"data": {"v": "4 bytes"}})),
        ("see {{input}}", json!({"error": "~a file is no text"})),
        ("{{input | base64}}", json!({"error": "~a file is no text"})),
    ] {
        engine.run(run(&one_probe(json!({"v": template}))).input(&file)).await.unwrap();
        assert_fits(&expected, &engine.step("x", "a").await.unwrap().output, template);
    }
    let lookalike = json!({"$file": "abc", "size": 4, "media_type": "image/png"});
    let execution = engine.run(run(&one_probe(json!({"v": "see {{input}}"}))).input(lookalike)).await.unwrap();
    assert_eq!(execution.status, Status::Succeeded);
}

#[tokio::test]
async fn a_file_goes_with_the_last_execution_that_holds_it() {
    let world = World::new();
    let (engine, asking) = (world.engine(), one_probe(json!({"component": "user_fill_up"})));
    let mut files = Vec::new();
    for bytes in ["in an input", "in an answer", "held by none"] {
        let mut writer = engine.files().create("text/plain");
        writer.write(bytes.as_bytes()).await.unwrap();
        files.push(writer.finish().await.unwrap());
    }
    engine.run(run(&asking).input(&files[0])).await.unwrap();
    engine.resume(Resume::new("x").data(&files[1])).await.unwrap();
    assert_eq!(engine.prune(Duration::MAX).await.unwrap().files, 0);

    let two_days_pass =
        "UPDATE blocks SET created_at = created_at - 172800000, metadata = json_replace(metadata, '$.expires_at', 0)";
    world.sql().execute(two_days_pass, []).unwrap();
    assert_eq!(engine.prune(Duration::MAX).await.unwrap().files, 1);
    assert!(engine.files().open(&files[2].sha256).await.is_err());
    engine.delete_execution("x").await.unwrap();
    assert_eq!(engine.prune(Duration::MAX).await.unwrap().files, 2);
}

#[tokio::test]
async fn a_warning_about_data_is_kept_by_a_retry_and_shown_by_dry_runs() {
    let world = World::new();
    let engine = world.engine();
    let script = json!({"component": "code", "code": "return 1", "input": 9_007_199_254_740_993_u64});
    let text = workflow(&["a >> ON_SUCCESS >> b"], json!({"a": script, "b": {"fail_times": 1}}));
    assert_eq!(codes(&engine.run(run(&text)).await.unwrap()), ["number_rounded"]);
    let retried = engine.retry(Retry::new("x")).await.unwrap();
    assert_eq!((retried.status, codes(&retried)), (Status::Succeeded, vec!["number_rounded"]));
    assert_eq!(engine.preview(Run::new(&text)).await.unwrap().warnings[0].code, "number_rounded");
    let tests = "tests: [{name: t, mocks: {b: {data: 1}}, expect: {warnings: [number_rounded]}}]";
    assert_fits(&json!([{"passed": true}]), &json!(engine.test(&text, tests).await.unwrap()), "");
}

#[tokio::test]
async fn a_default_may_be_a_path() {
    let world = World::new();
    let (engine, text) = (world.engine(), one_probe(json!({"v": "{{input.a | default(input.b) | default(3)}}"})));
    for (input, expected) in [(json!({"a": 1, "b": 2}), 1), (json!({"a": null, "b": 2}), 2), (json!({}), 3)] {
        assert_eq!(engine.run(Run::new(&text).input(input)).await.unwrap().output["data"]["v"], expected);
    }
    let misspelt = engine.compile(&one_probe(json!({"v": "{{input.a | default(inptu.b)}}"}))).await.unwrap_err();
    assert_eq!(misspelt.diagnostics()[0].code, "unknown_reference");
}

#[tokio::test]
async fn a_number_that_reading_respells_and_a_schedule_with_two_days_draw_warnings() {
    let world = World::new();
    let engine = world.engine();
    let text = "name: w\nflow: [c >> PIPE >> a]\nconfig:\n  c: {component: cron, cron_expr: '0 0 */2 * 1'}\n  \
        a: {component: set, values: {a: 3.10, b: +15550100, c: '3.10', d: 3.5, e: 100, f: version 3.10}}";
    let plan = engine.compile(text).await.unwrap();
    let found = Vec::from_iter(plan.diagnostics().iter().map(|found| (found.code, found.line, found.column)));
    assert_eq!(found, [("ambiguous_schedule", 4, 35), ("respelled_number", 5, 35), ("respelled_number", 5, 44)]);
}

#[tokio::test]
async fn the_wait_between_rounds_is_stored_and_comes_only_between_them() {
    let world = World::new();
    let poll = |interval| {
        workflow(
            &["input >> REPEAT r UNTIL(n == 2) >> a"],
            json!({"a": {"n": "{{r.index}}", "policy": {"interval": interval}}}),
        )
    };
    let tests =
        "tests: [{name: t, mocks: {a: [{data: {n: 0}}, {data: {n: 1}}, {data: {n: 2}}]}, expect: {elapsed: 2h}}]";
    assert_fits(&json!([{"problems": []}]), &json!(world.engine().test(&poll("1h"), tests).await.unwrap()), "");

    let first = world.engine();
    drop(first.start(run(&poll("1h"))).await.unwrap());
    until(async || first.step("x", "a[0]").await.is_ok_and(|step| step.output["success"] == true)).await;
    first.shutdown().await;
    let second = world.engine();
    drop(second.start(Resume::new("x")).await.unwrap());
    assert_eq!(second.cancel("x").await.unwrap().status, Status::Cancelled);
    assert_eq!(world.calls.paths(), ["a[0]"]);

    assert_eq!(second.run(run(&poll("20ms"))).await.unwrap().output["results"][2]["data"]["n"], 2);
}
