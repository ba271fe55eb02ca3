//! A process freezes past its lease, another goes on, and the first then acts on what it knew before.

use std::time::Duration;

use arcrun_core::{Engine, ErrorKind, ExecutionFilter, ExecutionRow, Page, Resume, Retry, Status};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, stalling, with_fault};
use crate::support::*;

/// Pushes a child of one node, and gives the text of its parent.
async fn parent(world: &World, node: Value, mut call: Value) -> String {
    world.engine().push(&named("child", json!({"flow": ["input >> PIPE >> a"], "config": {"a": node}}))).await.unwrap();
    (call["component"], call["workflow_name"]) = ("trigger_workflow".into(), "child".into());
    workflow(&["input >> PIPE >> call"], json!({"call": call}))
}

async fn children(world: &World) -> Vec<ExecutionRow> {
    world.engine().executions(ExecutionFilter::new().workflow("child"), Page::new()).await.unwrap().rows
}

fn end_the_leases(world: &World) {
    world.sql().execute("UPDATE executions SET lease_until = 1", []).unwrap();
}

/// Gives what the frozen process comes to, once all that it has started is at rest.
async fn frozen<T>(
    world: &World,
    at: Fault,
    first: impl AsyncFnOnce(&Engine) -> T,
    meanwhile: impl AsyncFnOnce(&Engine),
) -> T {
    let ((engine, stall), other) = (stalling(world.calls.builder(), world.store(), at), world.engine());
    let (outcome, ()) = tokio::join!(first(&engine), async {
        until(async || stall.begun.is_cancelled()).await;
        end_the_leases(world);
        meanwhile(&other).await;
        other.idle().await;
        stall.ended.cancel();
    });
    engine.idle().await;
    outcome
}

#[tokio::test]
async fn a_child_that_is_created_after_a_cancel_never_runs() {
    let world = World::new();
    let text = parent(&world, json!({}), json!({})).await;
    let cancel = async |other: &Engine| drop(other.cancel("x").await.unwrap());
    frozen(&world, Fault::StallsAt("create", 1), async |engine| engine.run(run(&text)).await.unwrap_err(), cancel)
        .await;
    assert_eq!((children(&world).await.len(), world.calls.all().len()), (0, 0));
}

#[tokio::test]
async fn a_child_that_is_created_during_a_cancel_is_cancelled() {
    let world = World::new();
    let text = parent(&world, question(), json!({})).await;
    let (first, at_create) = stalling(world.calls.builder(), world.store(), Fault::StallsAt("create", 1));
    let (second, at_commit) = stalling(world.calls.builder(), world.store(), Fault::StallsAt("commit", 0));
    first.start(run(&text)).await.unwrap();
    until(async || at_create.begun.is_cancelled()).await;
    end_the_leases(&world);
    let (cancelled, ()) = tokio::join!(second.cancel("x"), async {
        until(async || at_commit.begun.is_cancelled()).await;
        at_create.ended.cancel();
        first.idle().await;
        assert_eq!(children(&world).await[0].status, Status::Paused);
        at_commit.ended.cancel();
    });
    assert_eq!([cancelled.unwrap().status, children(&world).await[0].status], [Status::Cancelled; 2]);
}

#[tokio::test]
async fn a_child_that_nobody_waits_for_does_not_run_again_after_a_prune() {
    let world = World::new();
    let text = parent(&world, json!({}), json!({"wait": false})).await;
    let finish_and_prune = async |other: &Engine| {
        other.resume(Resume::new("x")).await.unwrap();
        other.idle().await;
        until(async || {
            other.prune(Duration::ZERO).await.is_ok() && world.number("SELECT count(*) FROM executions") == 0
        })
        .await;
    };
    frozen(
        &world,
        Fault::StallsAt("create", 1),
        async |engine| engine.run(run(&text)).await.unwrap_err(),
        finish_and_prune,
    )
    .await;
    assert_eq!((children(&world).await.len(), world.calls.all().len()), (0, 1));
}

