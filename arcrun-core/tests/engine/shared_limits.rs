//! Limits across executions: who waits, in which order, and what frees a place.

use arcrun_core::{Engine, ErrorKind, Execution, Page, Resume, Retry, Run, Status, Worker};
use serde_json::{Value, json};

use crate::support::*;

/// It makes a call, and then holds its place until it is answered.
fn limited(limit: Value) -> String {
    let config = json!({"a": {"id": "{{execution.id}}"}, "ask": {"component": "user_fill_up"}});
    named("w", json!({"limit": limit, "flow": ["a >> ON_SUCCESS >> ask"], "config": config}))
}

async fn start(engine: &Engine, workflow: &str, id: &str) -> Execution {
    engine.run(Run::new(workflow).id(id).detached(true)).await.unwrap()
}

fn called_by(world: &World) -> Vec<Value> {
    world.calls.all().into_iter().map(|call| call.parameters["id"].clone()).collect()
}

#[tokio::test]
async fn a_place_goes_to_the_first_in_line_after_an_end_a_cancel_or_a_prune_and_a_retry_queues_again() {
    let (world, workflow) = (World::new(), limited(json!({"concurrency": 1})));
    let engine = world.engine();
    for id in ["a", "b", "c", "d", "e"] {
        start(&engine, &workflow, id).await;
    }
    let server = world.engine().start_worker(Worker::new().concurrency(2)).await.unwrap();
    let holds = async |id| until(async || engine.status(id).await.unwrap().status == Status::Paused).await;
    holds("a").await;
    let row = json!([{"key": "w", "held": 1, "holders": ["a"], "waiting": 4}]);
    assert_fits(&row, &json!(engine.limits(Page::new()).await.unwrap().rows), "");
    assert_eq!(engine.status("b").await.unwrap().waiting_for[0].key, "w");

    server.cancel("c").await.unwrap();
    server.resume(Resume::new("a").data(true)).await.unwrap();
    holds("b").await;
    server.cancel("b").await.unwrap();
    holds("d").await;
    until(async || server.start(Retry::new("c")).await.is_ok()).await;
    until(async || engine.delete_execution("d").await.is_ok()).await;
    holds("e").await;
    server.cancel("e").await.unwrap();
    holds("c").await;
    assert_eq!(called_by(&world), ["a", "b", "d", "e", "c"]);
    server.shutdown().await;
}

#[tokio::test]
async fn each_limit_of_a_key_is_held_to_its_own_figure_and_a_skipped_run_keeps_no_key() {
    let world = World::new();
    let (engine, skipping) =
        (world.engine(), |most: u8| limited(json!({"key": "k", "concurrency": most, "when_full": "skip"})));
    let run = async |most, id: &str, key: &str| {
        engine.run(Run::new(skipping(most)).id(id).idempotency_key(key)).await.unwrap()
    };
    assert_eq!(run(1, "a", "1").await.status, Status::Paused);
    let skipped = run(1, "b", "2").await;
    assert_eq!((skipped.status, codes(&skipped)), (Status::Cancelled, vec!["limit_full"]));
    assert_eq!(engine.retry(Retry::new("b")).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(run(2, "c", "2").await.execution_id, "c");
    engine.prune(std::time::Duration::ZERO).await.unwrap();
    assert_eq!(run(3, "d", "2").await.execution_id, "c");
    assert_eq!(called_by(&world), ["a", "c"]);
}

#[tokio::test]
async fn a_child_that_is_waited_for_runs_under_its_parents_place_and_any_other_queues() {
    let (world, limit) = (World::new(), json!({"key": "k", "concurrency": 1}));
    let engine = world.engine();
    engine
        .push(&named(
            "child",
            json!({"limit": limit, "flow": ["input >> PIPE >> a"], "config": {"a": {"id": "{{input.id}}"}}}),
        ))
        .await
        .unwrap();
    let call = |id, wait| json!({"component": "trigger_workflow", "workflow_name": "child", "wait": wait, "input": {"id": id}, "policy": {"limit": limit}});
    let config = json!({"later": call("later", false), "now": call("now", true), "last": {"id": "last"}});
    let parent =
        named("w", json!({"limit": limit, "flow": ["later >> PIPE >> now", "now >> PIPE >> last"], "config": config}));
    engine.run(run(&parent)).await.unwrap().check().unwrap();
    engine.idle().await;
    assert_eq!(called_by(&world), ["now", "last", "later"]);
}

#[tokio::test]
async fn a_step_that_waits_for_its_limit_spends_no_attempt_and_no_time_out() {
    let world = World::new();
    let (engine, limit) = (world.engine(), json!({"key": "{{input.api}}", "concurrency": 1}));
    let start =
        async |id, node| engine.start(Run::new(one_probe(node)).id(id).input(json!({"api": "k"}))).await.unwrap();
    start("holder", json!({"hang": true, "policy": {"limit": limit}})).await;
    world.calls.reach(1).await;
    let waiter = start("waiter", json!({"policy": {"limit": limit, "timeout": "1s"}})).await;
    until(async || !engine.status("waiter").await.unwrap().waiting_for.is_empty()).await;
    tokio::time::sleep(std::time::Duration::from_millis(1_100)).await;
    assert_fits(&json!({"status": "running", "attempts": 0}), &json!(engine.step("waiter", "a").await.unwrap()), "");
    engine.cancel("holder").await.unwrap();
    waiter.await.unwrap().check().unwrap();
    assert_eq!(engine.step("waiter", "a").await.unwrap().attempts, 1);
    assert_eq!(world.number("SELECT count(*) FROM blocks WHERE kind LIKE 'arcrun-limit%'"), 0);
}

#[tokio::test]
async fn a_key_that_lacks_a_value_is_refused() {
    let (world, limit) = (World::new(), json!({"key": "customer-{{input.who}}", "concurrency": 1}));
    let refused = world.engine().run(run(&limited(limit.clone())).input(json!({"who": ""}))).await.unwrap_err();
    assert!(refused.kind() == ErrorKind::Invalid && refused.message().contains("`limit`"), "{refused}");
    let failed = world.engine().run(run(&one_probe(json!({"policy": {"limit": limit}})))).await.unwrap();
    assert!(failed.error.unwrap().contains("`limit`") && world.calls.all().is_empty());
}

#[tokio::test]
async fn a_test_keeps_the_limits_of_steps_on_virtual_time() {
    for (limit, elapsed) in [(json!({"rate": "2/m"}), "2m1s"), (json!({"concurrency": 2}), "3s")] {
        let workflow = each_item(json!({"policy": {"concurrency": 9, "limit": limit}}));
        let tests = json!([{"name": "t", "input": items(5), "mocks": {"a": {"data": 1, "after": "1s"}}, "expect": {"elapsed": elapsed}}]);
        assert_eq!(World::new().engine().test(&workflow, &tests.to_string()).await.unwrap()[0].problems, [""; 0]);
    }
}

#[tokio::test]
async fn a_wrong_limit_is_refused_with_its_fix() {
    for (limit, words) in [
        (json!({}), "neither"),
        (json!(3), "a mapping"),
        (json!({"rate": "10"}), "10/s"),
        (json!({"rate": "0/s"}), "10/s"),
        (json!({"concurrency": 0}), "from 1"),
        (json!({"concurency": 1}), "`concurrency`"),
        (json!({"concurrency": 1, "key": "{{credential.k}}"}), "credential"),
        (json!({"concurrency": 1, "key": "{{a.id}}"}), "has not run yet"),
    ] {
        let refused = World::new().engine().compile(limited(limit)).await.unwrap_err().to_string();
        assert!(refused.contains(words), "{refused}");
    }
}
