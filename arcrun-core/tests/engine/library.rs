//! What a Rust user relies on: components of their own, handles, credentials and durability options.

use std::time::Duration;

use arcrun_core::store::MemoryStore;
use arcrun_core::{
    Contract, Credential, Credentials, Effect, Engine, ErrorKind, Output, Page, Question, Request, Resume, Retry,
    Status, StepError, Worker, async_trait, component_fn, output_fn,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_closures_panic_error_and_bad_parameters_fail_only_its_step() {
    #[derive(Deserialize)]
    struct Parsing {
        text: String,
    }
    let parse = component_fn(Contract::new("parse", "1", Effect::Read), |Parsing { text }, _| async move {
        assert!(text != "panic", "out of cheese");
        if text == "never" { Err(StepError::new("no use").permanent()) } else { Ok(text.parse::<u8>()?) }
    });
    let engine = Engine::builder().component(parse).build().unwrap();
    let node = json!({"component": "parse", "text": "{{x}}", "policy": {"retry": {"attempts": 2, "delay": "1ms"}}});
    let request = run(&workflow(&["input >> FOREACH x >> a"], json!({"a": node})))
        .input(json!({"xs": ["7", "panic", "x", "never", 5]}));
    engine.run(request).await.unwrap();
    let expected = json!([
        {}, {"output": {"data": 7}}, {"error": "~out of cheese"}, {"error": "~invalid digit", "attempts": 2},
        {"error": "no use", "attempts": 1}, {"error": "~bad parameter `text`", "attempts": 1},
    ]);
    assert_fits(&expected, &json!(engine.trace("x", Page::new()).await.unwrap().rows), "");
}

#[tokio::test]
async fn durability_is_never_lost_in_silence() {
    let request = || run(&workflow(&["input >> PIPE >> done"], json!({})));
    assert_eq!(Engine::builder().build().unwrap().run(request()).await.unwrap().warnings[0].code, "resume_degraded");
    for builder in [Engine::builder(), Engine::builder().store(MemoryStore::new())] {
        let refused = builder.require_resume(true).build().unwrap().run(request()).await.unwrap_err();
        assert_eq!((refused.kind(), refused.kind().code()), (ErrorKind::ResumeUnavailable, "dependency_unavailable"));
    }
    let world = World::new();
    assert_eq!(
        Engine::builder()
            .store(world.store())
            .require_resume(true)
            .build()
            .unwrap()
            .run(request())
            .await
            .unwrap()
            .warnings,
        []
    );
}

#[tokio::test]
async fn progress_streams_and_never_drops() {
    let world = World::new();
    let text = workflow(
        &["list >> FOREACH x >> each", "list >> PIPE >> last"],
        json!({"list": {"xs": [1, 1, 1, 1]}, "each": {"sleep_ms": "{{x}}"}, "last": {}}),
    );
    let mut handle = world.engine().start(run(&text)).await.unwrap();
    let mut percents = Vec::new();
    while let Some(progress) = handle.progress().await {
        percents.push(progress.percent);
    }
    assert!(percents.is_sorted() && percents.last() == Some(&100), "{percents:?}");
    assert!(percents.iter().all(|percent| [0, 33, 41, 50, 58, 66, 100].contains(percent)), "{percents:?}");
}

#[tokio::test]
async fn a_pure_result_is_stored_while_a_slow_pure_step_runs() {
    let world = World::new();
    let slow =
        component_fn(Contract::new("slow", "1", Effect::Pure), |_: Value, _| std::future::pending::<Result<(), _>>());
    let engine = world.calls.builder().component(slow).store(world.store()).build().unwrap();
    engine.start(run(&workflow(&["set >> PIPE >> slow"], json!({})))).await.unwrap();
    until(async || engine.progress("x").await.unwrap().done == 1).await;
}

#[tokio::test]
async fn a_credential_reaches_its_call_and_nothing_else() {
    const SECRET: &str = "canary/\"4f9a 1c77";
    struct Vault;
    #[async_trait]
    impl Credentials for Vault {
        async fn get(&self, _: &str, name: &str) -> arcrun_core::Result<Option<Credential>> {
            Ok(Some(Credential::new(name, SECRET)))
        }
    }
    let world = World::new();
    let engine = world.calls.builder().store(world.store()).credentials(Vault).build().unwrap();
    engine
        .push(&named("child", json!({"flow": ["input >> PIPE >> c"], "config": {"c": {"got": "{{input}}"}}})))
        .await
        .unwrap();
    let config = json!({
        "a": {"header": "Bearer {{credential.token}} {{input}}", "policy": {"cache": "1h"}},
        "b": {"echo": "{{a.header}}"},
        "call": {"component": "trigger_workflow", "workflow_name": "child", "input": "{{credential.token}}"},
    });
    engine
        .run(run(&workflow(&["a >> PIPE >> b", "b >> PIPE >> call"], config)).input("{{credential.token}}"))
        .await
        .unwrap();
    let sent: Vec<_> = world.calls.all().into_iter().map(|call| call.parameters).collect();
    let expected = [
        json!({"header": format!("Bearer {SECRET} {{{{credential.token}}}}")}),
        json!({"echo": "Bearer [credential.token] {{credential.token}}"}),
        json!({"got": "{{credential.token}}"}),
    ];
    assert_eq!(sent, expected);
    assert!(!json!(engine.trace("x", Page::new()).await.unwrap().rows).to_string().contains("canary"));
    for file in std::fs::read_dir(world.folder.path()).unwrap().flatten().filter(|file| file.path().is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("canary"), "{file:?}");
    }
}