#[tokio::test]
async fn a_deposed_parent_leaves_the_retry_of_a_child_to_its_successor() {
    for (cancels, calls) in [(true, 1), (false, 2)] {
        let world = World::new();
        let text =
            parent(&world, json!({"fail": true}), json!({"policy": {"retry": {"attempts": 2, "delay": "1ms"}}})).await;
        let end = async |other: &Engine| {
            if cancels { other.cancel("x").await } else { other.resume(Resume::new("x")).await }.unwrap();
        };
        frozen(&world, Fault::StallsAt("claim", 0), async |engine| engine.run(run(&text)).await.unwrap_err(), end)
            .await;
        assert_eq!((children(&world).await[0].status, world.calls.all().len()), (Status::Failed, calls));
    }
}

#[tokio::test]
async fn a_child_that_is_retried_after_a_cancel_with_no_undo_undoes_nothing() {
    let world = World::new();
    let (text, engine) = (parent(&world, json!({}), json!({})).await, world.engine());
    let child = json!({"flow": ["a >> ON_UNDO >> un_a", "a >> PIPE >> ask"], "config": {"a": {}, "un_a": {}, "ask": question()}});
    engine.push(&named("child", child)).await.unwrap();
    engine.run(run(&text)).await.unwrap();
    let cancel = async |engine: &Engine| drop(engine.cancel_without_undo("x").await.unwrap());
    cancel(&engine).await;
    let records_of_child = || world.number("SELECT length FROM executions WHERE workflow = 'child'");
    let (before, retry) =
        (records_of_child(), async |engine: &Engine| engine.retry(Retry::new("x")).await.unwrap_err());
    frozen(&world, Fault::StallsAt("commit", 2), retry, cancel).await;
    assert!(records_of_child() > before, "the child was not retried");
    assert_eq!(children(&world).await[0].status, Status::Cancelled);
    assert_eq!(world.calls.paths(), ["a"]);
}

/// Gives the id of a cancelled child of the cancelled execution `x`.
async fn cancelled_family(world: &World) -> String {
    world.engine().run(run(&parent(world, question(), json!({})).await)).await.unwrap();
    world.engine().cancel("x").await.unwrap();
    children(world).await.remove(0).execution_id
}

async fn retry_the_parent(engine: &Engine) {
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Paused);
}

#[tokio::test]
async fn the_cancel_of_a_child_wakes_a_parent_that_was_retried_meanwhile() {
    let world = World::new();
    let child = cancelled_family(&world).await;
    world.engine().retry(Retry::new(&child)).await.unwrap();
    frozen(&world, Fault::StallsAt("post", 0), async |engine| engine.cancel(&child).await.unwrap(), retry_the_parent)
        .await;
    let unread =
        "SELECT count(*) FROM inbox JOIN executions ON key = execution WHERE executions.id = 'x' AND body IS NOT NULL";
    assert_eq!(world.number(unread), 1);
}

#[tokio::test]
async fn a_child_is_not_removed_once_its_parent_has_been_retried() {
    let world = World::new();
    let child = cancelled_family(&world).await;
    let remove = async |engine: &Engine| engine.delete_execution(&child).await.unwrap_err().kind();
    assert_eq!(frozen(&world, Fault::StallsAt("claim", 1), remove, retry_the_parent).await, ErrorKind::Conflict);
    assert_eq!(children(&world).await[0].status, Status::Paused);
}

#[tokio::test]
async fn a_removal_whose_reply_is_lost_frees_its_place() {
    let world = World::new();
    let limited = json!({"limit": {"concurrency": 1}, "flow": ["input >> PIPE >> a"], "config": {"a": question()}});
    world.engine().run(run(&named("w", limited))).await.unwrap();
    let places = || world.number("SELECT count(*) FROM blocks WHERE kind = 'arcrun-limit-place'");
    assert_eq!(places(), 1);
    let engine = with_fault(world.calls.builder(), world.store(), Fault::LosesDeletions).build().unwrap();
    engine.delete_execution("x").await.unwrap_err();
    assert_eq!(places(), 0);
}
