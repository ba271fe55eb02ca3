//! Long executions and many pauses: what spares a replay changes no answer, and a reader does not load the whole journal.

use std::time::Duration;

use arcrun_core::{Engine, ErrorKind, Page, Resume, Status, Worker};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

const SNAPSHOTS: &str = "blocks WHERE kind = 'arcrun-snapshot'";

/// The execution `x`, paused after a loop of 4,000 steps.
async fn long_execution(world: &World) {
    let config =
        json!({"a": {"item": "{{item}}", "policy": {"concurrency": 20}}, "ask": {"component": "user_fill_up"}});
    let flow = workflow(&["input >> FOREACH item >> a", "input >> ON_SUCCESS >> ask"], config);
    assert_eq!(world.engine().run(run(&flow).input(items(4_000))).await.unwrap().status, Status::Paused);
}

/// What an engine that has not met the execution tells of it.
async fn told(engine: Engine) -> Value {
    let page = engine.trace("x", Page::new().cursor("3000").limit(10)).await.unwrap();
    json!([engine.status("x").await.unwrap(), page.rows, page.next_cursor])
}

#[tokio::test]
async fn snapshots_tell_what_the_journal_tells_and_may_be_damaged_or_lost() {
    let world = World::new();
    long_execution(&world).await;
    assert!(world.number(&format!("SELECT count(*) FROM {SNAPSHOTS}")) >= 4);
    let with_snapshots = told(world.engine()).await;
    assert_eq!(with_snapshots[1][0]["output"]["data"]["item"], 3_000);
    let damage = "UPDATE blocks SET content = replace(content, '1', '2') WHERE kind = 'arcrun-snapshot'";
    for change in [damage.into(), format!("DELETE FROM {SNAPSHOTS}")] {
        world.sql().execute(&change, []).unwrap();
        assert_eq!(told(world.engine()).await, with_snapshots);
    }
}

#[tokio::test]
async fn a_status_and_a_late_page_of_the_trace_load_only_a_part_of_the_journal() {
    let world = World::new();
    long_execution(&world).await;
    let misses_the_middle =
        || with_fault(world.calls.builder(), world.store(), Fault::Unreadable(3_000)).build().unwrap();
    assert_eq!(told(misses_the_middle()).await, told(world.engine()).await);
    world.sql().execute(&format!("DELETE FROM {SNAPSHOTS}"), []).unwrap();
    assert!(misses_the_middle().status("x").await.is_err());
}

#[tokio::test]
async fn the_engine_that_paused_an_execution_goes_on_without_a_replay_and_a_prune_leaves_no_snapshot() {
    let world = World::new();
    let engine = with_fault(world.calls.builder(), world.store(), Fault::Unreadable(100)).build().unwrap();
    let server = engine.start_worker(Worker::new()).await.unwrap();
    let config =
        json!({"a": {}, "nap": {"component": "wait", "duration": "1100ms"}, "ask": {"component": "user_fill_up"}});
    let flow =
        workflow(&["input >> FOREACH item >> a", "input >> ON_SUCCESS >> nap", "nap >> ON_SUCCESS >> ask"], config);
    assert_eq!(server.run(run(&flow).input(items(1_500))).await.unwrap().status, Status::Paused);
    assert_eq!(server.resume(Resume::new("x").data(1)).await.unwrap().status, Status::Succeeded);
    server.shutdown().await;

    let count = || world.number(&format!("SELECT count(*) FROM {SNAPSHOTS}"));
    assert!(count() > 0);
    assert_eq!((world.engine().prune(Duration::ZERO).await.unwrap().executions, count()), (1, 0));
}

#[tokio::test]
async fn engines_that_answer_in_turn_each_see_the_answers_of_the_other() {
    let world = World::new();
    let engines = [world.engine(), world.engine()];
    let flow = each_item(json!({"component": "user_fill_up", "policy": {"concurrency": 40}}));
    let mut execution = engines[0].run(run(&flow).input(items(40))).await.unwrap();
    for item in 0..40 {
        assert_eq!(engines[item % 2].status("x").await.unwrap().pauses.len(), 40 - item);
        execution = engines[item % 2].resume(answer(&execution, &format!("a[{item}]")).data(item)).await.unwrap();
    }
    let answers: Vec<_> =
        execution.output["results"].as_array().unwrap().iter().map(|result| &result["data"]).collect();
    assert_eq!(json!(answers), items(40)["items"]);
}

#[tokio::test]
async fn pauses_are_paged_through_children_and_an_answer_between_two_pages_skips_none() {
    let world = World::new();
    let engine = world.engine();
    let ask = json!({"component": "user_fill_up", "policy": {"concurrency": 3}});
    engine.push(&named("child", json!({"flow": ["input >> FOREACH item >> q"], "config": {"q": ask}}))).await.unwrap();
    let call = json!({"component": "trigger_workflow", "workflow_name": "child", "input": items(3), "policy": {"concurrency": 50}});
    let execution = engine.run(run(&each_item(call)).input(items(50))).await.unwrap();
    let expected: Vec<_> = (0..150).map(|number| format!("a[{}]/q[{}]", number / 3, number % 3)).collect();
    assert_eq!(pause_paths(&execution), expected);
    assert_eq!(execution.pause_count, 150);

    let (mut page, mut seen) = (Some(Page::new()), Vec::new());
    while let Some(next) = page {
        let listing = engine.pauses("x", next.limit(40)).await.unwrap();
        seen.extend(listing.rows.into_iter().map(|pause| pause.path));
        engine.resume(answer(&execution, seen.last().unwrap()).data(1)).await.unwrap();
        page = listing.next_cursor.map(|cursor| Page::new().cursor(cursor));
    }
    assert_eq!(seen, expected);
    assert_eq!(world.engine().status("x").await.unwrap().pause_count, 146);
    assert_eq!(engine.pauses("x", Page::new().cursor("7")).await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn the_pauses_of_a_child_that_is_still_running_are_counted() {
    let world = World::new();
    let engine = world.engine();
    let config = json!({"q": {"component": "user_fill_up", "policy": {"concurrency": 130}}, "a": {"hang": true}});
    let child = named("child", json!({"flow": ["input >> FOREACH item >> q", "input >> PIPE >> a"], "config": config}));
    engine.push(&child).await.unwrap();
    engine.start(run(&workflow(&["input >> SUBFLOW >> child"], json!({}))).input(items(130))).await.unwrap();
    until(async || engine.pauses("x", Page::new().limit(200)).await.unwrap().rows.len() == 130).await;
    assert_eq!(engine.report("x").await.unwrap().pause_count, 130);
}

#[tokio::test]
async fn a_prune_removes_the_snapshots_that_the_first_release_left_behind() {
    let world = World::new();
    long_execution(&world).await;
    let after_a_prune = async || {
        world.engine().prune(Duration::ZERO).await.unwrap();
        world.number(&format!("SELECT count(*) FROM {SNAPSHOTS}"))
    };
    assert!(after_a_prune().await > 0);
    world.sql().execute("DELETE FROM executions", []).unwrap();
    assert_eq!(after_a_prune().await, 0);
}
