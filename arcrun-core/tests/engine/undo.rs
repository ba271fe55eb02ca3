//! Undos: which steps are taken back, in which order, and what a retry makes of that.

use arcrun_core::{DiagramFormat, Execution, Page, Prospect, Retry, Status};
use serde_json::{Value, json};

use crate::support::*;

const SAGA: [&str; 4] =
    ["a >> ON_SUCCESS >> b", "a >> ON_UNDO >> un_a", "b >> ON_UNDO >> un_b", "b >> ON_SUCCESS >> c"];

/// `a`, `b` and `c` in a row, with these nodes changed.
fn saga(changes: Value) -> String {
    let mut config = json!({"a": {"id": "A"}, "un_a": {"of": "{{a.id}}"}, "b": {}, "un_b": {}, "c": {"fail_times": 1}});
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    workflow(&SAGA, config)
}

fn failed_paths(execution: &Execution) -> Vec<&str> {
    execution.failures.iter().map(|failure| failure.path.as_str()).collect()
}

#[tokio::test]
async fn a_failure_undoes_in_reverse_and_a_retry_does_those_steps_again_under_new_keys_and_past_the_cache() {
    let world = World::new();
    let engine = world.engine();
    let failed = engine.run(run(&saga(json!({"b": {"policy": {"cache": "1h"}}})))).await.unwrap();
    assert_eq!((failed.status, &failed.undone[..]), (Status::Failed, &["b".to_owned(), "a".into()][..]));
    assert_fits(&json!({"input": {"of": "A"}, "undoes": "a"}), &json!(engine.step("x", "un_a").await.unwrap()), "");
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Succeeded);
    assert_eq!(world.calls.paths(), ["a", "b", "c", "un_b", "un_a", "a", "b", "c"]);
    assert_eq!(world.calls.key_pattern(), Vec::from_iter(0..8));
    assert_eq!(statuses(&engine, "x").await, json!({"a": "succeeded", "b": "succeeded", "c": "succeeded"}));
}

#[tokio::test]
async fn an_unknown_outcome_is_undone_unless_the_undo_needs_the_output() {
    let world = World::new();
    let engine = world.engine();
    assert_eq!(engine.run(run(&saga(json!({"b": {"unknown_times": 1}, "c": {}})))).await.unwrap().undone, ["b", "a"]);
    engine.retry(Retry::new("x")).await.unwrap().check().unwrap();
    assert_eq!(world.calls.key_pattern(), Vec::from_iter(0..7));

    let world = World::new();
    let failed =
        world.engine().run(run(&saga(json!({"b": {"unknown_times": 1}, "un_b": {"of": "{{b.id}}"}})))).await.unwrap();
    assert_eq!(
        (codes(&failed), world.calls.paths()),
        (vec!["not_undone"], vec!["a".into(), "b".into(), "un_a".into()])
    );
}

#[tokio::test]
async fn a_retry_repeats_a_failed_undo_first_and_takes_a_fixed_one() {
    let world = World::new();
    let engine = world.engine();
    let failed = engine.run(run(&saga(json!({"un_b": {"unknown_times": 9}})))).await.unwrap();
    assert_eq!((failed_paths(&failed), &failed.undone[..]), (vec!["un_b", "c"], &["a".to_owned()][..]));
    let again = engine.retry(Retry::new("x")).await.unwrap();
    assert_eq!((again.status, failed_paths(&again)), (Status::Failed, vec!["un_b"]));

    let fixed = Retry::new("x").workflow(saga(json!({"un_b": {"after": "{{a.id}}"}})));
    let preview = engine.preview_retry(fixed.clone()).await.unwrap();
    assert_eq!((&*preview.steps[0].path, preview.steps[0].status), ("un_b", Prospect::WouldRun));
    world.engine().retry(fixed).await.unwrap();
    assert_eq!(world.calls.paths()[3..9], ["un_b", "un_a", "un_b", "un_b", "a", "b"]);
    assert_eq!(
        (&world.calls.key_pattern()[3..7], &world.calls.all()[6].parameters),
        (&[3, 4, 3, 6][..], &json!({"after": "A"}))
    );
}

