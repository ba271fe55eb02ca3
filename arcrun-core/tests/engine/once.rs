//! Starting an execution at most once, by its id or by a key, even after a prune.

use std::time::Duration;

use arcrun_core::{Engine, ErrorKind, ExecutionFilter, Page, Resume, Run, Status};
use serde_json::{Value, json};

use crate::support::*;

fn order() -> String {
    let order = json!({"idempotency_key": "order-{{input.id}}", "flow": ["input >> PIPE >> a"], "config": {"a": {}}});
    named("order", order)
}

async fn prune_all(engine: &Engine) -> u64 {
    tokio::time::sleep(Duration::from_millis(5)).await;
    engine.prune(Duration::ZERO).await.unwrap().executions
}

#[tokio::test]
async fn once_starts_resumes_or_reports_and_never_starts_afresh() {
    let (world, flow) = (World::new(), one_probe(json!({"n": "{{input.n}}"})));
    let once = |n: u8| run(&flow).once(true).input(json!({"n": n}));
    world.crash_after_the_first_call(once(1)).await;
    let engine = world.engine();
    assert_eq!(engine.run(once(1)).await.unwrap().status, Status::Succeeded);
    let repeat = engine.run(once(2)).await.unwrap();
    assert_eq!((&repeat.output["data"]["n"], codes(&repeat)), (&json!(1), vec!["already_started", "input_differs"]));

    assert_eq!(prune_all(&engine).await, 1);
    let late = engine.run(once(1)).await.unwrap();
    assert!(late.is_removed() && late.status == Status::Succeeded);
    assert_eq!(late.output_as::<Value>().unwrap_err().kind(), ErrorKind::NotFound);
    assert!(engine.run(once(1).idempotency_key("a new key")).await.unwrap().is_removed());
    assert_eq!(world.calls.key_pattern(), [0, 0]);
    assert_eq!(engine.run(Run::new(&flow).once(true)).await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn once_leaves_a_failed_execution_to_a_retry() {
    let calls = Calls::default();
    let (engine, flow) = (calls.builder().build().unwrap(), one_probe(json!({"fail": true})));
    engine.run(run(&flow)).await.unwrap();
    assert_eq!(engine.run(run(&flow).once(true)).await.unwrap().status, Status::Failed);
    assert_eq!(engine.run(run(&order()).once(true)).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(calls.all().len(), 1);
}

#[tokio::test]
async fn removing_an_execution_frees_no_key_of_an_earlier_one_with_its_id() {
    let (world, keyed) = (World::new(), run(&order()).input(json!({"id": 1})));
    let engine = world.engine();
    engine.run(keyed.clone()).await.unwrap();
    assert_eq!(prune_all(&engine).await, 1);
    engine.run(run("{name: other, flow: [input >> PIPE >> done]}")).await.unwrap();
    engine.delete_execution("x").await.unwrap();
    assert!(engine.run(keyed).await.unwrap().is_removed());
}

#[tokio::test]
async fn racing_repeats_start_one_execution() {
    let world = World::new();
    let engines = [world.engine(), world.engine(), world.engine()];
    let slow = run(&one_probe(json!({"sleep_ms": 50}))).once(true);
    for (request, waits) in [(slow, true), (Run::new(order()).input(json!({"id": 1})), false)] {
        world.calls.clear();
        let racing = engines.iter().map(|engine| engine.run(request.clone()));
        let ended = futures_util::future::try_join_all(racing).await.unwrap();
        assert!(ended.iter().all(|execution| execution.execution_id == ended[0].execution_id));
        assert!(!waits || ended.iter().all(|execution| execution.status == Status::Succeeded));
        assert_eq!(world.calls.all().len(), 1);
    }
}

#[tokio::test]
async fn a_workflows_own_key_serves_a_run_that_brings_none() {
    let (world, calls) = (World::new(), Calls::default());
    let (engine, order_of) =
        (calls.builder().store(world.store()).build().unwrap(), |input: Value| Run::new(order()).input(input));
    let first = engine.run(order_of(json!({"id": 1}))).await.unwrap();
    let repeat = engine.run(order_of(json!({"id": 1, "note": "again"}))).await.unwrap();
    assert_eq!((&repeat.execution_id, codes(&repeat)), (&first.execution_id, vec!["already_started", "input_differs"]));
    engine.run(order_of(json!({"id": 2}))).await.unwrap();
    engine.run(order_of(json!({"id": 1})).idempotency_key("its own")).await.unwrap();
    assert_eq!(calls.all().len(), 3);

    // With no `id`, all such orders would share one key.
    for input in [json!({}), json!({"id": null}), json!({"id": " "})] {
        assert_eq!(engine.run(order_of(input)).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(engine.preview(order_of(json!({"id": 9}))).await.unwrap().idempotency_key.unwrap(), "order-9");
    let tests = "tests: [{name: t, input: {id: 9}, mocks: {a: {}}, expect: {idempotency_key: order-8}}]";
    let problems = engine.test(order(), tests).await.unwrap().remove(0).problems;
    assert_eq!(problems, [r#"idempotency_key: expected "order-8", got "order-9""#]);

    engine.push(&order()).await.unwrap();
    let child = json!({"component": "trigger_workflow", "workflow_name": "order", "input": {"id": 1}});
    engine.run(run(&one_probe(child))).await.unwrap();
    assert_eq!(calls.all().len(), 4, "a child is kept from repeating by its parent");
}

#[tokio::test]
async fn the_key_of_a_workflow_reads_only_what_is_known_before_it_runs() {
    let engine = Calls::default().builder().build().unwrap();
    let keyed = |key| named("w", json!({"idempotency_key": key, "flow": ["input >> PIPE >> a"], "config": {"a": {}}}));
    for (key, code) in [("{{a.id}}", "not_upstream"), ("{{step.idempotency_key}}", "invalid_step_key")] {
        assert_eq!(engine.compile(keyed(key)).await.unwrap_err().diagnostics()[0].code, code);
    }
    assert_eq!(engine.compile(keyed("order")).await.unwrap().diagnostics()[0].code, "constant_key");
}

#[tokio::test]
async fn a_key_outlives_a_prune_until_it_is_freed_or_expires() {
    let (world, request) = (World::new(), Run::new(order()).input(json!({"id": 1})));
    let engine = world.engine();
    let id = engine.run(request.clone()).await.unwrap().execution_id;
    assert_eq!(prune_all(&engine).await + prune_all(&engine).await, 1);
    let repeat = engine.run(request.clone()).await.unwrap();
    assert_eq!((&repeat.execution_id, codes(&repeat), world.calls.all().len()), (&id, vec!["already_removed"], 1));

    engine.delete_execution(&id).await.unwrap();
    let id = engine.run(request.clone()).await.unwrap().execution_id;
    engine.delete_execution(&id).await.unwrap();
    engine.run(request.clone()).await.unwrap();
    assert_eq!(world.calls.all().len(), 3);

    let forgetful = world.calls.builder().store(world.store()).key_retention(Duration::ZERO).build().unwrap();
    assert_eq!(prune_all(&forgetful).await + prune_all(&forgetful).await, 1);
    assert!(!engine.run(request).await.unwrap().is_removed());
}

#[tokio::test]
async fn a_parent_is_removed_with_its_children_and_a_needed_child_is_not() {
    let world = World::new();
    let engine = world.engine();
    let ask = json!({"flow": ["a >> PIPE >> user_fill_up"], "config": {"a": {}}});
    engine.push(&named("grandchild", ask)).await.unwrap();
    engine.push(&named("child", json!({"flow": ["input >> SUBFLOW >> grandchild"]}))).await.unwrap();
    for id in ["x", "other"] {
        engine.run(run(&workflow(&["input >> SUBFLOW >> child"], json!({}))).id(id)).await.unwrap();
    }
    let listed = async || engine.executions(ExecutionFilter::new(), Page::new()).await.unwrap().rows;
    for child in listed().await.iter().filter(|row| row.parent_id.is_some()) {
        assert_eq!(engine.delete_execution(&child.execution_id).await.unwrap_err().kind(), ErrorKind::Conflict);
    }
    engine.delete_execution("x").await.unwrap();
    assert_eq!(listed().await.len(), 3);
    assert_eq!(engine.resume(Resume::new("other").data(1)).await.unwrap().status, Status::Succeeded);
    assert_eq!(world.calls.all().len(), 2);
}

#[tokio::test]
async fn an_emptied_file_beside_its_log_is_damage() {
    let (world, copy) = (World::new(), tempfile::tempdir().unwrap());
    let engine = world.engine();
    engine.run(run(&one_probe(json!({})))).await.unwrap();
    let [file, log] = ["runs.db", "runs.db-wal"].map(|name| copy.path().join(name));
    let size = std::fs::copy(world.folder.path().join("runs.db-wal"), &log).unwrap();
    std::fs::write(&file, "").unwrap();
    let refused = arcrun_core::Error::from(arcrun_store::SqliteStore::open(&file).map(drop).unwrap_err());
    assert_eq!((refused.kind(), log.metadata().unwrap().len()), (ErrorKind::Damaged, size));

    std::fs::remove_file(log).unwrap();
    arcrun_store::SqliteStore::open(file).expect("an empty file alone is a new store");
}
