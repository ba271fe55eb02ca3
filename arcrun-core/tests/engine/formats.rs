//! A store that is shared with a later arcrun: what that one wrote is refused with "upgrade", and left untouched.

use std::time::Duration;

use arcrun_core::store::{CheckpointStore, Key, Message, Offer};
use arcrun_core::{
    Contract, Effect, Engine, Error, ErrorKind, ExecutionFilter, Page, Resume, Retry, Run, Status, Worker, Workflow,
    component_fn,
};
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

/// A format that no arcrun reads yet.
const FUTURE: u8 = 200;

fn question() -> String {
    workflow(&["ask >> ON_SUCCESS >> a"], json!({"ask": {"component": "user_fill_up"}, "a": {}}))
}

/// Appends a record of an unknown kind as a later arcrun would, which also raises the summary's format and the needs.
fn append_future_record(world: &World, id: &str) {
    let sql = world.sql();
    let row = sql.query_row("SELECT key, length FROM executions WHERE id = ?", [id], |row| row.try_into());
    let (key, length): (i64, i64) = row.unwrap();
    let head = frame(length, FUTURE, r#"[0,{"teleported":{}},null]"#);
    sql.execute("INSERT INTO records VALUES (?, ?, x'')", ((key << 32) + length, head)).unwrap();
    let raise =
        "UPDATE executions SET length = length + 1, summary = ?, needs = replace(needs, 'format 1', ?) WHERE key = ?";
    sql.execute(raise, (frame(length + 1, FUTURE, "{}"), format!("format {FUTURE}"), key)).unwrap();
}

/// All that is stored of executions, but for the leases.
fn stored(world: &World) -> Vec<Vec<Cell>> {
    let sql = world.sql();
    let executions =
        "SELECT id, incarnation, needs, status, length, summary, updated_at FROM executions WHERE namespace != ''";
    let rows = [executions, "SELECT * FROM records", "SELECT * FROM inbox"].map(|query| {
        let mut query = sql.prepare(query).unwrap();
        let columns = query.column_count();
        let rows = query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
        rows.unwrap().map(Result::unwrap).collect::<Vec<_>>()
    });
    rows.concat()
}

#[track_caller]
fn assert_says_upgrade<T: std::fmt::Debug>(result: Result<T, Error>) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::NewerFormat && error.to_string().contains("upgrade arcrun"), "{error}");
    assert!(error.message().contains(&format!("format {FUTURE}")), "{error}");
}

/// What a worker of a later arcrun offers.
fn future_offer() -> Offer {
    let mut offer = Offer::default();
    offer.abilities = (1..=FUTURE).map(|format| format!("format {format}")).collect();
    offer.abilities.extend(["probe@1".into(), "user_fill_up@1".into()]);
    offer
}

async fn claimed_by_a_later_worker(world: &World) -> Option<String> {
    world.store().claim_due(&future_offer(), Duration::from_secs(60)).await.unwrap().map(|claim| claim.key.id)
}

#[tokio::test]
async fn every_operation_on_a_newer_execution_says_upgrade_and_changes_nothing() {
    let world = World::new();
    let engine = world.engine();
    let failing = workflow(&["input >> PIPE >> a"], json!({"a": {"fail": true}}));
    engine.run(run(&question()).id("paused")).await.unwrap();
    engine.run(run(&failing).id("failed")).await.unwrap();
    for id in ["paused", "failed"] {
        append_future_record(&world, id);
    }
    let before = stored(&world);
    world.calls.clear();

    for id in ["paused", "failed"] {
        assert_says_upgrade(engine.status(id).await);
        assert_says_upgrade(engine.progress(id).await);
        assert_says_upgrade(engine.logs(id, Page::new()).await);
        assert_says_upgrade(engine.trace(id, Page::new()).await);
        assert_says_upgrade(engine.resume(Resume::new(id)).await);
        assert_says_upgrade(engine.resume(Resume::new(id).data(1)).await);
        assert_says_upgrade(engine.cancel(id).await);
        assert_says_upgrade(engine.run(run(&failing).id(id)).await);
        assert_says_upgrade(engine.delete_execution(id).await);
    }
    assert_says_upgrade(engine.retry(Retry::new("failed")).await);
    assert_says_upgrade(engine.retry(Retry::new("failed").workflow(&failing)).await);
    assert_eq!(engine.prune(Duration::ZERO).await.unwrap().executions, 0);
    assert_eq!(engine.executions(ExecutionFilter::new(), Page::new()).await.unwrap().rows.len(), 2);
    assert_eq!((stored(&world), world.calls.paths().len()), (before, 0));
}

