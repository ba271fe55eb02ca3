//! Workers in the library: what they adopt, how many at once, timers, and schedules.

use std::time::Duration;

use arcrun_components::Settings;
use arcrun_core::{Engine, ErrorKind, ExecutionFilter, NextAction, Page, Resume, Retry, Run, Status, Worker, Workflow};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

async fn worker(world: &World, worker: Worker) -> Engine {
    world.engine().start_worker(worker.grace(Duration::ZERO)).await.unwrap()
}

async fn ids(engine: &Engine) -> Vec<String> {
    let rows = engine.executions(ExecutionFilter::new(), Page::new()).await.unwrap().rows;
    rows.into_iter().rev().map(|row| row.execution_id).collect()
}

#[tokio::test]
async fn a_worker_adopts_only_what_was_handed_over_and_what_it_has_the_components_for() {
    let (world, flow) = (World::new(), one_probe(json!({})));
    world.crash_after_the_first_call(run(&flow).id("own")).await;
    let client = world.engine();
    let detached = client.run(run(&flow).detached(true)).await.unwrap();
    assert_eq!((detached.status, client.queue_depth().await.unwrap()), (Status::Running, 1));

    let lacking = arcrun_components::builder(Settings::restricted()).store(world.store()).build().unwrap();
    let lacking = lacking.start_worker(Worker::new()).await.unwrap();
    worker(&world, Worker::new()).await.shutdown().await;
    assert!(
        client.describe(&client.report("own").await.unwrap()).await.unwrap().hints[0]
            .to_string()
            .contains("no process or worker")
    );

    client.in_namespace("other").unwrap().run(run(&flow).id("elsewhere").detached(true)).await.unwrap();
    let able = worker(&world, Worker::new()).await;
    assert_eq!(client.wait("x").await.unwrap().status, Status::Succeeded);
    assert_eq!(client.wait("own").await.unwrap().status, Status::Running);
    let other = client.in_namespace("other").unwrap();
    assert!(
        other
            .describe(&other.wait_for_report("elsewhere").await.unwrap())
            .await
            .unwrap()
            .hints
            .contains(&NextAction::StartWorker)
    );
    assert_eq!((world.calls.paths().len(), lacking.statistics().commits), (2, 0));
    able.shutdown().await;
}

#[tokio::test]
async fn a_worker_drives_no_more_at_once_than_its_concurrency_and_refuses_past_its_queue() {
    let world = World::new();
    let engine = worker(&world, Worker::new().concurrency(2).queue_limit(2)).await;
    for id in ["a", "b", "c", "d"] {
        engine.start(run(&one_probe(json!({"hang": true}))).id(id).idempotency_key(id)).await.unwrap();
        world.calls.reach(if id == "a" { 1 } else { 2 }).await;
    }
    assert_eq!(engine.run(run(&one_probe(json!({})))).await.unwrap_err().kind(), ErrorKind::RateLimited);
    assert_eq!((world.calls.paths().len(), ids(&engine).await.len()), (2, 4));
    assert_eq!(engine.start(Run::new(one_probe(json!({}))).idempotency_key("d")).await.unwrap().id(), "d");
    engine.cancel("a").await.unwrap();
    world.calls.reach(3).await;
    assert_eq!(engine.queue_depth().await.unwrap(), 1);
    engine.shutdown().await;
}

#[tokio::test]
async fn what_sleeps_takes_no_seat_stays_running_and_is_woken_by_any_worker() {
    let world = World::new();
    let first = worker(&world, Worker::new().concurrency(1)).await;
    let nap = |duration| json!({"flow": ["nap >> ON_SUCCESS >> a"], "config": {"nap": {"component": "wait", "duration": duration}, "a": {}}});
    first.push(&named("long", nap("3d"))).await.unwrap();
    first.push(&named("short", nap("1500ms"))).await.unwrap();
    for child in ["long", "short"] {
        first
            .start(Run::new(workflow(&[&format!("input >> CALLS_SUBFLOW >> {child}")], json!({}))).id(child))
            .await
            .unwrap();
    }
    assert_eq!(first.run(run(&one_probe(json!({})))).await.unwrap().status, Status::Succeeded);
    first.shutdown().await;

    let second = worker(&world, Worker::new()).await;
    assert_eq!(second.wait("short").await.unwrap().status, Status::Succeeded);
    let long = second.executions(Default::default(), Default::default()).await.unwrap().rows;
    let long = long.iter().find(|row| row.execution_id == "long").unwrap();
    assert_eq!(
        (long.status, long.owned, &statuses(&second, "long").await["long"]),
        (Status::Running, false, &json!("running"))
    );
    assert_eq!(second.cancel("long").await.unwrap().status, Status::Cancelled);
    second.shutdown().await;
}

