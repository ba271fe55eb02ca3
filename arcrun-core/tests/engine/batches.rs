//! Retrying, cancelling and pruning by a filter, and going back to an earlier version.

use std::time::Duration;

use arcrun_core::{Author, Batch, Engine, ErrorKind, ExecutionFilter, Page, Retry, Run, Status, Workflow};
use serde_json::{Value, json};

use crate::support::*;

async fn done(engine: &Engine, batch: Batch) -> Value {
    json!(engine.start_batch(batch).await.unwrap().wait().await)
}

fn all() -> ExecutionFilter {
    ExecutionFilter::new()
}

fn stored(name: &str, id: &str) -> Run {
    Run::new(Workflow::named(name)).id(id)
}

fn asking(answer_by: &str) -> String {
    let config = json!({"ask": {"component": "user_fill_up", "answer_by": answer_by}, "a": {}});
    workflow(&["ask >> ON_SUCCESS >> a"], config)
}

#[tokio::test]
async fn a_batch_retries_what_failed_and_one_refusal_stops_no_other() {
    let world = World::new();
    let (engine, with_b) = (world.engine(), |b| workflow(&["a >> ON_SUCCESS >> b"], json!({"a": {}, "b": b})));
    engine.push(&with_b(json!({"fail": "{{input}}"}))).await.unwrap();
    engine
        .run(
            Run::new(named("loose", json!({"flow": ["input >> PIPE >> c"], "config": {"c": {"fail": true}}})))
                .id("loose"),
        )
        .await
        .unwrap();
    for number in 0..41 {
        engine.run(stored("w", &number.to_string()).input(number > 0)).await.unwrap();
    }
    world.calls.clear();
    let chosen = done(&engine, Batch::retry(all()).dry_run(true)).await;
    assert_fits(&json!({"count": 41, "done": 0}), &chosen, "");
    assert!(world.calls.all().is_empty());
    assert_fits(&json!({"statuses": {"failed": 40}}), &done(&engine, Batch::retry(all().workflow("w"))).await, "");

    engine.push(&with_b(json!({}))).await.unwrap();
    world.calls.clear();
    let expected = json!({"done": 41, "statuses": {"succeeded": 40}, "errors": [{"execution_id": "loose", "error_code": "not_found"}]});
    assert_fits(&expected, &done(&engine, Batch::retry(all()).latest(true)).await, "");
    assert_eq!(world.calls.paths(), ["b"; 40]);
    assert_eq!(engine.details("7").await.unwrap().version, Some(2));
}