#[tokio::test]
async fn a_caller_that_stops_waiting_lets_the_execution_go_on() {
    let world = World::new();
    let engine = world.engine();
    drop(engine.start(run(&workflow(&["a >> PIPE >> b"], json!({"a": {"sleep_ms": 20}, "b": {}})))).await.unwrap());
    tokio::time::timeout(Duration::from_secs(60), engine.idle()).await.unwrap();
    assert_eq!(engine.status("x").await.unwrap().output_as::<Value>().unwrap()["success"], true);
}

#[tokio::test]
async fn after_a_shutdown_only_reads_work() {
    let world = World::new();
    let engine = world.engine();
    engine.run(run(&one_probe(json!({"component": "user_fill_up"})))).await.unwrap();
    engine.run(run(&one_probe(json!({"fail": true}))).id("failed")).await.unwrap();
    engine.shutdown().await;
    let requests: [Request; 3] =
        [run(&one_probe(json!({}))).id("new").into(), Resume::new("x").data(1).into(), Retry::new("failed").into()];
    for request in requests {
        assert_eq!(engine.start(request).await.map(drop).unwrap_err().kind(), ErrorKind::ShutDown);
    }
    assert_eq!(engine.status("x").await.unwrap().status, Status::Paused);
    assert_eq!(engine.status("new").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn no_duration_panics() {
    let (world, longest) = (World::new(), Duration::MAX);
    let waits = output_fn(Contract::new("waits", "1", Effect::Write), move |parameters: Value, _| async move {
        match parameters["asks"] == true {
            true => Ok(Output::ask(Question::new("Ready?").expires_in(longest))),
            false => Err(StepError::new("busy").retry_after(longest)),
        }
    });
    let builder = world.calls.builder().store(world.store()).component(waits).retention(longest).key_retention(longest);
    let engine = builder.build().unwrap().start_worker(Worker::new().lease(longest).grace(longest)).await.unwrap();
    let asking = engine.run(run(&one_probe(json!({"component": "waits", "asks": true})))).await.unwrap();
    assert_eq!(asking.status, Status::Paused);
    let backing_off = one_probe(json!({"component": "waits", "policy": {"retry": {"attempts": 2}}}));
    engine.start(run(&backing_off).id("busy")).await.unwrap();
    until(async || engine.logs("busy", Page::new()).await.unwrap().rows.len() >= 4).await;
    assert_eq!(engine.prune(longest).await.unwrap().executions, 0);
    engine.shutdown().await;
}

#[cfg(feature = "schemars")]
#[tokio::test]
async fn the_parameters_of_a_typed_component_are_checked_against_its_type() {
    #[derive(Deserialize, schemars::JsonSchema)]
    struct Sale {
        price: u32,
        #[serde(default)]
        discount: u32,
    }
    let contract = Contract::new("sell", "1", Effect::Write);
    let sell = arcrun_core::typed_component_fn(contract, async |sale: Sale, _| Ok(sale.price - sale.discount));
    let engine = Engine::builder().component(sell).build().unwrap();
    let selling = |parameters| format!("{{name: w, flow: [input >> PIPE >> sell], config: {{sell: {parameters}}}}}");
    for (parameters, said) in [("{price: 9, discont: 2}", "`discount`"), ("{}", "price"), ("{price: [9]}", "price")] {
        let refused = engine.compile(selling(parameters)).await.unwrap_err().to_string();
        assert!(refused.contains(said), "{refused}");
    }
    let sold = engine.run(run(&selling("{price: '{{input.n}}', discount: 2}")).input(json!({"n": 9}))).await.unwrap();
    assert_eq!(sold.output["data"], 7);
}