#[tokio::test]
async fn a_worker_fires_retry_delays_and_expiries_and_takes_a_callers_answer_and_retry() {
    let world = World::new();
    let (server, client) = (worker(&world, Worker::new()).await, world.engine());
    let flow = workflow(
        &["flaky >> ON_SUCCESS >> late", "late >> ON_FAIL >> ask", "ask >> ON_SUCCESS >> last"],
        json!({
            "flaky": {"fail_times": 1, "policy": {"retry": {"attempts": 2, "delay": "1500ms"}}},
            "late": {"component": "user_fill_up", "expires_in": "50ms"},
            "ask": {"component": "user_fill_up"},
            "last": {"fail_times": 1},
        }),
    );
    client.run(run(&flow).detached(true)).await.unwrap();
    until(async || pause_paths(&client.status("x").await.unwrap()) == ["ask"]).await;
    assert_eq!(client.resume(Resume::new("x").data(1)).await.unwrap().status, Status::Failed);
    assert_eq!(client.retry(Retry::new("x")).await.unwrap().status, Status::Paused);
    assert_eq!((client.statistics().commits, server.statistics().executions_failed), (0, 1));
    server.shutdown().await;
}

#[tokio::test]
async fn a_damaged_execution_is_set_aside_and_spares_the_others() {
    let (world, flow) = (World::new(), one_probe(json!({})));
    let client = world.engine();
    client.run(run(&flow).id("damaged").detached(true)).await.unwrap();
    world.sql().execute("UPDATE records SET payload = x'00'", []).unwrap();
    client.run(run(&flow).detached(true)).await.unwrap();
    let engine = worker(&world, Worker::new().concurrency(1)).await;
    assert_eq!(engine.wait("x").await.unwrap().status, Status::Succeeded);
    assert!(!engine.goes_on("damaged").await.unwrap());
    assert_eq!(client.resume(Resume::new("damaged")).await.unwrap_err().kind(), ErrorKind::Damaged);
    engine.shutdown().await;
}

#[tokio::test]
async fn a_request_whose_caller_gives_up_is_carried_through() {
    let world = World::new();
    let engine = world.engine();
    assert!(futures_util::FutureExt::now_or_never(engine.run(run(&one_probe(json!({}))))).is_none());
    engine.idle().await;
    assert_eq!(engine.status("x").await.unwrap().status, Status::Succeeded);
}

#[tokio::test]
async fn a_child_that_nobody_waits_for_goes_to_the_workers_with_its_parent() {
    let world = World::new();
    let client = world.engine();
    client.push(&named("kid", json!({"flow": ["input >> PIPE >> a"], "config": {"a": {"hang": true}}}))).await.unwrap();
    let call = json!({"call": {"component": "trigger_workflow", "workflow_name": "kid", "wait": false}});
    client.run(run(&workflow(&["input >> PIPE >> call"], call)).detached(true)).await.unwrap();
    client.resume(Resume::new("x")).await.unwrap();
    world.calls.reach(1).await;
    client.shutdown().await;
    let engine = worker(&world, Worker::new()).await;
    world.calls.reach(2).await;
    engine.shutdown().await;
}

/// A yearly schedule that was pushed in 2020, so that it has missed ticks.
async fn push_in_2020(world: &World, mut cron: Value, then: Value) {
    (cron["component"], cron["cron_expr"]) = ("cron".into(), "0 0 1 1 *".into());
    world.engine().push(&workflow(&["tick >> ON_SUCCESS >> a"], json!({"tick": cron, "a": then}))).await.unwrap();
    world
        .sql()
        .execute("UPDATE blocks SET created_at = 1590000000000 WHERE kind = 'arcrun-workflow-version'", [])
        .unwrap();
}

/// Starts a worker, and stops it once it has dealt with the ticks.
async fn schedule_once(world: &World) -> Engine {
    let (engine, marks) = (
        worker(world, Worker::new()).await,
        "SELECT count(*) FROM blocks WHERE kind = 'arcrun-last-tick' AND created_at > 1700000000000",
    );
    until(async || world.sql().query_row(marks, [], |row| row.get::<_, i64>(0)).unwrap() == 1).await;
    for id in ids(&engine).await {
        engine.wait(&id).await.unwrap();
    }
    engine.shutdown().await;
    world.engine()
}

#[tokio::test]
async fn missed_ticks_run_under_ids_of_their_own_and_know_their_time() {
    let world = World::new();
    push_in_2020(&world, json!({"catch_up": "all", "timezone": "Asia/Taipei"}), json!({"at": "{{tick.scheduled_at}}"}))
        .await;
    let engine = schedule_once(&world).await;
    assert_eq!(ids(&engine).await[..2], ["w-20201231T1600Z", "w-20211231T1600Z"]);
    assert_eq!(engine.status("w-20211231T1600Z").await.unwrap().output["data"]["at"], "2021-12-31T16:00:00Z");
    assert_eq!(engine.run(Run::new(Workflow::named("w"))).await.unwrap().status, Status::Succeeded);
}

#[tokio::test]
async fn a_tick_is_skipped_while_the_one_before_is_unfinished_unless_they_may_overlap() {
    for (overlap, executions) in [("skip", 1), ("allow", 2)] {
        let world = World::new();
        push_in_2020(&world, json!({"overlap": overlap}), json!({"component": "user_fill_up"})).await;
        assert_eq!(ids(&schedule_once(&world).await).await.len(), 1);
        let as_an_earlier_tick = "UPDATE executions SET id = 'earlier' WHERE workflow = 'w'; \
            UPDATE blocks SET content = 'earlier', created_at = 1600000000000 WHERE kind = 'arcrun-last-tick'";
        world.sql().execute_batch(as_an_earlier_tick).unwrap();
        assert_eq!(ids(&schedule_once(&world).await).await.len(), executions, "{overlap}");
    }
}

