//! What a Rust user relies on: components of their own, sinks, handles, credentials and durability options.

use std::sync::mpsc;
use std::time::Duration;

use arcrun_core::store::MemoryStore;
use arcrun_core::{
    Contract, Credential, Credentials, Effect, Engine, ErrorKind, Page, ProgressEvent, ProgressSink, Status, StepError,
    async_trait, component_fn,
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
async fn a_sink_hears_each_attempt_even_if_it_panics() {
    let (heard, events) = mpsc::channel();
    let sink = move |event: &ProgressEvent| {
        heard.send(json!(event)).unwrap();
        panic!("a careless sink");
    };
    let text = workflow(&["list >> FOREACH x >> each"], json!({"list": {"xs": [1]}, "each": {"fail": true}}));
    Calls::default().builder().sink(sink).build().unwrap().run(run(&text)).await.unwrap();
    let event = |phase: u8, node: &str, items: &[u32], error: Option<&str>| {
        json!({"phase": phase, "namespace": "default", "workflow": "w", "execution_id": "x", "node": node, "items": items,
            "attempt": 1, "error": error})
    };
    let expected = [
        event(0, "list", &[], None),
        event(1, "list", &[], None),
        event(0, "each", &[0], None),
        event(2, "each", &[0], Some("boom")),
    ];
    assert_eq!(events.iter().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_stuck_sink_stalls_nothing_and_is_told_what_it_missed() {
    struct Stuck(mpsc::Receiver<()>, mpsc::Sender<u64>);
    impl ProgressSink for Stuck {
        fn event(&mut self, _: &ProgressEvent) {
            let _ = self.0.recv();
            self.1.send(1).unwrap();
        }
        fn missed(&mut self, count: u64) {
            self.1.send(count).unwrap();
        }
    }
    let ((release, released), (count, counts)) = (mpsc::channel(), mpsc::channel());
    let engine = Engine::builder().sink(Stuck(released, count)).build().unwrap();
    let text = named("w", json!({"flow": ["input >> FOREACH x >> done"], "output": 0}));
    assert_eq!(engine.run(run(&text).input(json!({"xs": vec![0; 10_000]}))).await.unwrap().status, Status::Succeeded);
    assert_eq!(engine.logs("x", Page::new().limit(usize::MAX)).await.unwrap().rows.len(), 20_002);
    drop((release, engine));
    let counts: Vec<_> = counts.iter().collect();
    assert!(counts.iter().sum::<u64>() == 20_002 && counts.len() < 20_002);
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
