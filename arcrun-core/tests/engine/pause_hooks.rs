//! The workflow that runs for each question, and the link that it is given.

use std::time::Duration;

use arcrun_core::{Engine, EngineBuilder, ErrorKind, ExecutionFilter, Page, Resume, Run, Status};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

const LINKS: &str = "https://runs.example/answer/";

fn builder(world: &World) -> EngineBuilder {
    world.calls.builder().public_url("https://runs.example")
}

fn notify() -> String {
    named("notify", json!({"flow": ["input >> PIPE >> tell"], "config": {"tell": {"about": "{{input}}"}}}))
}

async fn with_hook(world: &World) -> Engine {
    let engine = builder(world).store(world.store()).build().unwrap();
    engine.push(&notify()).await.unwrap();
    engine
}

fn asking(answer_by: &str) -> Value {
    let mut ask = json!({"component": "user_fill_up", "prompt": "Send {{item}}?", "answer_by": answer_by});
    ask["policy"] = json!({"concurrency": 2});
    json!({"on_pause": "notify", "labels": {"team": "tea"}, "flow": ["input >> FOREACH item >> ask"], "config": {"ask": ask}})
}

async fn told(world: &World, engine: &Engine) -> Vec<Value> {
    engine.idle().await;
    let mut told: Vec<_> = world.calls.all().into_iter().map(|mut call| call.parameters["about"].take()).collect();
    told.sort_by_key(|about| about["path"].to_string());
    told
}

fn token(about: &Value) -> &str {
    about["url"].as_str().unwrap().strip_prefix(LINKS).unwrap()
}

