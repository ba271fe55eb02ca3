//! A step's idempotency key: when a retry keeps it, and how a template reads it.

use arcrun_core::{Callback, ErrorKind, Resume, Retry, Status};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_retry_keeps_the_key_only_after_an_unknown_outcome() {
    let twice = json!({"retry": {"attempts": 2, "delay": "1ms"}});
    for (parameters, keys) in [
        (json!({"fail": true}), vec![0, 1, 2]),
        (json!({"unknown_times": 9}), vec![0, 0, 0]),
        (json!({"hang": true, "policy": {"timeout": "20ms"}}), vec![0, 0, 0]),
        // A refusal of the repeat says nothing of the first call.
        (json!({"unknown_times": 1, "fail": true}), vec![0, 0, 0]),
        (json!({"unknown_times": 1, "fail": true, "policy": twice}), vec![0; 6]),
    ] {
        let calls = Calls::default();
        let engine = calls.builder().build().unwrap();
        engine.run(run(&one_probe(parameters.clone()))).await.unwrap();
        for _ in 0..2 {
            assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Failed);
        }
        assert_eq!(calls.key_pattern(), keys, "{parameters}");
    }
}

#[tokio::test]
async fn a_call_that_was_cut_by_a_crash_or_a_cancel_keeps_its_key() {
    let world = World::new();
    world.crash_after_the_first_call(run(&one_probe(json!({"fail": true})))).await;
    world.engine().resume(Resume::new("x")).await.unwrap();
    world.engine().retry(Retry::new("x")).await.unwrap();
    assert_eq!(world.calls.key_pattern(), [0, 0, 0]);

    let calls = Calls::default();
    let engine = calls.builder().build().unwrap();
    engine.start(run(&one_probe(json!({"hang": true})))).await.unwrap();
    calls.reach(1).await;
    engine.cancel("x").await.unwrap();
    engine.start(Retry::new("x")).await.unwrap();
    calls.reach(2).await;
    assert_eq!(calls.key_pattern(), [0, 0]);
}

#[tokio::test]
async fn other_parameters_get_another_key_and_the_old_ones_get_theirs_back() {
    let calls = Calls::default();
    let (engine, charge) = (calls.builder().build().unwrap(), |n: u8| one_probe(json!({"unknown_times": 9, "n": n})));
    engine.run(run(&charge(1))).await.unwrap();
    engine.retry(Retry::new("x").workflow(charge(2))).await.unwrap();
    engine.retry(Retry::new("x").workflow(charge(1))).await.unwrap();
    assert_eq!(calls.key_pattern(), [0, 1, 0]);
}

#[tokio::test]
async fn only_a_person_can_ask_for_new_keys_and_they_reach_children() {
    let calls = Calls::default();
    let engine = calls.builder().build().unwrap();
    let child = json!({"flow": ["input >> PIPE >> a"], "config": {"a": {"unknown_times": 9}}});
    engine.push(&named("child", child)).await.unwrap();
    engine.run(run(&workflow(&["input >> SUBFLOW >> child"], json!({})))).await.unwrap();
    engine.retry(Retry::new("x")).await.unwrap();
    let refused = engine.for_agent().retry(Retry::new("x").new_keys(true)).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Forbidden);
    engine.retry(Retry::new("x").new_keys(true)).await.unwrap();
    engine.retry(Retry::new("x")).await.unwrap();
    assert_eq!(calls.key_pattern(), [0, 0, 2, 2]);
}

#[tokio::test]
async fn a_dry_run_and_the_trace_show_the_real_keys() {
    let calls = Calls::default();
    let engine = calls.builder().build().unwrap();
    let config = json!({"lost": {"unknown_times": 1}, "refused": {"fail_times": 1}});
    engine.run(run(&workflow(&["input >> PIPE >> lost", "input >> PIPE >> refused"], config))).await.unwrap();
    let preview = engine.preview_retry(Retry::new("x")).await.unwrap();
    calls.clear();
    engine.retry(Retry::new("x")).await.unwrap();
    assert_eq!(calls.all().len(), 2);
    for call in calls.all() {
        let expected = (Some(call.key), call.path == "lost");
        let planned = preview.steps.iter().find(|step| step.path == call.path).unwrap();
        assert_eq!((planned.idempotency_key.clone(), planned.key_kept), expected);
        let traced = engine.step("x", &call.path).await.unwrap();
        assert_eq!((traced.idempotency_key, traced.key_kept), expected);
    }
}

#[tokio::test]
async fn a_template_reads_the_key_and_that_is_no_change_of_parameters() {
    let calls = Calls::default();
    let engine = calls.builder().build().unwrap();
    let config = json!({
        "a": {"reference": "r-{{step.idempotency_key}}", "echo": "{{input.text}}", "bare": "{{step}}"},
        "b": {"fail_times": 1, "reference": "{{step.idempotency_key}}"},
    });
    let input = json!({"text": "{{step.idempotency_key}}", "step": 7});
    engine.run(run(&workflow(&["input >> PIPE >> a", "a >> PIPE >> b"], config)).input(input)).await.unwrap();
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Succeeded);
    let all = calls.all();
    assert_eq!((calls.paths(), calls.key_pattern()), (vec!["a".into(), "b".into(), "b".into()], vec![0, 1, 2]));
    assert_eq!(
        all[0].parameters,
        json!({"reference": format!("r-{}", all[0].key), "echo": "{{step.idempotency_key}}", "bare": 7})
    );
    assert_eq!(all[2].parameters["reference"], all[2].key);
}

#[tokio::test]
async fn a_node_or_a_loop_variable_named_step_wins() {
    let calls = Calls::default();
    let (engine, read) = (calls.builder().build().unwrap(), json!({"got": "{{step.idempotency_key}}"}));
    let own = json!({"idempotency_key": "own"});
    let by_node = workflow(&["step >> PIPE >> a"], json!({"step": own, "a": read}));
    let by_variable = workflow(&["input >> FOREACH step >> a"], json!({"a": read}));
    for flow in [by_node, by_variable] {
        engine.run(run(&flow).input(json!({"steps": [own]}))).await.unwrap();
        assert_eq!(calls.all().last().unwrap().parameters["got"], "own");
    }
}

#[tokio::test]
async fn a_failed_callback_is_a_failed_attempt() {
    let calls = Calls::default();
    let engine = calls.builder().build().unwrap();
    let policy = json!({"retry": {"attempts": 2, "delay": "1ms"}});
    let flow = one_probe(json!({"reply": {"pending": true, "task_id": "t"}, "policy": policy}));
    engine.run(run(&flow)).await.unwrap();
    engine.call_back(Callback::failed("t", "busy")).await.unwrap();
    assert_eq!(engine.wait("x").await.unwrap().status, Status::Paused);
    assert_eq!(calls.key_pattern(), [0, 0]);
    engine.call_back(Callback::succeeded("t", 5)).await.unwrap();
    assert_eq!(engine.wait("x").await.unwrap().output["data"], 5);
}

#[tokio::test]
async fn only_the_service_can_say_that_its_task_has_failed() {
    for (resume, keys) in [(Resume::new("x").task("t"), [0, 1]), (Resume::new("x"), [0, 0])] {
        let calls = Calls::default();
        let engine = calls.builder().build().unwrap();
        engine.run(run(&one_probe(json!({"reply": {"pending": true, "task_id": "t"}})))).await.unwrap();
        engine.resume(resume.fail("no result")).await.unwrap();
        engine.retry(Retry::new("x")).await.unwrap();
        assert_eq!(calls.key_pattern(), keys);
    }
}
