//! Throughput beside other engines, whose drivers are in `benches/peers`. A round of arcrun follows each run of a peer.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arcrun_core::{Engine, Run};
use arcrun_store::Durability;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use crate::rounds::{on_sqlite, rounded, scratch};
use crate::workloads::{self, chain};

/// A peer that takes longer is stopped, and its rate is `null`.
const PATIENCE_SECONDS: &str = "90";
const TIMED_OUT: i32 = 124;

pub async fn fan_out() -> Result<Value> {
    beside_peers("fanout", 10_000, async |engine, items| workloads::fan_out(items, 256, true).time(engine).await).await
}

pub async fn many() -> Result<Value> {
    beside_peers("many", 1_000, five_step_executions).await
}

pub async fn five_step_executions(engine: &Engine, count: usize) -> Result<f64> {
    let (run, start) = (chain("add_one", 5).prepare(engine).await?, Instant::now());
    let finish = async |run: Run| {
        ensure!(engine.run(run).await?.output == 5, "the output is wrong");
        Ok(())
    };
    stream::repeat(run).take(count).map(finish).buffer_unordered(64).try_collect::<()>().await?;
    engine.store_telemetry().await;
    Ok(start.elapsed().as_secs_f64())
}

async fn beside_peers(
    workload: &str,
    count: usize,
    seconds: impl AsyncFn(&Engine, usize) -> Result<f64>,
) -> Result<Value> {
    let (mut own, mut peers) = (Vec::new(), Vec::new());
    let mut round = async |peer| {
        let rate =
            seconds_of(peer, workload, count, scratch()?.path().join("db"))?.map(|seconds| count as f64 / seconds);
        for _ in 0..3 {
            let folder = scratch()?;
            own.push(count as f64 / seconds(&on_sqlite(folder.path(), Durability::Full)?, count).await?);
        }
        anyhow::Ok(rate)
    };
    for peer in ["langgraph", "dbos", "duroxide"] {
        peers.push((peer, round(peer).await?));
    }
    // The best runs twice more, since the ratio rests on it.
    let (best, rate) =
        peers.iter_mut().max_by_key(|(_, rate)| rate.map(|rate| rate as u64)).context("there is no peer")?;
    let rates: Option<Vec<_>> = [*rate, round(best).await?, round(best).await?].into_iter().collect();
    let best = *rate.insert(median(rates.context("no peer finished each time")?));
    let (own, peers): (_, Map<_, _>) =
        (median(own), peers.into_iter().map(|(peer, rate)| (peer.into(), rate.map(rounded).into())).collect());
    Ok(json!({"ratio": rounded(own / best), "per_second": own.round(), "peers_per_second": peers}))
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

/// `store` is a new file, or the URL of an empty database.
pub fn seconds_of(peer: &str, workload: &str, count: usize, store: impl AsRef<OsStr>) -> Result<Option<f64>> {
    let script = format!("{}/peers/{peer}_peer.py", env!("CARGO_MANIFEST_DIR"));
    let program = if peer == "duroxide" { vec!["duroxide-peer"] } else { vec!["python3", &script] };
    let mut command = Command::new("timeout");
    let output =
        command.arg(PATIENCE_SECONDS).args(program).args([workload, &count.to_string()]).arg(store).output()?;
    if output.status.code() == Some(TIMED_OUT) {
        return Ok(None);
    }
    ensure!(output.status.success(), "{peer} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Some(String::from_utf8(output.stdout)?.trim().parse()?))
}
