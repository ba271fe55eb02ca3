//! Pauses of each kind, and answers that are right, wrong, late, repeated or early.

use std::time::Duration;

use arcrun_core::{Contract, Effect, Engine, ErrorKind, Output, Page, PauseKind, Resume, Status, output_fn};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn three_pauses_are_answered_in_all_six_orders_with_a_restart_between() {
    let paths = ["ask", "each[0]", "child/inner"];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let world = World::new();
        let child = json!({"flow": ["inner >> PIPE >> after"], "config": {"inner": question(), "after": {"got": "{{inner.data}}"}}});
        world.engine().push(&named("child", child)).await.unwrap();
        let text = json!({
            "flow": ["first >> PIPE >> ask", "first >> FOREACH x >> each", "input >> SUBFLOW >> child"],
            "config": {"first": {"xs": [1]}, "ask": question(), "each": question()},
            "output": ["{{ask.data}}", "{{first.results.0.data}}", "{{child.sub_result.data.data.got}}"],
        });
        let mut execution = world.engine().run(run(&named("w", text))).await.unwrap();
        assert_eq!(pause_paths(&execution), paths);
        for (answered, path) in order.map(|index| paths[index]).into_iter().enumerate() {
            assert_eq!((execution.status, execution.pauses.len()), (Status::Paused, 3 - answered));
            execution = world.engine().resume(answer(&execution, path).data(path)).await.unwrap();
        }
        assert_eq!(
            (execution.output, world.calls.paths()),
            (json!(paths), vec!["first".into(), "after".into()]),
            "{order:?}"
        );
    }
}

#[tokio::test]
async fn a_refused_answer_changes_nothing() {
    let world = World::new();
    let ask = json!({"component": "user_fill_up", "schema": {"type": "integer"}});
    let paused = world
        .engine()
        .run(run(&workflow(&["input >> PIPE >> a", "input >> PIPE >> b"], json!({"a": ask, "b": question()}))))
        .await
        .unwrap();
    let stored = || {
        world.sql().query_row("SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM inbox)", [], |row| {
            <(i64, i64)>::try_from(row)
        })
    };
    let before = stored();
    for (resume, kind) in [
        (Resume::new("x"), ErrorKind::Invalid),
        (Resume::new("x").data(1), ErrorKind::Invalid),
        (answer(&paused, "a"), ErrorKind::Invalid),
        (answer(&paused, "a").data("one"), ErrorKind::Invalid),
        (answer(&paused, "a").rerun(), ErrorKind::Invalid),
        (answer(&paused, "b").data(Value::Null), ErrorKind::Invalid),
        (Resume::new("x").pause("nope").data(1), ErrorKind::NotFound),
        (Resume::new("x").task("nope").data(1), ErrorKind::NotFound),
        (Resume::new("y").data(1), ErrorKind::NotFound),
    ] {
        assert_eq!(world.engine().resume(resume.clone()).await.unwrap_err().kind(), kind, "{resume:?}");
    }
    assert_eq!((world.engine().status("x").await.unwrap(), stored()), (paused, before));
}