#[tokio::test]
async fn a_retry_with_no_edge_gives_the_undo_up() {
    let world = World::new();
    let engine = world.engine();
    engine.run(run(&saga(json!({"un_b": {"fail": true}})))).await.unwrap();
    let without = workflow(&[SAGA[0], SAGA[3]], json!({"a": {"id": "A"}, "b": {}, "c": {"fail_times": 1}}));
    engine.retry(Retry::new("x").workflow(without)).await.unwrap().check().unwrap();
    assert_eq!(world.calls.paths()[5..], ["a", "c"]);
}

#[tokio::test]
async fn a_failed_item_is_undone_at_once_with_its_inner_items_and_the_others_only_with_the_execution() {
    let flow = [
        "input >> FOREACH item >> a",
        "a >> FOREACH n IN input.items >> b",
        "b >> ON_UNDO >> un_b",
        "a >> ON_SUCCESS >> c",
        "input >> PIPE >> ask",
    ];
    let config = json!({"a": {}, "b": {}, "un_b": {"of": "{{item}}/{{n}}"}, "c": {"fail": "{{item}}"}, "ask": {"component": "user_fill_up"}});
    let world = World::new();
    let paused =
        world.engine().run(run(&workflow(&flow, config)).input(json!({"items": [true, false]}))).await.unwrap();
    assert_eq!(paused.undone, ["b[0][1]", "b[0][0]"]);
    assert_eq!(world.calls.paths()[3..7], ["c[0]", "un_b[0][1]", "un_b[0][0]", "a[1]"]);
    let cancelled = world.engine().cancel("x").await.unwrap();
    assert_eq!(
        (cancelled.status, &cancelled.undone[2..]),
        (Status::Cancelled, &["b[1][1]".to_owned(), "b[1][0]".into()][..])
    );
    assert_eq!(world.calls.all().last().unwrap().parameters, json!({"of": "false/true"}));
}

