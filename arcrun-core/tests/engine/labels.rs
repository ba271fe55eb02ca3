//! Finding an execution, and seeing what it was given.

use std::time::{Duration, SystemTime};

use arcrun_core::{Engine, ErrorKind, ExecutionFilter, Page, Retry, Run, Status, Workflow};
use serde_json::json;

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

fn labelled() -> String {
    let labels = json!({"order": "{{input.id}}", "shop": "茶 = tea"});
    named(
        "w",
        json!({"labels": labels, "flow": ["input >> FOREACH item >> a"], "config": {"a": {"fail_times": "{{item}}"}}}),
    )
}

fn order(id: &str, number: u32) -> Run {
    Run::new(labelled()).id(id).input(json!({"id": number, "items": [0]}))
}

/// In pages of two.
async fn found(engine: &Engine, filter: ExecutionFilter) -> Vec<String> {
    let (mut ids, mut page) = (Vec::new(), Some(Page::new().limit(2)));
    while let Some(asked) = page {
        let listing = engine.executions(filter.clone(), asked).await.unwrap();
        ids.extend(listing.rows.into_iter().map(|row| row.execution_id));
        page = listing.next_cursor.map(|cursor| Page::new().limit(2).cursor(cursor));
    }
    ids
}

fn with(name: &str, value: &str) -> ExecutionFilter {
    ExecutionFilter::new().label(name, value)
}

#[tokio::test]
async fn a_label_finds_exactly_the_executions_that_have_it_now() {
    let world = World::new();
    let engine = world.engine();
    for (id, number) in [("a", 12), ("b", 123), ("c", 12), ("d", 12), ("e", 1)] {
        engine.run(order(id, number)).await.unwrap();
    }
    engine.run(order("f", 12).label("order", "own").label("rush", "yes")).await.unwrap();
    engine.in_namespace("other").unwrap().run(order("g", 12)).await.unwrap();
    assert_eq!(found(&engine, with("order", "12")).await, ["d", "c", "a"]);
    assert_eq!(found(&engine, with("shop", "茶 = tea").label("order", "own").label("rush", "yes")).await, ["f"]);
    assert!(found(&engine, with("order", "12").label("rush", "yes")).await.is_empty());
    assert!(found(&engine, with("order", "12").status(Status::Failed)).await.is_empty());

    engine.run(order("c", 1)).await.unwrap();
    engine.delete_execution("a").await.unwrap();
    assert_eq!(found(&engine, with("order", "12")).await, ["d"]);
    assert_eq!(found(&engine, with("order", "1")).await, ["c", "e"]);
    engine.prune(Duration::ZERO).await.unwrap();
    engine.in_namespace("other").unwrap().prune(Duration::ZERO).await.unwrap();
    assert_eq!(world.number("SELECT count(*) FROM blocks WHERE kind LIKE '%label%'"), 0);
}

#[tokio::test]
async fn a_crash_leaves_no_execution_that_its_label_does_not_find() {
    let world = World::new();
    let crashing = with_fault(world.calls.builder(), world.store(), Fault::DiesAt(0)).build().unwrap();
    crashing.run(order("x", 7)).await.unwrap_err();
    assert_eq!(found(&world.engine(), with("order", "7")).await, ["x"]);
}

#[tokio::test]
async fn a_label_without_a_value_is_left_out_and_one_past_a_limit_is_refused() {
    let world = World::new();
    let engine = world.engine();
    engine.run(run(&labelled()).input(items(1))).await.unwrap();
    assert_eq!(json!(engine.details("x").await.unwrap().labels), json!({"shop": "茶 = tea"}));
    let too_many = (0..31).fold(order("y", 1), |run, number| run.label(format!("l{number}"), "v"));
    for (run, kind) in [
        (order("y", 1).label("a b", "v"), ErrorKind::Invalid),
        (order("y", 1).label("long", "v".repeat(1001)), ErrorKind::LimitExceeded),
        (too_many, ErrorKind::LimitExceeded),
    ] {
        assert_eq!(engine.run(run).await.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn executions_are_found_by_their_start_and_by_failed_items() {
    let world = World::new();
    let engine = world.engine();
    for id in ["old", "new", "newer"] {
        engine.run(order(id, 1).input(items(if id == "new" { 2 } else { 1 }))).await.unwrap();
    }
    world.sql().execute("UPDATE executions SET created_at = 1000 WHERE id = 'old'", []).unwrap();
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    assert_eq!(found(&engine, ExecutionFilter::new().since(an_hour_ago)).await, ["newer", "new"]);
    assert_eq!(found(&engine, with("shop", "茶 = tea").until(an_hour_ago)).await, ["old"]);
    assert_eq!(found(&engine, ExecutionFilter::new().with_failed_items()).await, ["new"]);
    engine.retry(Retry::new("new")).await.unwrap();
    assert!(found(&engine, ExecutionFilter::new().with_failed_items()).await.is_empty());
}

#[tokio::test]
async fn details_and_history_tell_what_happened_through_every_retry() {
    let world = World::new();
    let engine = world.engine().for_user("ada");
    let flaky = json!({"fail_times": 3, "policy": {"retry": {"attempts": 2, "delay": "1ms"}}});
    engine.push(&workflow(&["a >> ON_SUCCESS >> b"], json!({"a": {}, "b": flaky}))).await.unwrap();
    engine.run(Run::new(Workflow::named("w")).id("x").input(json!({"n": 1}))).await.unwrap();
    engine.for_agent().retry(Retry::new("x")).await.unwrap();
    let expected = json!({"input": {"n": 1}, "version": 1, "retries": 1, "finished_at": "~Z", "started_by": {"name": "ada", "author": "person"}});
    assert_fits(&expected, &json!(engine.details("x").await.unwrap()), "");
    let history = engine.trace_history("x", Page::new()).await.unwrap().rows;
    let of_b = history.iter().filter(|step| step.path == "b");
    assert_eq!(
        json!(Vec::from_iter(of_b.map(|step| (step.retry, step.attempts, step.status)))),
        json!([[0, 1, "failed"], [0, 2, "failed"], [1, 1, "failed"], [1, 2, "succeeded"]])
    );
}