#[tokio::test]
async fn a_batch_leaves_children_to_their_parents_and_cancelled_ones_alone_unless_it_names_them() {
    let world = World::new();
    let engine = world.engine();
    engine.push(&asking("anyone")).await.unwrap();
    let parent = named("parent", json!({"flow": ["input >> CALLS_SUBFLOW >> w"]}));
    for id in ["x", "y"] {
        engine.run(Run::new(&parent).id(id).label("team", id)).await.unwrap();
    }
    let cancelled = json!({"execution_ids": ["x", "y"], "statuses": {"cancelled": 2}});
    assert_fits(&cancelled, &done(&engine, Batch::cancel(all())).await, "");
    assert_eq!(done(&engine, Batch::retry(all())).await["count"], 0);
    assert_eq!(done(&engine, Batch::retry(all().ids(["y"]))).await["statuses"], json!({"paused": 1}));

    let prune = |filter, age| Batch::prune(filter, Duration::from_secs(age));
    assert_eq!(engine.for_agent().start_batch(prune(all(), 0)).await.unwrap_err().kind(), ErrorKind::Forbidden);
    for spared in [prune(all(), 3600), prune(all().workflow("w"), 0), prune(all().label("team", "y"), 0)] {
        assert_eq!(done(&engine, spared).await["count"], 0);
    }
    assert_eq!(done(&engine, prune(all().label("team", "x"), 0)).await["statuses"], json!({"removed": 2}));
    assert_eq!(engine.status("x").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(engine.status("y").await.unwrap().status, Status::Paused);
}

#[tokio::test]
async fn a_batch_retries_no_child_whose_failure_was_handled() {
    let world = World::new();
    let engine = world.engine();
    engine.push(&one_probe(json!({"fail": true}))).await.unwrap();
    for (id, edge) in [("handled", "call >> ON_FAIL >> next"), ("failed", "call >> ON_SUCCESS >> next")] {
        let config = json!({"call": {"component": "trigger_workflow", "workflow_name": "w"}, "next": {}});
        engine.run(Run::new(named("parent", json!({"flow": [edge], "config": config}))).id(id)).await.unwrap();
    }
    let chosen = async |filter| done(&engine, Batch::retry(filter).dry_run(true)).await["execution_ids"].take();
    assert_eq!(chosen(all()).await, json!(["failed"]));
    let newest_child = engine.executions(all().workflow("w"), Page::new()).await.unwrap().rows.remove(0);
    assert_eq!(chosen(all().workflow("w")).await, json!([newest_child.execution_id]));

    let refusal = engine.retry(Retry::new("failed").workflow(one_probe(json!({})))).await.unwrap_err();
    assert!(refusal.to_string().contains("`w` is its child"), "{refusal}");
}

#[tokio::test]
async fn a_prune_leaves_what_is_below_an_unfinished_child() {
    let world = World::new();
    let engine = world.engine();
    let asks = json!({"flow": ["input >> CALLS_SUBFLOW >> w", "w >> PIPE >> ask"], "config": {"ask": question()}});
    for text in [one_probe(json!({})), named("asks", asks)] {
        engine.push(&text).await.unwrap();
    }
    let call = json!({"component": "trigger_workflow", "workflow_name": "asks", "wait": false});
    engine
        .run(Run::new(named("top", json!({"flow": ["input >> PIPE >> call"], "config": {"call": call}}))))
        .await
        .unwrap();
    engine.idle().await;
    let pruned = done(&engine, Batch::prune(all().workflow("top"), Duration::ZERO)).await;
    assert_fits(&json!({"count": 1, "error_count": 0}), &pruned, "");
}

#[tokio::test]
async fn a_rollback_is_a_push_by_its_caller() {
    let world = World::new();
    let engine = world.engine();
    let texts = [1, 2].map(|number| one_probe(json!({"number": number})));
    for text in &texts {
        engine.for_user("ada").push(text).await.unwrap();
    }
    assert_eq!(engine.rollback("w", 3).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(engine.for_agent().rollback("w", 1).await.unwrap().version, 3);
    let latest = engine.workflow("w").await.unwrap();
    assert_eq!((&latest.yaml, latest.author), (&texts[0], Author::Agent));
    let history = json!(engine.workflow_history("w", Page::new()).await.unwrap().rows);
    assert_fits(&json!([{"version": 3}, {"version": 2, "pushed_by": "ada"}, {"version": 1}]), &history, "");
    assert_eq!(json!(engine.diff_versions("w", 2, 3).await.unwrap().changes)[0]["path"], "config.a.number");
}

#[tokio::test]
async fn neither_a_rollback_nor_the_latest_version_gets_an_agent_past_an_approval() {
    let world = World::new();
    let (person, agent) = (world.engine(), world.engine().for_agent());
    person.push(&one_probe(json!({}))).await.unwrap();
    person.push(&asking("human")).await.unwrap();
    agent.run(stored("w", "x")).await.unwrap();
    agent.cancel("x").await.unwrap();
    agent.rollback("w", 1).await.unwrap();
    assert_eq!(agent.retry(Retry::new("x").latest(true)).await.unwrap_err().kind(), ErrorKind::Forbidden);
    let report = done(&agent, Batch::retry(all().ids(["x"])).latest(true)).await;
    assert_eq!(report["errors"][0]["error_code"], "forbidden");
    assert!(world.calls.all().is_empty());
}
