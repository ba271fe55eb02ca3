//! What an inner step costs beside a node, and what a model's turns take in the store.

use anyhow::{Result, ensure};
use arcrun_core::internal::{HISTORY, Json};
use arcrun_core::store::{CheckpointStore, Key, Range};
use arcrun_core::{Contract, Failure, Flow, Output, Run, component_fn, durable_fn, output_fn};
use arcrun_store::{Durability, SqliteStore};
use serde_json::{Value, json};

use crate::rounds::{median_ratio, rounded, scratch, worst};
use crate::workloads::{Workload, builder, chain};

const STEPS: usize = 1_000;

async fn count(cx: Flow, steps: usize) -> Result<usize, Failure> {
    let mut count = 0;
    for _ in 0..steps {
        count = cx.step("add_one", count, async |count, _| Ok(count + 1)).await?;
    }
    Ok(count)
}

pub async fn function() -> Result<Value> {
    let workflow = json!({"name": "function", "flow": ["input >> ON_SUCCESS >> count"], "output": "{{count.data}}"});
    let (inner, nodes) = (Workload { workflow, input: STEPS.into(), output: STEPS.into() }, chain("add_one", STEPS));
    let ratio = async |durability| {
        let micros = async |workload: &Workload| {
            let folder = scratch()?;
            let store = SqliteStore::open_with(folder.path().join("runs.db"), durability)?;
            anyhow::Ok(
                workload.time(&builder().component(durable_fn("count", count)).store(store).build()?).await? * 1e6
                    / STEPS as f64,
            )
        };
        median_ratio(9, ["inner_us", "node_us"], async || Ok([micros(&inner).await?, micros(&nodes).await?])).await
    };
    Ok(worst([("full", ratio(Durability::Full).await?), ("normal", ratio(Durability::Normal).await?)]))
}

/// Each turn has a message and a tool's result of 1 KB each. The model is a component that sends nothing.
pub async fn agent() -> Result<Value> {
    let noise = || std::iter::repeat_with(fastrand::alphanumeric).take(1_000).collect::<String>();
    let contract: Contract = serde_json::from_value(json!({"id": "model", "effect": "write", "takes_turns": true}))?;
    let model = output_fn(contract, move |parameters: Value, _| async move {
        let history = parameters[HISTORY].as_array().map_or(&[][..], Vec::as_slice);
        if history.len() == STEPS {
            let bytes = history
                .iter()
                .map(|turn| turn["message"].to_string().len() + turn["results"][0]["content"].to_string().len());
            return Ok(Output::data(json!({"bytes": bytes.sum::<usize>()})));
        }
        Ok(Output::turn(
            Json::of(&json!({"content": noise(), "arguments": {}})),
            vec![("look".into(), "arguments".into())],
        ))
    });
    let tool = component_fn("look".into(), move |_: Value, _| std::future::ready(Ok(noise())));
    let folder = scratch()?;
    let store = SqliteStore::open_with(folder.path().join("runs.db"), Durability::Normal)?;
    let engine = builder().component(model).component(tool).store(store.clone()).build()?;
    let config = json!({"model": {"tools": {"look": {}}, "budget": {"turns": STEPS + 1}}});
    let workflow =
        json!({"name": "agent", "flow": ["model >> TOOL look >> look"], "config": config, "output": "{{model.bytes}}"});
    let messages: f64 = engine.run(Run::new(workflow.to_string()).id("x")).await?.output_as()?;
    let (key, mut sizes) = (Key::new("default", "x"), Vec::new());
    let entry = store.entry(&key).await?;
    while (sizes.len() as u64) < entry.length {
        let records = store.load(&key, &entry.incarnation, Range::new(sizes.len() as u64, 1_000)).await?;
        ensure!(!records.is_empty(), "the journal is cut short");
        sizes.extend(records.iter().map(|record| record.head.len() + record.payload.len()));
    }
    let journal = sizes.iter().sum::<usize>() as f64;
    Ok(json!({"ratio": rounded(journal / messages), "journal_bytes": journal, "message_bytes": messages}))
}