#[tokio::test]
async fn a_handled_failure_undoes_nothing() {
    let world = World::new();
    let flow = ["a >> ON_UNDO >> un_a", "a >> ON_SUCCESS >> b", "b >> ON_FAIL >> c"];
    world
        .engine()
        .run(run(&workflow(&flow, json!({"a": {}, "un_a": {}, "b": {"fail": true}, "c": {}}))))
        .await
        .unwrap()
        .check()
        .unwrap();
    assert_eq!(world.calls.paths(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_cancel_undoes_the_call_in_flight_and_one_with_no_undo_stops_an_undo_that_is_stuck() {
    let world = World::new();
    let engine = world.engine();
    let handle = engine.start(run(&saga(json!({"b": {"hang": true}, "un_a": {"hang": true}})))).await.unwrap();
    world.calls.reach(2).await;
    let stop = async {
        world.calls.reach(4).await;
        assert_eq!(engine.status("x").await.unwrap().status, Status::Running);
        engine.cancel_without_undo("x").await.unwrap()
    };
    let (cancelled, stopped) = tokio::join!(engine.cancel("x"), stop);
    assert!(cancelled.unwrap() == stopped && handle.await.unwrap() == stopped);
    assert_eq!((stopped.status, stopped.undone.clone()), (Status::Cancelled, vec!["b".into()]));
    assert!(stopped.warnings[0].message.contains("`a`"));
    assert_eq!(
        statuses(&engine, "x").await,
        json!({"a": "succeeded", "b": "failed", "un_b": "succeeded", "un_a": "failed"})
    );
}

#[tokio::test]
async fn a_child_undoes_its_own_steps_before_its_parent_and_one_that_succeeded_is_undone_by_the_edge_and_started_anew()
{
    let world = World::new();
    let engine = world.engine();
    let flow = ["hold >> ON_UNDO >> free", "hold >> ON_SUCCESS >> ask"];
    let config = json!({"hold": {}, "free": {"policy": {"retry": {"attempts": 2, "delay": "50ms"}}, "fail_times": 1}, "ask": {"component": "user_fill_up"}});
    engine.push(&named("child", json!({"flow": flow, "config": config}))).await.unwrap();
    let paused = engine
        .run(run(&saga(json!({"b": {"component": "trigger_workflow", "workflow_name": "child"}}))))
        .await
        .unwrap();
    assert_eq!(pause_paths(&paused), ["b/ask"]);
    assert_eq!(engine.cancel("x").await.unwrap().undone, ["a"]);
    assert_eq!(world.calls.paths(), ["a", "hold", "free", "free", "un_a"]);

    world.calls.clear();
    let paused = engine.retry(Retry::new("x")).await.unwrap();
    let child = engine.step("x", "b").await.unwrap().child_id;
    assert_eq!(engine.resume(answer(&paused, "b/ask").data(1)).await.unwrap().undone, ["b", "a"]);
    engine.retry(Retry::new("x")).await.unwrap();
    assert_ne!(engine.step("x", "b").await.unwrap().child_id, child);
    assert_eq!(world.calls.paths(), ["a", "hold", "c", "un_b", "un_a", "a", "hold"]);
    assert_eq!(engine.trace("x", Page::new()).await.unwrap().rows.len(), 2);
}

#[tokio::test]
async fn an_undo_has_one_edge_and_is_drawn_apart() {
    let world = World::new();
    let engine = world.engine();
    for flow in [
        ["a >> ON_UNDO >> b", "b >> PIPE >> c"],
        ["a >> ON_UNDO >> b", "a >> ON_UNDO >> c"],
        ["a >> ON_UNDO >> c", "b >> ON_UNDO >> c"],
    ] {
        let refused = engine.compile(workflow(&flow, json!({"a": {}, "b": {}, "c": {}}))).await.unwrap_err();
        assert_eq!(refused.diagnostics()[0].code, "invalid_undo");
    }
    let refused = engine.compile(saga(json!({"un_a": {"of": "{{b.id}}"}}))).await.unwrap_err();
    assert_eq!(refused.diagnostics()[0].code, "not_upstream");
    assert!(
        engine
            .compile(saga(json!({})))
            .await
            .unwrap()
            .diagram(DiagramFormat::Mermaid, &[])
            .contains(r#"-.->|"ON_UNDO"|"#)
    );
}

#[tokio::test]
async fn a_retry_that_is_cancelled_undoes_the_earlier_successes_that_it_has_not_come_to() {
    let flow =
        ["input >> ON_UNDO >> back", "input >> FOREACH item >> a", "a >> ON_UNDO >> un_a", "a >> ON_SUCCESS >> ask"];
    let config =
        json!({"back": {}, "a": {"of": "{{item}}"}, "un_a": {"of": "{{a.of}}"}, "ask": {"component": "user_fill_up"}});
    let world = World::new();
    let engine = world.engine();
    let paused = engine.run(run(&workflow(&flow, config)).input(items(2))).await.unwrap();
    let paused = engine.resume(answer(&paused, "ask[0]").fail("no")).await.unwrap();
    assert_eq!(engine.resume(answer(&paused, "ask[1]").data(1)).await.unwrap().undone, ["a[0]"]);
    engine.retry(Retry::new("x")).await.unwrap();
    assert_eq!(world.engine().cancel("x").await.unwrap().undone, ["a[0]", "input", "a[1]"]);
    assert_eq!(world.calls.all().last().unwrap().parameters, json!({"of": 1}));
}

#[tokio::test]
async fn a_child_that_times_out_or_that_a_template_chose_is_undone_first_and_its_failed_undo_shows() {
    let flow = ["hold >> ON_UNDO >> free", "hold >> ON_SUCCESS >> ask"];
    let child = named(
        "child",
        json!({"flow": flow, "config": {"hold": {}, "free": {"fail": true}, "ask": {"component": "user_fill_up"}}}),
    );
    for timeout in ["1h", "1s"] {
        let world = World::new();
        let engine = world.engine();
        engine.push(&child).await.unwrap();
        let call = one_probe(
            json!({"component": "trigger_workflow", "workflow_name": "{{input.name}}", "policy": {"timeout": timeout}}),
        );
        engine.run(run(&call).input(json!({"name": "child"}))).await.unwrap();
        let ended = if timeout == "1h" {
            engine.cancel("x").await.unwrap()
        } else {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            engine.run(run(&call)).await.unwrap()
        };
        assert!(
            ended.status.is_finished() && ended.error.iter().all(|error| error.contains("timed out after 1s")),
            "{ended:?}"
        );
        assert_eq!((codes(&ended), world.calls.paths()), (vec!["not_undone"], vec!["hold".into(), "free".into()]));
    }
}

#[tokio::test]
async fn an_undo_whose_child_has_failed_items_has_failed() {
    let world = World::new();
    let engine = world.engine();
    engine
        .push(&named(
            "child",
            json!({"flow": ["input >> FOREACH item >> part"], "config": {"part": {"fail_times": "{{item}}"}}}),
        ))
        .await
        .unwrap();
    let undo = json!({"component": "trigger_workflow", "workflow_name": "child", "input": items(2)});
    assert_eq!(failed_paths(&engine.run(run(&saga(json!({"un_b": undo})))).await.unwrap()), ["un_b", "c"]);
    engine.retry(Retry::new("x")).await.unwrap().check().unwrap();
    assert_eq!(world.calls.paths()[3..], ["part[0]", "part[1]", "un_a", "part[1]", "a", "b", "c"]);
}

#[tokio::test]
async fn a_step_in_doubt_that_is_failed_by_hand_is_undone() {
    let (world, workflow) = (World::new(), saga(json!({"a": {"policy": {"on_crash": "ask"}}, "un_a": {}})));
    world.crash_after_the_first_call(run(&workflow)).await;
    let paused = world.engine().run(run(&workflow)).await.unwrap();
    assert_eq!(world.engine().resume(answer(&paused, "a").fail("unknown")).await.unwrap().undone, ["a"]);
}

/// Retries an execution whose child `book` had succeeded and was not undone, once the child's one node is changed to `node`.
async fn retry_with_changed_child(world: &World, node: Value) -> Execution {
    let child = |node: Value| named("child", json!({"flow": ["input >> PIPE >> a"], "config": {"a": node}}));
    let config =
        json!({"book": {"component": "trigger_workflow", "workflow_name": "child"}, "unbook": {}, "ask": question()});
    let (text, engine) =
        (workflow(&["book >> ON_UNDO >> unbook", "book >> ON_SUCCESS >> ask"], config), world.engine());
    engine.push(&child(json!({}))).await.unwrap();
    engine.run(run(&text)).await.unwrap();
    engine.cancel_without_undo("x").await.unwrap();
    engine.push(&child(node)).await.unwrap();
    engine.retry(Retry::new("x").workflow(&*text)).await.unwrap()
}

#[tokio::test]
async fn a_child_that_fails_in_a_retry_warns_that_the_undo_of_its_earlier_success_is_dropped() {
    let world = World::new();
    let failed = retry_with_changed_child(&world, json!({"fail": true})).await;
    assert_eq!((failed.status, failed.undone.len()), (Status::Failed, 0));
    let [warning] = &failed.warnings[..] else { panic!("{:?}", failed.warnings) };
    assert!(warning.code == "not_undone" && warning.message.contains("`unbook` will not run"), "{warning:?}");
}

#[tokio::test]
async fn a_cancel_during_the_retry_of_a_child_keeps_the_undo_of_its_earlier_success() {
    let world = World::new();
    assert_eq!(pause_paths(&retry_with_changed_child(&world, question()).await), ["book/a"]);
    assert_eq!(world.engine().cancel("x").await.unwrap().undone, ["book"]);
    assert_eq!(world.calls.paths(), ["a", "unbook"]);
}