#[tokio::test]
async fn the_same_answer_twice_is_a_no_op_and_another_is_a_conflict() {
    let world = World::new();
    let text =
        workflow(&["one >> PIPE >> a", "a >> PIPE >> two"], json!({"one": question(), "a": {}, "two": question()}));
    let first = world.engine().run(run(&text)).await.unwrap();
    let second = world.engine().resume(answer(&first, "one").data(json!({"a": 1, "b": 2}))).await.unwrap();
    let repeated = world.engine().resume(answer(&first, "one").data(json!({"b": 2, "a": 1}))).await.unwrap();
    assert_eq!((&repeated.pauses, &*repeated.warnings[0].code), (&second.pauses, "already_answered"));
    assert_eq!(world.engine().resume(answer(&first, "one").data(3)).await.unwrap_err().kind(), ErrorKind::Conflict);

    for _ in 0..2 {
        assert_eq!(world.engine().resume(Resume::new("x").data(4)).await.unwrap().output["data"], 4);
    }
    assert_eq!(world.engine().resume(Resume::new("x").data(5)).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(world.calls.paths(), ["a"]);
}

#[tokio::test]
async fn an_answer_reaches_an_owner_that_is_busy_with_another_branch() {
    let world = World::new();
    let text = workflow(
        &["ask >> PIPE >> after", "input >> PIPE >> busy"],
        json!({"ask": question(), "after": {}, "busy": {"hang": true}}),
    );
    let (owner, other) = (world.engine(), world.engine());
    owner.start(run(&text)).await.unwrap();
    until(async || !other.status("x").await.unwrap().pauses.is_empty()).await;
    let answered = other.resume(Resume::new("x").data(1)).await.unwrap();
    assert_eq!((answered.status, answered.pauses), (Status::Running, vec![]));
    world.calls.reach(2).await;
}

fn expiring(expires_in: &str, busy: bool) -> String {
    let config = json!({"ask": {"component": "user_fill_up", "expires_in": expires_in}, "answered": {}, "expired": {}, "busy": {"hang": busy}});
    workflow(&["input >> PIPE >> busy", "ask >> ON_SUCCESS >> answered", "ask >> ON_FAIL >> expired"], config)
}

#[tokio::test]
async fn an_expired_question_takes_on_fail_however_it_is_found() {
    for finder in ["run", "resume", "answer"] {
        let (world, text) = (World::new(), expiring("300ms", false));
        world.engine().run(run(&text)).await.unwrap();
        tokio::time::sleep(Duration::from_millis(310)).await;
        match finder {
            "run" => drop(world.engine().run(run(&text)).await.unwrap()),
            "resume" => drop(world.engine().resume(Resume::new("x")).await.unwrap()),
            _ => assert_eq!(
                world.engine().resume(Resume::new("x").data(1)).await.unwrap_err().kind(),
                ErrorKind::Conflict
            ),
        }
        assert_fits(
            &json!({"ask": "failed", "expired": "succeeded", "answered": "skipped"}),
            &statuses(&world.engine(), "x").await,
            finder,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_that_races_its_deadline_is_told_the_truth() {
    let race = async |lead_ms: u64, has_live_owner: bool| {
        let world = World::new();
        let (owner, answerer) = (world.engine(), world.engine());
        owner.start(run(&expiring("400ms", has_live_owner))).await.unwrap();
        until(async || statuses(&answerer, "x").await["ask"].as_str().is_some_and(|status| status != "running")).await;
        let expiry = answerer.status("x").await.unwrap().pauses.first().and_then(|pause| pause.expires_at.clone());
        let left = expiry.map(|expiry| {
            jiff::Timestamp::now().duration_until(expiry.parse().unwrap()).try_into().unwrap_or_default()
        });
        tokio::time::sleep(left.unwrap_or(Duration::ZERO).saturating_sub(Duration::from_millis(lead_ms))).await;

        let told = answerer.resume(Resume::new("x").data(1)).await.map_err(|error| error.kind());
        until(async || world.calls.paths().iter().any(|path| path != "busy")).await;
        let routes: Vec<_> = world.calls.paths().into_iter().filter(|path| path != "busy").collect();
        match told {
            Ok(_) => assert_eq!(routes, ["answered"]),
            Err(kind) => assert_eq!((kind, routes), (ErrorKind::Conflict, vec!["expired".into()])),
        }
    };
    for lead_ms in [0, 2, 4, 8, 50] {
        tokio::join!(race(lead_ms, true), race(lead_ms, false));
    }
}

#[tokio::test]
async fn a_callback_that_comes_before_its_call_returns_is_kept() {
    let world = World::new();
    let caller = world.engine();
    let job = output_fn(Contract::new("job", "1", Effect::Write), move |_: Value, _| {
        let caller = caller.clone();
        async move {
            let call_back = |data| caller.resume(Resume::new("x").task("t-1").data(data));
            assert_eq!(call_back("early").await?.status, Status::Running);
            call_back("early").await?;
            assert_eq!(call_back("other").await.unwrap_err().kind(), ErrorKind::Conflict);
            Ok(Output::pending("t-1"))
        }
    });
    let engine = Engine::builder().store(world.store()).component(job).build().unwrap();
    let execution = engine.run(run(&workflow(&["input >> PIPE >> job"], json!({})))).await.unwrap();
    assert_eq!(execution.output, json!({"success": true, "data": "early"}), "{execution:?}");
}

#[tokio::test]
async fn callbacks_find_their_items_by_task() {
    let world = World::new();
    let job = json!({"reply": {"pending": true, "task_id": "{{x}}"}, "policy": {"concurrency": 2}});
    let paused = world
        .engine()
        .run(run(&workflow(&["input >> FOREACH x >> job"], json!({"job": job}))).input(json!({"xs": ["a", "b"]})))
        .await
        .unwrap();
    assert_fits(&json!([{"kind": "callback", "task_id": "a"}, {"task_id": "b"}]), &json!(paused.pauses), "");
    world.engine().resume(Resume::new("x").task("b").fail("no paper")).await.unwrap();
    let execution = world.engine().resume(Resume::new("x").task("a").data(1)).await.unwrap();
    assert_eq!(
        execution.output["results"],
        json!([{"success": true, "data": 1}, {"success": false, "error": "no paper"}])
    );
}

#[tokio::test]
async fn a_step_in_doubt_is_run_again_given_its_result_or_failed() {
    let text = workflow(&["input >> PIPE >> charge"], json!({"charge": {"policy": {"on_crash": "ask"}}}));
    for (resume, status, calls) in [
        (Resume::new("x").rerun(), Status::Succeeded, 2),
        (Resume::new("x").data("paid"), Status::Succeeded, 1),
        (Resume::new("x").fail("declined"), Status::Failed, 1),
    ] {
        let world = World::new();
        world.crash_after_the_first_call(run(&text)).await;
        assert_eq!(world.engine().resume(Resume::new("x")).await.unwrap().pauses[0].kind, PauseKind::InDoubt);
        assert_eq!((world.engine().resume(resume).await.unwrap().status, world.calls.all().len()), (status, calls));
    }
}

#[tokio::test]
async fn breakpoints_and_a_question_live_side_by_side() {
    let world = World::new();
    let text = workflow(
        &["a >> PIPE >> b", "b >> PIPE >> last", "ask >> PIPE >> last"],
        json!({"a": {}, "b": {}, "ask": question(), "last": {}}),
    );
    let first = world.engine().run(run(&text).step(true)).await.unwrap();
    assert_fits(
        &json!([{"path": "a", "kind": "breakpoint"}, {"path": "ask", "kind": "input"}]),
        &json!(first.pauses),
        "",
    );
    assert_eq!(world.engine().resume(answer(&first, "a").data(1)).await.unwrap_err().kind(), ErrorKind::Invalid);

    let second = world.engine().resume(Resume::new("x")).await.unwrap();
    assert_eq!((pause_paths(&second), &second.pauses[1]), (vec!["b", "ask"], &first.pauses[1]));
    assert_eq!(pause_paths(&world.engine().resume(answer(&second, "b")).await.unwrap()), ["ask"]);
    assert_eq!(world.engine().resume(Resume::new("x")).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(world.engine().resume(Resume::new("x").data(1)).await.unwrap().status, Status::Succeeded);
    assert_eq!(world.calls.paths(), ["a", "b", "last"]);
    assert_eq!(world.engine().logs("x", Page::new()).await.unwrap().rows.len(), 8);
}

#[tokio::test]
async fn failing_a_breakpoint_fails_its_step() {
    let world = World::new();
    world.engine().run(run(&workflow(&["input >> ON_SUCCESS >> a"], json!({"a": {}}))).step(true)).await.unwrap();
    let execution = world.engine().resume(Resume::new("x").fail("stop here")).await.unwrap();
    assert_fits(
        &json!({"status": "failed", "failures": [{"path": "input", "error": "stop here"}]}),
        &json!(execution),
        "",
    );
    assert_fits(&json!({"done": 0, "failed": 1}), &json!(world.engine().progress("x").await.unwrap()), "");
}

#[tokio::test]
async fn a_paused_item_keeps_its_place() {
    let world = World::new();
    let ask = json!({"component": "user_fill_up", "policy": {"concurrency": 2}});
    let paused = world
        .engine()
        .run(run(&workflow(&["input >> FOREACH x >> ask"], json!({"ask": ask}))).input(json!({"xs": [1, 2, 3, 4]})))
        .await
        .unwrap();
    assert_eq!(
        pause_paths(&world.engine().resume(answer(&paused, "ask[1]").data(1)).await.unwrap()),
        ["ask[0]", "ask[2]"]
    );
    let expected = json!({"status": "paused", "running": 0, "percent": 62, "items": {"total": 4, "done": 1}});
    assert_fits(&expected, &json!(world.engine().progress("x").await.unwrap()), "");
}
