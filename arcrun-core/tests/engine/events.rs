//! Events: who gets them, in which order, and for how long.

use std::time::Duration;

use arcrun_core::{Engine, ErrorKind, Event, PauseKind, Resume, Retry, Run, Status, Worker};
use serde_json::{Value, json};

use crate::support::*;

fn waiting(mut node: Value) -> String {
    (node["component"], node["name"]) = ("wait_event".into(), "go".into());
    named("w", json!({"flow": ["input >> FOREACH item >> a"], "config": {"a": node}, "output": "{{input.results}}"}))
}

fn data_of(results: &Value) -> Value {
    results.as_array().unwrap().iter().map(|result| result["data"].clone()).collect()
}

async fn send(engine: &Engine, data: u8) {
    assert!(engine.send_event(Event::new("go").data(data)).await.unwrap().is_new);
}

#[tokio::test]
async fn every_execution_takes_each_event_once_and_in_order() {
    let (world, workflow) = (World::new(), waiting(json!({"policy": {"concurrency": 2}})));
    let engine = world.engine();
    send(&engine, 0).await;
    for id in ["x", "y"] {
        let paused = engine.run(Run::new(&workflow).id(id).input(items(3)).unattended(true)).await.unwrap();
        assert_eq!((paused.pauses[1].kind, paused.pauses[1].event.as_deref()), (PauseKind::Event, Some("go")));
    }
    send(&engine.in_namespace("other").unwrap(), 9).await;
    assert_eq!(engine.resume(Resume::new("x")).await.unwrap().pauses.len(), 2);
    for data in 1..=3 {
        send(&engine, data).await;
    }
    for id in ["x", "y"] {
        assert_eq!(data_of(&world.engine().resume(Resume::new(id)).await.unwrap().output), json!([1, 2, 3]));
    }
    let earlier = engine.run(Run::new(waiting(json!({"since": "1h"}))).input(items(2))).await.unwrap();
    assert_eq!(data_of(&earlier.output), json!([0, 1]));
}

#[tokio::test]
async fn a_worker_brings_an_event_to_a_child() {
    let engine = World::new();
    let server = engine.engine().start_worker(Worker::new()).await.unwrap();
    server.push(&waiting(json!({}))).await.unwrap();
    let call = json!({"component": "trigger_workflow", "workflow_name": "w", "input": items(1)});
    let parent = named("parent", json!({"flow": ["input >> PIPE >> call"], "config": {"call": call}}));
    assert_eq!(pause_paths(&server.run(run(&parent)).await.unwrap()), ["call/a[0]"]);
    assert_eq!(engine.engine().send_event(Event::new("go").data(7)).await.unwrap().waiting, 1);
    assert_eq!(data_of(&server.wait("x").await.unwrap().output["sub_result"]["data"]), json!([7]));
    server.shutdown().await;
}

#[tokio::test]
async fn only_an_event_from_before_the_deadline_beats_the_time_out_and_a_retry_takes_none_twice() {
    let world = World::new();
    let (engine, workflow) = (world.engine(), waiting(json!({"policy": {"concurrency": 2, "timeout": "2s"}})));
    engine.run(run(&workflow).input(items(2))).await.unwrap();
    send(&engine, 1).await;
    tokio::time::sleep(Duration::from_millis(2_050)).await;
    send(&engine, 2).await;
    let late = engine.resume(Resume::new("x")).await.unwrap();
    assert_fits(&json!([{"path": "a[1]", "error": "~with no event `go`"}]), &json!(late.failures), "");
    assert_eq!(data_of(&engine.retry(Retry::new("x")).await.unwrap().output), json!([1, 2]));
}

#[tokio::test]
async fn an_event_expires_unless_it_has_reached_an_open_wait() {
    let world = World::new();
    let engine = world.calls.builder().store(world.store()).event_retention(Duration::from_millis(1)).build().unwrap();
    let is_new = async |name| engine.send_event(Event::new(name).id("same").data(5)).await.unwrap().is_new;
    engine.run(run(&waiting(json!({}))).input(items(1))).await.unwrap();
    assert!(is_new("go").await && is_new("unheard").await);
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert!(!is_new("go").await && is_new("unheard").await);
    tokio::time::sleep(Duration::from_millis(5)).await;
    engine.prune(Duration::ZERO).await.unwrap();
    assert_eq!(world.number("SELECT count(*) FROM blocks WHERE kind = 'arcrun-event'"), 1);
    assert_eq!(
        engine.run(Run::new(waiting(json!({"since": "1h"}))).input(items(1))).await.unwrap().status,
        Status::Paused
    );
    assert_eq!(data_of(&engine.resume(Resume::new("x")).await.unwrap().output), json!([5]));
}

#[tokio::test]
async fn an_answer_stands_in_for_an_event_unless_that_has_been_taken() {
    let (world, workflow) = (World::new(), waiting(json!({})));
    let engine = world.engine();
    let first = engine.run(run(&workflow).input(items(2))).await.unwrap();
    let second = engine.resume(answer(&first, "a[0]").data(1)).await.unwrap();
    send(&engine, 2).await;
    engine.resume(Resume::new("x")).await.unwrap();
    let answered = engine.resume(answer(&second, "a[1]").data(3)).await;
    assert_eq!(answered.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(data_of(&engine.status("x").await.unwrap().output), json!([1, 2]));
    assert_eq!(engine.send_event(Event::new(" ")).await.unwrap_err().kind(), ErrorKind::Invalid);
}
