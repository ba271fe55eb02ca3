//! A worker takes turns among namespaces and workflows.

use std::time::Duration;

use arcrun_core::{Run, Status, Worker};
use serde_json::{Value, json};

use crate::support::*;

fn one_step(name: &str, parameters: Value) -> String {
    named(name, json!({"flow": ["input >> PIPE >> a"], "config": {"a": parameters}}))
}

#[tokio::test]
async fn queues_are_served_in_turn_however_long_one_of_them_is() {
    let world = World::new();
    let engine = world.engine();
    for (namespace, name, count) in [("a", "busy", 20), ("a", "other", 2), ("b", "tenant", 2)] {
        let request = Run::new(one_step(name, json!({"of": name}))).detached(true);
        for _ in 0..count {
            engine.in_namespace(namespace).unwrap().run(request.clone()).await.unwrap();
        }
    }
    let server = engine.start_worker(Worker::new().concurrency(1).in_every_namespace(true)).await.unwrap();
    world.calls.reach(24).await;
    let order: Vec<_> = world.calls.all().into_iter().map(|call| call.parameters["of"].clone()).collect();
    assert_eq!(order[..6], ["busy", "tenant", "other", "tenant", "busy", "other"]);
    server.shutdown().await;
}

#[tokio::test]
async fn steps_that_never_return_leave_permits_for_another_workflow_and_another_namespace() {
    let world = World::new();
    let server =
        world.engine().start_worker(Worker::new().grace(Duration::ZERO).in_every_namespace(true)).await.unwrap();
    for _ in 0..100 {
        server.start(Run::new(one_step("stuck", json!({"hang": true})))).await.unwrap();
    }
    world.calls.reach(61).await;
    for engine in [server.clone(), server.in_namespace("other").unwrap()] {
        engine.start(run(&one_step("small", json!({})))).await.unwrap();
        until(async || engine.status("x").await.unwrap().status == Status::Succeeded).await;
    }
    server.shutdown().await;
}

#[tokio::test]
async fn an_execution_that_only_takes_short_naps_holds_no_permit() {
    let world = World::new();
    let server = world.engine().start_worker(Worker::new().grace(Duration::ZERO).concurrency(1)).await.unwrap();
    let nap = json!({"component": "wait", "duration": "900ms"});
    let poller =
        workflow(&["input >> REPEAT round UNTIL(false) >> a", "a >> ON_SUCCESS >> nap"], json!({"a": {}, "nap": nap}));
    server.start(Run::new(poller).id("poller")).await.unwrap();
    world.calls.reach(1).await;
    assert_eq!(server.run(run(&one_step("small", json!({})))).await.unwrap().status, Status::Succeeded);
    assert_eq!(server.status("poller").await.unwrap().status, Status::Running);
    server.shutdown().await;
}