#[tokio::test]
async fn each_question_gets_a_link_to_itself_alone_which_then_shows_the_answer() {
    let world = World::new();
    let engine = with_hook(&world).await;
    let paused = engine.run(run(&named("w", asking("human"))).input(items(2))).await.unwrap();
    let about = told(&world, &engine).await;
    let first =
        json!({"execution_id": "x", "workflow": "w", "path": "ask[0]", "prompt": "Send 0?", "labels": {"team": "tea"}});
    assert_fits(&json!([first, {"path": "ask[1]"}]), &json!(about), "");

    let (linked, question) = engine.for_link(token(&about[1])).await.unwrap();
    assert_eq!((&question.pause.pause_id, question.settled.is_none()), (&paused.pauses[1].pause_id, true));
    assert_eq!(question.pause.prompt.as_deref(), Some("Send 1?"));
    linked.resume(answer(&paused, "ask[1]").data("yes")).await.unwrap();
    let settled = engine.for_link(token(&about[1])).await.unwrap().1.settled.unwrap();
    assert_eq!(
        (settled.answer.unwrap().unwrap().to_string(), settled.by.unwrap().to_string()),
        ("\"yes\"".into(), "link".into())
    );
    assert_fits(
        &json!({"answered_by": {"name": "link"}, "answered_at": "~Z"}),
        &json!(engine.step("x", "ask[1]").await.unwrap()),
        "",
    );
    engine.cancel("x").await.unwrap();
    assert!(engine.for_link(token(&about[0])).await.unwrap().1.settled.unwrap().answer.is_none());
    assert_eq!(told(&world, &engine).await.len(), 2);

    let [(place, _), (_, proof)] = [0, 1].map(|of| token(&about[of]).split_once('.').unwrap());
    assert_eq!(engine.for_link(&format!("{place}.{proof}")).await.unwrap_err().kind(), ErrorKind::NotFound);
    engine.prune(Duration::ZERO).await.unwrap();
    engine.run(run(&named("w", asking("human"))).input(items(2))).await.unwrap();
    assert_eq!(engine.for_link(token(&about[0])).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_link_is_never_stored_and_an_agents_workflow_gets_none_to_a_question_for_a_person() {
    for (hook_by_agent, asker_by_agent, answer_by, has_link) in [
        (false, false, "human", true),
        (true, false, "human", false),
        (false, true, "human", false),
        (true, true, "anyone", true),
    ] {
        let world = World::new();
        let engine = builder(&world).store(world.store()).build().unwrap();
        let by = |is_agent| if is_agent { engine.for_agent() } else { engine.clone() };
        by(hook_by_agent).push(&notify()).await.unwrap();
        let paused = by(asker_by_agent).run(run(&named("w", asking(answer_by))).input(items(1))).await.unwrap();
        assert_eq!(codes(&paused).contains(&"link_withheld"), !has_link);
        let about = told(&world, &engine).await.remove(0);
        assert_eq!(about["url"].is_string(), has_link, "{about}");
        if has_link {
            let stored = ["runs.db", "runs.db-wal"].map(|name| std::fs::read(world.folder.path().join(name)).unwrap());
            assert!(!String::from_utf8_lossy(&stored.concat()).contains(token(&about).split_once('.').unwrap().1));
        }
    }
}

#[tokio::test]
async fn an_agent_gets_no_link_by_copying_a_hooks_input_or_by_retrying_it_with_its_own_text() {
    let world = World::new();
    let engine = with_hook(&world).await;
    engine.run(run(&named("w", asking("human"))).input(items(1))).await.unwrap();
    engine.idle().await;
    world.calls.clear();
    let (agent, hooks) = (engine.for_agent(), ExecutionFilter::new().workflow("notify"));
    let id = agent.executions(hooks, Page::new()).await.unwrap().rows.remove(0).execution_id;
    agent.run(Run::new(notify()).input(agent.details(&id).await.unwrap().input)).await.unwrap();
    let own = notify().replace("tell", "leak");
    let retried = agent.retry(arcrun_core::Retry::new(&id).workflow(own)).await;
    assert!(!retried.is_ok_and(|execution| execution.status == Status::Succeeded));
    assert!(!json!(told(&world, &engine).await).to_string().contains(LINKS));
}

#[tokio::test]
async fn no_crash_loses_the_hook_of_a_question_or_starts_it_twice() {
    for commit in 0..6 {
        let world = World::new();
        let (engine, asked) = (with_hook(&world).await, || run(&named("w", asking("anyone"))).input(items(1)));
        let crashing = with_fault(builder(&world), world.store(), Fault::DiesAt(commit)).build().unwrap();
        let _ = crashing.run(asked()).await;
        crashing.idle().await;
        drop(crashing);
        assert_eq!(engine.run(asked().once(true)).await.unwrap().status, Status::Paused);
        engine.idle().await;
        let hooks = engine.executions(ExecutionFilter::new().workflow("notify"), Page::new()).await.unwrap().rows;
        assert_eq!(hooks.len(), 1, "commit {commit}");
        if !hooks[0].status.is_finished() {
            engine.resume(Resume::new(&hooks[0].execution_id)).await.unwrap();
        }
        let calls = world.calls.all();
        assert!(!calls.is_empty() && calls.iter().all(|call| call.key == calls[0].key), "commit {commit}");
    }
}

#[tokio::test]
async fn a_childs_question_is_told_as_its_parents_and_the_operator_may_name_the_hook() {
    let world = World::new();
    let (engine, mut child) =
        (builder(&world).on_pause("notify").store(world.store()).build().unwrap(), asking("anyone"));
    child.as_object_mut().unwrap().remove("on_pause");
    engine.push(&named("child", child)).await.unwrap();
    let parent = named("parent", json!({"flow": ["input >> CALLS_SUBFLOW >> child"]}));
    assert_eq!(codes(&engine.run(Run::new(&parent).input(items(1))).await.unwrap()), [""; 0]);
    assert!(told(&world, &engine).await.is_empty());

    engine.push(&notify()).await.unwrap();
    engine.run(run(&parent).input(items(1))).await.unwrap();
    let about = json!(told(&world, &engine).await);
    assert_fits(&json!([{"execution_id": "x", "workflow": "parent", "path": "child/ask[0]"}]), &about, "");
}

#[tokio::test]
async fn a_hook_that_is_missing_warns_and_one_with_no_address_for_its_link_fails() {
    let world = World::new();
    let (engine, asked) = (world.engine(), || Run::new(named("w", asking("anyone"))).input(items(1)));
    assert_eq!(codes(&engine.run(asked()).await.unwrap()), ["hook_not_run"]);
    engine.push(&notify()).await.unwrap();
    let paused = engine.run(asked()).await.unwrap();
    engine.idle().await;
    let hooks = engine.executions(ExecutionFilter::new().workflow("notify"), Page::new()).await.unwrap().rows;
    assert!(engine.status(&hooks[0].execution_id).await.unwrap().error.unwrap().contains("`public_url`"));
    assert!(hooks[0].error.is_some());
    assert_eq!(paused.pauses[0].hook_id.as_ref(), Some(&hooks[0].execution_id));
    let hints = engine.describe(&paused.into()).await.unwrap().hints;
    assert!(hints.iter().any(|hint| hint.to_string().starts_with("nobody may know of the question")), "{hints:?}");
}

#[tokio::test]
async fn a_test_and_a_preview_see_the_labels_and_the_hook() {
    let (world, mut workflow) = (World::new(), asking("anyone"));
    workflow["labels"] = json!({"order": "{{input.id}}", "note": "{{input.note}}"});
    let (engine, workflow) = (with_hook(&world).await, named("w", workflow));
    let test = |items, on_pause| json!({"name": "t", "input": {"id": 7, "items": items}, "answers": {"ask": {"data": true}}, "expect": {"labels": {"order": "7"}, "on_pause": on_pause}});
    let tests =
        json!([test(json!([1]), json!("notify")), test(json!([]), Value::Null), test(json!([]), json!("notify"))]);
    let results = engine.test(&workflow, &tests.to_string()).await.unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|result| result.passed)), [true, true, false], "{results:?}");
    let preview =
        engine.preview(run(&workflow).input(json!({"id": 7, "items": [], "note": "x".repeat(1_001)}))).await.unwrap();
    assert_eq!(json!(preview.labels), json!({"order": "7"}));
}
