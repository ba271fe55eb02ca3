//! What takes room in a store, and how a prune gives it back.

use std::time::Duration;

use arcrun_core::Run;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_prune_shrinks_the_file_and_also_one_that_was_made_without_auto_vacuum() {
    for is_of_the_first_release in [false, true] {
        let world = World::new();
        let engine = world.engine();
        if is_of_the_first_release {
            world.sql().execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        for _ in 0..8 {
            engine.run(Run::new(one_probe(json!({}))).input(json!({"text": "x".repeat(1 << 20)}))).await.unwrap();
        }
        engine.run(run(&one_probe(json!({"component": "user_fill_up"})))).await.unwrap();
        let bytes = || ["runs.db", "runs.db-wal"].map(|name| world.folder.path().join(name).metadata().unwrap().len());
        assert!(bytes().iter().sum::<u64>() > 8 << 20);
        assert_eq!(engine.prune(Duration::ZERO).await.unwrap().executions, 8);
        assert!(bytes().iter().sum::<u64>() < 1 << 20, "{:?}", bytes());
        assert_eq!(engine.status("x").await.unwrap().pauses.len(), 1);
    }
}

#[tokio::test]
async fn a_child_stores_nothing_of_the_other_children_of_its_parent() {
    let world = World::new();
    let engine = world.engine();
    for (name, text) in [("small", String::new()), ("large", "x".repeat(100_000))] {
        engine
            .push(&named(name, json!({"flow": ["input >> PIPE >> a"], "config": {"a": {"text": text}}})))
            .await
            .unwrap();
    }
    let flow = workflow(
        &["input >> FOREACH item >> a", "input >> ON_FAIL >> b"],
        json!({"a": {"component": "trigger_workflow", "workflow_name": "small"}, "b": {"component": "trigger_workflow", "workflow_name": "large"}}),
    );
    engine.run(run(&flow).input(items(50))).await.unwrap();
    assert_eq!(world.calls.all().len(), 50);
    assert!(world.number("SELECT sum(length(head) + length(payload)) FROM records") < 400_000);
}

#[tokio::test]
async fn a_second_process_does_not_prune_again_within_the_hour() {
    let (world, flow) = (World::new(), one_probe(json!({})));
    let run_with_retention = async |id| {
        world.sql().execute("UPDATE executions SET updated_at = 1", []).unwrap();
        let engine = world.calls.builder().store(world.store()).retention(Duration::from_secs(86_400)).build().unwrap();
        engine.run(run(&flow).id(id)).await.unwrap();
        engine.idle().await;
        world.number("SELECT count(*) FROM executions")
    };
    world.engine().run(run(&flow)).await.unwrap();
    assert_eq!([run_with_retention("a").await, run_with_retention("b").await], [1, 2]);
    world.sql().execute("UPDATE blocks SET created_at = created_at - 3600000", []).unwrap();
    assert_eq!(run_with_retention("c").await, 1);
}

#[tokio::test]
async fn telemetry_keeps_only_its_latest_events() {
    let world = World::new();
    let engine = world.engine();
    for _ in 0..3 {
        (0..5_000).for_each(|_| engine.record_tool_call("arcrun_list_workflows", None, Duration::ZERO));
        engine.store_telemetry().await;
    }
    let kept = world.number("SELECT count(*) FROM blocks WHERE kind = 'agent-telemetry'");
    assert!((10_000..15_000).contains(&kept), "{kept}");
}
