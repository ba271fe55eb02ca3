//! What sinks hear, and that none of them can harm an execution.

use std::sync::mpsc;
use std::time::Duration;

use arcrun_core::{Engine, ExecutionEvent, Page, Phase, ProgressEvent, ProgressSink, Status};
use serde_json::json;

use crate::support::*;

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
async fn every_sink_hears_of_pauses_and_ends_before_a_shutdown_returns() {
    struct Slow(mpsc::Sender<String>);
    impl ProgressSink for Slow {
        fn event(&mut self, _: &ProgressEvent) {
            std::thread::sleep(Duration::from_millis(50));
        }
        fn execution(&mut self, event: &ExecutionEvent) {
            self.0.send(format!("{} {} {}", event.namespace, event.workflow, event.status)).unwrap();
        }
    }
    let ((first, first_heard), (second, second_heard)) = (mpsc::channel(), mpsc::channel());
    let engine = Calls::default().builder().sink(Slow(first)).sink(Slow(second)).namespace("shop").build().unwrap();
    let flow = workflow(&["user_fill_up >> PIPE >> a"], json!({"a": {"fail": true}}));
    let paused = engine.run(run(&flow)).await.unwrap();
    engine.resume(answer(&paused, "user_fill_up").data(1)).await.unwrap();
    engine.shutdown().await;
    for heard in [first_heard, second_heard] {
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["shop w paused", "shop w failed"]);
    }
}

#[tokio::test]
async fn a_cancelled_attempt_is_closed_in_the_log_and_for_sinks() {
    let (calls, (heard, events)) = (Calls::default(), mpsc::channel());
    let sink = move |event: &ProgressEvent| heard.send((event.node.clone(), event.attempt, event.phase)).unwrap();
    let engine = calls.builder().sink(sink).build().unwrap();
    let config = json!({"a": {"hang": true}});
    engine.start(run(&workflow(&["input >> PIPE >> a", "input >> PIPE >> user_fill_up"], config))).await.unwrap();
    calls.reach(1).await;
    engine.cancel("x").await.unwrap();
    engine.shutdown().await;
    let (events, rows): (Vec<_>, _) = (events.try_iter().collect(), engine.logs("x", Page::new()).await.unwrap().rows);
    for node in ["a", "user_fill_up"] {
        let own = events.iter().filter(|event| event.0 == node).map(|event| (event.1, event.2));
        assert_eq!(own.collect::<Vec<_>>(), [(1, Phase::Enter), (1, Phase::Error)], "{node}");
        assert!(rows.iter().rfind(|row| row.path == node).unwrap().message.contains("cancelled"), "{rows:?}");
    }
}