#[tokio::test]
async fn a_schedule_that_could_never_fire_is_refused() {
    let engine = Calls::default().builder().build().unwrap();
    for (key, value) in [
        ("cron_expr", "0 0 30 2 *"),
        ("cron_expr", "* * * * * *"),
        ("cron_expr", "{{input.when}}"),
        ("timezone", "Mars/Olympus"),
    ] {
        let mut cron = json!({"component": "cron", "cron_expr": "*/5 9-17 * * MON-FRI"});
        cron[key] = value.into();
        let error = engine.compile(workflow(&["tick >> PIPE >> done"], json!({"tick": cron}))).await.unwrap_err();
        assert!(error.diagnostics()[0].message.contains(key), "{error}");
    }
}

#[tokio::test]
async fn a_worker_keeps_a_result_until_the_disk_has_room_for_it() {
    let world = World::new();
    let engine = with_fault(world.calls.builder(), world.store(), Fault::FullForAWhile).build().unwrap();
    let worker = engine.start_worker(Worker::new()).await.unwrap();
    assert_eq!(worker.run(run(&one_probe(json!({})))).await.unwrap().status, Status::Succeeded);
    assert_eq!(world.calls.paths(), ["a"]);
}

#[tokio::test]
async fn the_ticks_of_a_paused_time_are_not_caught_up() {
    let world = World::new();
    let (engine, day) = (world.engine(), json!({"day": "{{tick.local_date}}"}));
    push_in_2020(&world, json!({"catch_up": "all", "timezone": "Asia/Taipei"}), day).await;
    let paused = json!(engine.pause_schedule("w").await.unwrap());
    assert_fits(&json!([{"paused": true, "next_tick": null, "timezone": "Asia/Taipei"}]), &paused, "");
    assert_eq!(engine.for_agent().resume_schedule("w").await.unwrap_err().kind(), ErrorKind::Forbidden);
    assert!(engine.resume_schedule("w").await.unwrap()[0].next_tick.as_ref().unwrap().contains("-12-31T16:00"));
    let resumed_in_2024 =
        "UPDATE blocks SET content = json_set(content, '$.at', 1720000000000) WHERE kind LIKE '%pause%'";
    assert_eq!(world.sql().execute(resumed_in_2024, []).unwrap(), 1);
    let engine = schedule_once(&world).await;
    assert_eq!(
        world.calls.all().iter().map(|call| call.parameters["day"].to_string()).min().unwrap(),
        "\"2025-01-01\""
    );
    assert_eq!(engine.schedules().await.unwrap()[0].last_status, Some(Status::Succeeded));
}

#[tokio::test]
async fn a_tick_does_not_run_again_after_a_prune() {
    let world = World::new();
    push_in_2020(&world, json!({"catch_up": "all"}), json!({})).await;
    let engine = schedule_once(&world).await;
    let (ticks, calls) = (ids(&engine).await, world.calls.all().len());
    engine.delete_execution(&ticks[0]).await.unwrap();
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(engine.prune(Duration::ZERO).await.unwrap().executions as usize, ticks.len() - 1);
    // As if the worker had died before it stored how far it had come.
    world.sql().execute("DELETE FROM blocks WHERE kind = 'arcrun-last-tick'", []).unwrap();
    assert_eq!((ids(&schedule_once(&world).await).await.len(), world.calls.all().len()), (0, calls));
}

#[tokio::test]
async fn a_worker_leaves_to_others_what_it_is_not_allowed_to_run() {
    let world = World::new();
    let client = world.engine();
    let recipe = json!({"canonical_id": "ping", "endpoint": "https://api.example/ping"});
    client.publish("api-recipe", recipe, None).await.unwrap();
    // The recipe is bound, and never called.
    let published = workflow(&["input >> ON_FAIL >> ping"], json!({}));
    client.run(run(&one_probe(json!({}))).id("built in").detached(true)).await.unwrap();
    client.run(run(&published).id("published").detached(true)).await.unwrap();

    let limited = world.calls.builder().store(world.store()).allow_components(["set"]).build().unwrap();
    let limited = limited.start_worker(Worker::new()).await.unwrap();
    for (id, lacking) in [("built in", "lacks probe@1"), ("published", "lacks allowed ping")] {
        let hints = async || client.describe(&client.report(id).await.unwrap()).await.unwrap().hints;
        until(async || hints().await.iter().any(|hint| hint.to_string().replace('`', "").contains(lacking))).await;
    }
    let able = worker(&world, Worker::new()).await;
    for id in ["built in", "published"] {
        until(async || client.status(id).await.unwrap().status == Status::Succeeded).await;
    }
    assert_eq!(limited.statistics().commits, 0);
    able.shutdown().await;
}
