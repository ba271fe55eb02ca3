//! The time-out of a whole execution, and the workflow that runs when one fails.

use arcrun_core::{Engine, ErrorKind, Event, Resume, Retry, Run, Status};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

async fn with_alert(world: &World) -> Engine {
    let (engine, config) = (world.engine(), json!({"tell": {"about": "{{input}}", "fail": true}}));
    engine
        .push(&named("alert", json!({"on_failure": "alert", "flow": ["input >> PIPE >> tell"], "config": config})))
        .await
        .unwrap();
    engine
}

fn hooked(mut workflow: Value) -> String {
    workflow["on_failure"] = "alert".into();
    named("w", workflow)
}

#[tokio::test]
async fn a_hook_runs_once_for_each_end_with_a_failure_and_never_for_a_child_or_a_hook() {
    let world = World::new();
    let engine = with_alert(&world).await;
    engine
        .push(&hooked(json!({"flow": ["input >> FOREACH item >> a"], "config": {"a": {"fail_times": "{{item}}"}}})))
        .await
        .unwrap();
    let parent = json!({"on_failure": "alert", "flow": ["input >> CALLS_SUBFLOW >> w"]});
    let first = engine.run(run(&named("parent", parent)).input(json!({"items": [0, 2]}))).await.unwrap();
    engine.idle().await;
    let second = engine.retry(Retry::new("x")).await.unwrap();
    engine.idle().await;
    assert!(first.hook_id.is_some() && second.hook_id.is_some() && first.hook_id != second.hook_id);
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().hook_id, None);
    assert_eq!(world.calls.paths(), ["a[0]", "a[1]", "tell", "a[1]", "tell", "a[1]"]);
}

#[tokio::test]
async fn no_crash_loses_a_hook_or_starts_it_twice() {
    let workflow = hooked(
        json!({"flow": ["a >> ON_UNDO >> un_a", "a >> PIPE >> b"], "config": {"a": {}, "un_a": {}, "b": {"fail": true}}}),
    );
    for commit in 0..8 {
        let world = World::new();
        let engine = with_alert(&world).await;
        let crashing = with_fault(world.calls.builder(), world.store(), Fault::DiesAt(commit)).build().unwrap();
        let _ = crashing.run(run(&workflow)).await;
        crashing.idle().await;
        drop(crashing);
        let failed = engine.run(run(&workflow).once(true)).await.unwrap();
        engine.idle().await;
        assert_eq!(engine.status(&failed.hook_id.unwrap()).await.unwrap().status, Status::Failed, "commit {commit}");
        let told: Vec<_> = world.calls.all().into_iter().filter(|call| call.path == "tell").collect();
        assert!(told.iter().all(|call| call.key == told[0].key));
        let about = json!({"execution_id": "x", "workflow": "w", "status": "failed", "error": "~boom", "failures": [{"path": "b"}], "labels": {}});
        assert_fits(&about, &told[0].parameters["about"], "");
    }
}

#[tokio::test]
async fn a_hook_that_is_not_pushed_leaves_a_warning() {
    let failed = World::new()
        .engine()
        .run(run(&hooked(json!({"flow": ["input >> PIPE >> a"], "config": {"a": {"fail": true}}}))))
        .await
        .unwrap();
    assert_eq!((failed.status, codes(&failed)), (Status::Failed, vec!["hook_not_run"]));
}

#[tokio::test]
async fn a_time_out_stops_calls_and_waits_for_a_limit_and_never_an_undo() {
    let world = World::new();
    let config = json!({"a": {"hang": true}, "un_a": {"sleep_ms": 1_200}});
    let workflow = |timeout| {
        named(
            "w",
            json!({"timeout": timeout, "limit": {"concurrency": 1}, "flow": ["a >> ON_UNDO >> un_a"], "config": config}),
        )
    };
    let engine = world.engine();
    let first = engine.start(run(&workflow("1s"))).await.unwrap();
    world.calls.reach(1).await;
    let queued = engine.run(Run::new(workflow("50ms"))).await.unwrap();
    assert!(queued.error.unwrap().contains("timed out after 50ms"));
    assert_eq!((first.await.unwrap().undone, world.calls.paths()), (vec!["a".into()], vec!["a".into(), "un_a".into()]));
    assert_eq!(engine.step("x", "a").await.unwrap().error.unwrap(), "the execution timed out");
}

#[tokio::test]
async fn a_time_out_refuses_a_late_answer_and_starts_over_at_a_retry() {
    let world = World::new();
    let (engine, config) = (world.engine(), json!({"ask": {"component": "user_fill_up"}}));
    engine
        .run(run(&named("w", json!({"timeout": "2s", "flow": ["input >> PIPE >> ask"], "config": config}))))
        .await
        .unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(engine.resume(Resume::new("x").data(1)).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Paused);
    engine.resume(Resume::new("x").data(1)).await.unwrap().check().unwrap();
}

#[tokio::test]
async fn an_event_from_after_the_time_out_comes_too_late() {
    let world = World::new();
    let (engine, config) = (world.engine(), json!({"wait": {"component": "wait_event", "name": "go"}}));
    engine
        .run(run(&named("w", json!({"timeout": "1s", "flow": ["input >> PIPE >> wait"], "config": config}))))
        .await
        .unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(1_050)).await;
    engine.send_event(Event::new("go")).await.unwrap();
    assert_eq!(engine.resume(Resume::new("x")).await.unwrap().status, Status::Failed);
}

#[tokio::test]
async fn a_failure_whose_undos_are_skipped_stays_a_failure_and_keeps_its_hook() {
    let world = World::new();
    let engine = with_alert(&world).await;
    let config = json!({"a": {}, "un_a": {"component": "user_fill_up"}, "b": {"fail": true}});
    engine
        .run(run(&hooked(json!({"flow": ["a >> ON_UNDO >> un_a", "a >> PIPE >> b"], "config": config}))))
        .await
        .unwrap();
    let failed = engine.cancel_without_undo("x").await.unwrap();
    assert_eq!((failed.status, codes(&failed), failed.hook_id.is_some()), (Status::Failed, vec!["not_undone"], true));
}
