//! Work waits for the memory budget, or is refused by its name.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use arcrun_core::{Contract, Effect, Engine, ErrorKind, Page, Status, component_fn};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

const MIB: usize = 1 << 20;

/// An engine with a budget of 16 MiB and the component `hold`, and the most calls of that which ever ran at once.
fn small_engine(world: &World) -> (Engine, Arc<AtomicUsize>) {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let hold = component_fn(Contract::new("hold", "1", Effect::Write), move |_: Value, _| {
        let (running, peak) = (running.clone(), peak.clone());
        async move {
            peak.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(20)).await;
            Ok(running.fetch_sub(1, SeqCst))
        }
    });
    (world.calls.builder().component(hold).store(world.store()).memory_budget(16 * MIB).build().unwrap(), most)
}

#[tokio::test]
async fn the_items_of_a_wide_loop_wait_for_room_and_all_run() {
    let world = World::new();
    let (engine, most) = small_engine(&world);
    let flow = each_item(json!({"component": "hold", "text": "{{input.text}}", "policy": {"concurrency": 40}}));
    let mut input = items(40);
    for (bytes, at_once) in [(MIB, 1..=16), (10, 17..=40)] {
        input["text"] = "x".repeat(bytes).into();
        let execution = engine.run(run(&flow).input(&input).id(bytes.to_string())).await.unwrap();
        assert_eq!((execution.status, execution.failure_count), (Status::Succeeded, 0));
        assert_eq!(engine.trace(&execution.execution_id, Page::new()).await.unwrap().rows.len(), 41);
        assert!(at_once.contains(&most.load(SeqCst)), "{most:?} calls of {bytes} bytes ran at once");
    }
}

#[tokio::test]
async fn executions_and_their_children_that_together_pass_the_budget_all_end() {
    let world = World::new();
    let (engine, _) = small_engine(&world);
    let passing = |component| json!({"component": component, "text": "{{input.text}}"});
    engine
        .push(&named("child", json!({"flow": ["input >> PIPE >> a"], "config": {"a": passing("hold")}})))
        .await
        .unwrap();
    let call = json!({"component": "trigger_workflow", "workflow_name": "child", "input": {"text": "{{input.text}}"}});
    let parent = run(&each_item(call)).input(json!({"items": [1, 2, 3], "text": "x".repeat(MIB / 2)}));
    for execution in join_all((0..8).map(|id| engine.run(parent.clone().id(id.to_string())))).await {
        let execution = execution.unwrap();
        assert_eq!((execution.status, execution.failures), (Status::Succeeded, Vec::new()));
    }
}

#[tokio::test]
async fn a_step_that_could_never_fit_fails_by_the_name_of_the_setting_and_a_retry_with_more_runs_it() {
    let world = World::new();
    let request = run(&one_probe(json!({"items": "{{input.items}}"}))).input(json!({"items": vec![0; 400_000]}));
    let refused = small_engine(&world).0.run(request).await.unwrap();
    assert!(refused.output_as::<Value>().unwrap_err().to_string().contains("`memory_budget` of 16 MiB"));
    assert!(world.calls.all().is_empty());

    let retried = world.engine().retry(arcrun_core::Retry::new("x")).await.unwrap();
    assert_eq!(retried.output["data"]["items"].as_array().unwrap().len(), 400_000);
}

#[tokio::test]
async fn a_list_that_would_not_fit_as_a_tree_passes_through_the_built_in_steps() {
    let set = |list| json!({"component": "set", "values": {"list": list}});
    let flow = json!({"flow": ["input >> PIPE >> a", "a >> PIPE >> b"], "output": "{{b.list.length}} {{b.list[399999]}}",
        "config": {"a": set("{{input.items}}"), "b": set("{{a.list}}")}});
    let world = World::new();
    let request = run(&named("w", flow)).input(json!({"items": vec![7; 400_000]}));
    assert_eq!(small_engine(&world).0.run(request).await.unwrap().output, "400000 7");
}

#[tokio::test]
async fn questions_results_and_children_that_would_pass_the_budget_are_refused() {
    let world = World::new();
    let (engine, _) = small_engine(&world);
    let again = json!({"component": "trigger_workflow", "workflow_name": "{{input.name}}", "input": "{{input}}"});
    engine.push(&one_probe(again.clone())).await.unwrap();
    let (from, to) = ("x".repeat(2_000), "y".repeat(2_000));
    let replace =
        json!({"component": "string_ops", "operation": "replace", "input": from, "args": {"from": "x", "to": to}});
    let ask = json!({"component": "user_fill_up", "prompt": "{{input.text}}", "policy": {"concurrency": 40}});
    let input = json!({"name": "w", "items": vec![0; 40], "text": "x".repeat(MIB / 2)});
    for (id, flow) in [("ask", each_item(ask)), ("replace", one_probe(replace)), ("child", one_probe(again))] {
        engine.run(run(&flow).id(id).input(&input)).await.unwrap();
        let steps = engine.trace(id, Page::new()).await.unwrap().rows;
        assert!(steps.iter().flat_map(|step| &step.error).any(|error| error.contains("`memory_budget`")), "{id}");
    }
}

#[tokio::test]
async fn a_loop_that_fills_the_budget_with_slow_calls_leaves_room_for_smaller_work() {
    let world = World::new();
    let engine = world.calls.builder().store(world.store()).memory_budget(128 * MIB).build().unwrap();
    let hog = each_item(json!({"hang": true, "text": "{{input.text}}", "policy": {"concurrency": 40}}));
    engine.start(run(&hog).id("hog").input(json!({"items": vec![0; 40], "text": "x".repeat(MIB / 2)}))).await.unwrap();
    world.calls.reach(3).await;
    let smaller = run(&one_probe(json!({"text": "{{input.text}}"}))).input(json!({"text": "x".repeat(MIB / 3)}));
    engine.start(smaller).await.unwrap();
    until(async || engine.status("x").await.unwrap().status == Status::Succeeded).await;
    assert!(world.calls.all().len() < 40);
}

#[test]
fn a_budget_too_small_for_any_work_is_refused() {
    assert_eq!(Engine::builder().memory_budget(1024).build().err().unwrap().kind(), ErrorKind::Invalid);
}
