//! arcrun for Python beside DBOS and LangGraph. All have Python steps, and sync each to SQLite.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::peers::seconds_of;
use crate::rounds::{median_ratio, rounded, scratch};

const PEERS: [&str; 2] = ["dbos", "langgraph"];

pub async fn chain() -> Result<Value> {
    beside_the_better(5, |peer| Ok(seconds(peer, "chain", 1_000)? * 1e3)).await
}

pub async fn fan_out() -> Result<Value> {
    beside_the_better(3, |peer| Ok(seconds(peer, "fanout", 10_000)? * 1e3)).await
}

/// A whole process, from the interpreter's start to its exit.
pub async fn cold() -> Result<Value> {
    beside_the_better(9, |peer| {
        let start = Instant::now();
        seconds(peer, "chain", 3).map(|_| start.elapsed().as_secs_f64() * 1e3)
    })
    .await
}

fn seconds(peer: &str, workload: &str, count: usize) -> Result<f64> {
    seconds_of(peer, workload, count, scratch()?.path().join("db"))?.with_context(|| format!("{peer} did not finish"))
}

/// Each peer runs once, and the better one then takes turns with arcrun.
async fn beside_the_better(rounds: usize, millis: impl Fn(&str) -> Result<f64>) -> Result<Value> {
    let first = [millis(PEERS[0])?, millis(PEERS[1])?];
    let better = PEERS[usize::from(first[1] < first[0])];
    let mut row =
        median_ratio(rounds, ["peer_ms", "arcrun_ms"], async || Ok([millis(better)?, millis("arcrun")?])).await?;
    row["first_runs_ms"] = PEERS.into_iter().zip(first.map(rounded)).collect();
    Ok(row)
}
