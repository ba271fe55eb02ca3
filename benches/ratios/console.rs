//! How long each page of the console takes, with 100,000 executions in the store and 100,000 steps in one.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use arcrun_core::{Run, Workflow};
use arcrun_store::Durability;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use crate::rounds::{on_sqlite, rounded, scratch};
use crate::served::Served;
use crate::workloads::fan_out;

const COUNT: usize = 100_000;
const ALLOWED_MS: f64 = 100.0;
const ROUNDS: usize = 7;

/// Each with a text that it must show.
const PAGES: [(&str, &str); 16] = [
    ("executions", "100,001"),
    ("executions?status=failed&workflow=order", "2,000"),
    ("executions?q=order%3D7", "order-7"),
    ("executions?label=shop%3Dnorth&status=paused", "order-9"),
    ("executions?since=24h&until=1ms", "100,001"),
    ("executions?failed_items=1", "Look further"),
    ("execution?id=order-7&step=add", "Idempotency key"),
    ("execution?id=measured", "100,000 items"),
    ("execution?id=measured&open=input:99980&step=add[99990]", "Idempotency key"),
    ("attempts?id=measured", "add[98]"),
    ("inbox", "Send answer"),
    ("workflows", "order"),
    ("workflow?name=order", "Run it"),
    ("schedules", "Nothing is scheduled"),
    ("workers", "Every namespace"),
    ("limits", "No limit is in use"),
];

/// The ratio is the slowest page's median over what is allowed. The first view of the long execution is told apart.
pub async fn console() -> Result<Value> {
    let folder = scratch()?;
    fill(folder.path()).await?;
    let served = Served::start_in(folder).await?;
    let tenant = served.tenant("default")?;
    let cookie = tenant.sign_in().await?;
    let millis = async |address: &str, shown: &str| {
        let start = Instant::now();
        ensure!(tenant.page(&cookie, address).await?.contains(shown), "{address} does not show {shown}");
        Ok(rounded(start.elapsed().as_secs_f64() * 1e3))
    };
    let first = millis("execution?id=measured", "Reading its steps").await?;
    let (first_timeline, mut pages) = (millis("execution?id=measured&wait=1", "100,000 items").await?, Map::new());
    for (address, shown) in PAGES {
        let mut times: Vec<_> = stream::iter(0..ROUNDS).then(|_| millis(address, shown)).try_collect().await?;
        times.sort_by(f64::total_cmp);
        pages.insert(address.into(), times[ROUNDS / 2].into());
    }
    let slowest = pages.values().filter_map(Value::as_f64).fold(first, f64::max);
    Ok(
        json!({"ratio": rounded(slowest / ALLOWED_MS), "first_view_ms": first, "first_timeline_ms": first_timeline, "ms": pages}),
    )
}

/// Of the short executions, one in 50 fails, and one in 100 asks a question.
async fn fill(folder: &Path) -> Result<()> {
    let engine = on_sqlite(folder, Durability::Normal)?;
    let workflow = json!({
        "name": "order",
        "labels": {"order": "{{input.number}}", "shop": "north"},
        "flow": ["input >> ON_SUCCESS >> add", "input >> IF(asks) >> ask"],
        "config": {"add": {"component": "add_one", "count": "{{input.count}}"}},
    });
    engine.push(&workflow.to_string()).await?;
    let run = |number: usize| {
        let count = if number % 50 == 1 { json!("many") } else { json!(1) };
        let input = json!({"number": number, "count": count, "asks": number.is_multiple_of(100)});
        engine.run(Run::new(Workflow::named("order")).id(format!("order-{number}")).input(input))
    };
    stream::iter(0..COUNT).map(run).buffer_unordered(64).try_for_each(async |_| Ok(())).await?;
    fan_out(COUNT, 256, false).time(&engine).await?;
    engine.shutdown().await;
    Ok(())
}