#[tokio::test]
async fn in_a_mixed_fleet_each_worker_takes_what_it_can_run() {
    let world = World::new();
    let (client, flow) = (world.engine(), workflow(&["input >> PIPE >> a"], json!({"a": {}})));
    for id in ["newer", "older"] {
        client.run(run(&flow).id(id).detached(true)).await.unwrap();
    }
    append_future_record(&world, "newer");
    let newer = async || world.store().entry(&Key::new("default", "newer")).await.unwrap();
    let before = newer().await;

    // One at a time and in order, so it has passed over the first by the time that it ends the second.
    let worker = world.engine().start_worker(Worker::new().concurrency(1)).await.unwrap();
    assert_eq!(client.wait("older").await.unwrap().status, Status::Succeeded);
    worker.shutdown().await;
    assert_eq!((newer().await, world.calls.paths().len()), (before, 1));
    assert_eq!(claimed_by_a_later_worker(&world).await.as_deref(), Some("newer"));
}

#[tokio::test]
async fn a_worker_that_meets_a_newer_message_leaves_the_execution_to_a_newer_worker() {
    let (world, key) = (World::new(), Key::new("default", "x"));
    let (store, worker) = (world.store(), world.engine().start_worker(Worker::new()).await.unwrap());
    assert_eq!(worker.run(run(&question())).await.unwrap().status, Status::Paused);
    let before = store.entry(&key).await.unwrap();

    let message = Message::new("teleport", "", frame(0, FUTURE, r#"{"teleport":{}}"#));
    store.post(&key, &before.incarnation, message).await.unwrap();
    until(async || store.entry(&key).await.unwrap().needs != before.needs).await;
    until(async || !store.entry(&key).await.unwrap().owned).await;
    assert_says_upgrade(world.engine().resume(Resume::new("x")).await);
    worker.shutdown().await;
    let after = store.entry(&key).await.unwrap();
    assert_eq!((after.length, after.summary, after.has_messages), (before.length, before.summary, true));
    assert_eq!(claimed_by_a_later_worker(&world).await.as_deref(), Some("x"));
}

#[tokio::test]
async fn a_workflow_that_a_later_arcrun_pushed_says_upgrade() {
    let world = World::new();
    let engine = world.engine();
    engine.push(&question()).await.unwrap();
    let raise = "UPDATE blocks SET metadata = json_set(metadata, '$.format', ?) WHERE kind = 'arcrun-workflow-version'";
    assert_eq!(world.sql().execute(raise, [FUTURE]), Ok(1));
    assert_says_upgrade(engine.run(Run::new(Workflow::named("w"))).await);
    assert_says_upgrade(engine.compile("{name: parent, flow: [input >> CALLS_SUBFLOW >> w]}").await);
    assert_says_upgrade(engine.diff(&question()).await);
    assert_says_upgrade(engine.delete_workflow("w").await);
    assert_eq!(engine.workflow("w").await.unwrap().yaml, question());
}

#[tokio::test]
async fn a_recipe_that_a_later_arcrun_published_says_upgrade_and_is_left_to_a_newer_worker() {
    let world = World::new();
    let recipe = json!({"canonical_id": "set", "endpoint": "https://api.example/set"});
    world.engine().publish("api-recipe", recipe, None).await.unwrap();
    let flow = "{name: w, flow: [input >> PIPE >> set]}";
    world.engine().run(run(flow).detached(true)).await.unwrap();
    let raise = "UPDATE blocks SET metadata = json_set(metadata, '$.format', ?) WHERE kind LIKE 'arcrun-component%'";
    assert_eq!(world.sql().execute(raise, [FUTURE]), Ok(2));

    // The built-in component that it replaced is not taken instead.
    assert_says_upgrade(world.engine().compile(flow).await);
    assert_says_upgrade(world.engine().resume(Resume::new("x")).await);
    let (store, key) = (world.store(), Key::new("default", "x"));
    let worker = world.engine().start_worker(Worker::new()).await.unwrap();
    until(async || !store.entry(&key).await.unwrap().needs.unwrap().contains(&"format 1".into())).await;
    worker.shutdown().await;
    assert!(store.entry(&key).await.unwrap().needs.unwrap().contains(&"kind api-recipe".into()));
}

#[tokio::test]
async fn only_a_workflow_that_uses_a_newer_feature_needs_a_newer_worker() {
    let world = World::new();
    let schema = json!({"properties": {"old": {}, "new": {"x-arcrun-format": 2}}});
    let grown = Contract::new("grown", "1", Effect::Write).with_input_schema(schema);
    let builder = world.calls.builder().component(component_fn(grown, async |_: Value, _| Ok(())));
    let engine = builder.store(world.store()).build().unwrap();
    for (id, more, format) in [
        ("old", "config: {grown: {old: 1}}", "format 1"),
        ("parameter", "config: {grown: {new: 1}}", "format 2"),
        ("step key", "config: {grown: {old: '{{step.idempotency_key}}'}}", "format 2"),
        ("run key", "idempotency_key: 'k-{{input.n}}'", "format 2"),
    ] {
        let flow = format!("{{name: w, flow: [input >> PIPE >> grown], {more}}}");
        engine.run(run(&flow).id(id).input(json!({"n": 1})).detached(true)).await.unwrap();
        assert_eq!(world.store().entry(&Key::new("default", id)).await.unwrap().needs.unwrap(), [format, "grown@1"]);
    }
}

#[tokio::test]
async fn a_file_that_a_later_arcrun_migrates_is_written_no_more() {
    let world = World::new();
    let engine = world.engine();
    world.sql().pragma_update(None, "user_version", FUTURE).unwrap();
    assert_says_upgrade(engine.run(run(&question())).await);
    assert_eq!(stored(&world).len(), 0);
}

#[tokio::test]
async fn a_store_without_an_optional_ability_refuses_only_what_needs_it_and_before_anything_runs() {
    let world = World::new();
    let builder = || {
        let contract = json!({"id": "beam", "effect": "write", "store_abilities": ["teleport"]});
        let contract: Contract = serde_json::from_value(contract).unwrap();
        world.calls.builder().component(component_fn(contract, async |_: Value, _| Ok("beamed")))
    };
    let plain: Engine = builder().store(world.store()).build().unwrap();
    let beaming = named("beaming", json!({"flow": ["a >> PIPE >> beam"], "config": {"a": {}}}));
    plain.push(&beaming).await.unwrap();
    for refused in [&beaming, &workflow(&["a >> CALLS_SUBFLOW >> beaming"], json!({"a": {}}))] {
        let error = plain.run(run(refused)).await.unwrap_err();
        assert!(error.message().contains("`beam` needs a store with the ability `teleport`"), "{error}");
    }
    assert_eq!((stored(&world).len(), world.calls.paths().len()), (0, 0));
    assert_eq!(plain.run(Run::new(question())).await.unwrap().status, Status::Paused);

    let able = with_fault(builder(), world.store(), Fault::Supports("teleport")).build().unwrap();
    assert_eq!(able.run(run(&beaming)).await.unwrap().output["data"], "beamed");
}
