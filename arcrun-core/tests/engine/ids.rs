//! Running an id again, idempotency keys, namespaces and pruning.

use std::time::Duration;

use arcrun_core::{Engine, ErrorKind, ExecutionFilter, Page, Run, Status};
use serde_json::json;

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

async fn ids(engine: &Engine) -> Vec<String> {
    engine
        .executions(ExecutionFilter::new(), Page::new())
        .await
        .unwrap()
        .rows
        .into_iter()
        .map(|row| row.execution_id)
        .collect()
}

#[tokio::test]
async fn an_unfinished_id_keeps_its_definition_and_input() {
    let (world, text) = (World::new(), workflow(&["a >> PIPE >> b"], json!({"a": {}, "b": {"n": "{{input.n}}"}})));
    let dying = with_fault(world.calls.builder(), world.store(), Fault::DiesAt(1)).build().unwrap();
    dying.run(run(&text).input(json!({"n": 1, "m": 2}))).await.unwrap_err();
    assert_eq!(world.engine().run(run(&text).input(json!({"n": 2}))).await.unwrap_err().kind(), ErrorKind::Conflict);

    let execution = world.engine().run(run("not: a workflow").input(json!({"m": 2, "n": 1}))).await.unwrap();
    assert_eq!((&execution.output["data"], codes(&execution)), (&json!({"n": 1}), vec!["definition_differs"]));
}

#[tokio::test]
async fn a_finished_id_starts_afresh_unless_the_request_is_refused() {
    let (world, text) = (World::new(), workflow(&["input >> PIPE >> a"], json!({"a": {}})));
    let first = world.engine().run(run(&text)).await.unwrap();
    world.engine().run(run("not: a workflow")).await.unwrap_err();
    assert_eq!(world.engine().status("x").await.unwrap(), first);

    assert_eq!(codes(&world.engine().run(run(&text)).await.unwrap()), ["started_afresh"]);
    assert_ne!(world.calls.all()[0].key, world.calls.all()[1].key);
}

#[tokio::test]
async fn an_idempotency_key_starts_one_execution_however_many_race() {
    let (world, text) = (World::new(), workflow(&["input >> PIPE >> a"], json!({"a": {}})));
    let engines = [(); 4].map(|()| world.engine());
    let runs = engines.iter().map(|engine| engine.run(Run::new(&text).idempotency_key("order-7")));
    let executions = futures_util::future::try_join_all(runs).await.unwrap();
    let later = world.engine().run(Run::new(&text).idempotency_key("order-7")).await.unwrap();
    assert!(executions.iter().all(|execution| execution.execution_id == later.execution_id));
    assert_eq!((later.status, codes(&later), world.calls.all().len()), (Status::Succeeded, vec!["already_started"], 1));

    world.engine().run(Run::new(&text).idempotency_key("order-8")).await.unwrap();
    assert_eq!(world.calls.all().len(), 2);
}

#[tokio::test]
async fn a_namespace_sees_nothing_of_another() {
    let (world, text) = (World::new(), workflow(&["input >> PIPE >> a"], json!({"a": {"policy": {"cache": "1h"}}})));
    world.engine().push(&text).await.unwrap();
    world.engine().run(run(&text).idempotency_key("k")).await.unwrap();
    let other = world.calls.builder().store(world.store()).namespace("other").build().unwrap();
    assert_eq!(other.status("x").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(other.workflow("w").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(codes(&other.run(run(&text).idempotency_key("k")).await.unwrap()).is_empty());
    assert_eq!(world.calls.all().len(), 2);
}

#[tokio::test]
async fn pruning_spares_what_is_young_unfinished_or_still_needed() {
    let world = World::new();
    let engine = world.engine();
    engine
        .push(&named("child", json!({"flow": ["input >> PIPE >> a"], "config": {"a": {"policy": {"cache": "1ms"}}}})))
        .await
        .unwrap();
    let paused = workflow(&["input >> SUBFLOW >> child", "child >> PIPE >> user_fill_up"], json!({}));
    engine.run(run(&paused).id("paused")).await.unwrap();
    engine.run(run(&workflow(&["input >> SUBFLOW >> child"], json!({}))).idempotency_key("k")).await.unwrap();
    tokio::time::sleep(Duration::from_millis(5)).await;

    assert_eq!(
        json!(engine.prune(Duration::from_secs(3600)).await.unwrap()),
        json!({"executions": 0, "cached_results": 1, "files": 0})
    );
    assert_eq!(engine.prune(Duration::ZERO).await.unwrap().executions, 2);
    assert_eq!(ids(&engine).await[1..], ["paused"], "the paused execution keeps its finished child");
}

#[tokio::test]
async fn retention_prunes_by_itself() {
    let (world, text) = (World::new(), workflow(&["input >> PIPE >> done"], json!({})));
    world.engine().run(run(&text).id("old")).await.unwrap();
    world.sql().execute("UPDATE executions SET updated_at = 0", []).unwrap();
    let engine = world.calls.builder().store(world.store()).retention(Duration::from_secs(3600)).build().unwrap();
    engine.run(run(&text).id("new")).await.unwrap();
    engine.idle().await;
    assert_eq!(ids(&engine).await, ["new"]);
}

#[tokio::test]
async fn pages_join_up_to_the_whole() {
    let (world, text) = (World::new(), workflow(&["input >> FOREACH x >> a"], json!({"a": {}})));
    let engine = world.engine();
    for id in ["z", "y", "x"] {
        engine.run(run(&text).id(id).input(json!({"xs": [1, 2, 3, 4]}))).await.unwrap();
    }
    macro_rules! check {
        ($rows:expr, $page:ident => $list:expr) => {
            let list = async |$page: Page| $list.await.unwrap();
            let (mut joined, mut page) = (Vec::new(), Some(Page::new().limit(2)));
            while let Some(next) = page {
                let listing = list(next.clone()).await;
                joined.extend(listing.rows);
                page = listing.next_cursor.map(|cursor| next.cursor(cursor));
            }
            assert_eq!((joined.len(), joined), ($rows, list(Page::new()).await.rows));
        };
    }
    check!(3, page => engine.executions(ExecutionFilter::new(), page));
    check!(10, page => engine.logs("x", page));
    check!(5, page => engine.trace("x", page));
}

#[tokio::test]
async fn a_key_never_gives_an_execution_that_it_did_not_start() {
    let (world, text) = (World::new(), workflow(&["input >> PIPE >> user_fill_up"], json!({})));
    let with_key =
        async |key: &str| world.engine().run(run(&text).idempotency_key(key)).await.map_err(|error| error.kind());
    with_key("first").await.unwrap();
    assert_eq!(with_key("second").await, Err(ErrorKind::Conflict));
    world.engine().cancel("x").await.unwrap();
    with_key("second").await.unwrap();
    assert_eq!(with_key("first").await, Err(ErrorKind::Conflict));
}
