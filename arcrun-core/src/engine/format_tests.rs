//! What the engine stores when a record takes a newer format than the rest. `tests/engine/formats.rs` has the reading side.

use std::time::Duration;

use serde_json::Value;

use super::Engine;
use crate::component::{Contract, Effect, Output, Question, StepContext, output_fn};
use crate::journal::NOTE_FROM_THE_FUTURE;
use crate::model::Format;
use crate::runtime::{Run, Worker};
use crate::store::{CheckpointStore, Key, MemoryStore, Range};

#[tokio::test]
async fn a_newer_record_raises_the_format_and_needs_of_its_own_execution_alone() {
    let ask = output_fn(Contract::new("ask", "1", Effect::Read), async |parameters: Value, step: StepContext| {
        step.note(parameters["note"].as_str().unwrap());
        Ok(Output::ask(Question::new("Ready?")))
    });
    let store = MemoryStore::new();
    let engine = Engine::builder().store(store.clone()).component(ask).build().unwrap();
    let engine = engine.start_worker(Worker::new().grace(Duration::ZERO)).await.unwrap();

    for (note, format) in [(NOTE_FROM_THE_FUTURE, Format::NEXT), ("from today", Format::FIRST)] {
        let workflow = format!("{{name: w, flow: [input >> PIPE >> ask], config: {{ask: {{note: {note}}}}}}}");
        engine.run(Run::new(workflow).id(note)).await.unwrap();
        let entry = store.entry(&Key::new("default", note)).await.unwrap();
        let records = store.load(&entry.key, &entry.incarnation, Range::new(0, 100)).await.unwrap();
        let formats: Vec<_> = records.iter().map(|record| record.head[0]).collect();
        // The origin, the definition, two for `input`, and the start, note and pause of `ask`.
        assert_eq!(formats, [1, 1, 1, 1, 1, format.0, 1]);
        assert_eq!(entry.summary[0], format.0);
        assert_eq!(entry.needs.unwrap(), ["ask@1".into(), format.as_need()]);
    }
    engine.shutdown().await;
}
