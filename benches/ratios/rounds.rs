//! How a ratio is taken: its two sides take turns, and the round with the median ratio is reported.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use arcrun_core::Engine;
use arcrun_store::{Durability, SqliteStore};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::workloads::builder;

/// `round` gives the numerator and the denominator, which the row holds under these names.
pub async fn median_ratio(rounds: usize, names: [&str; 2], round: impl AsyncFn() -> Result<[f64; 2]>) -> Result<Value> {
    let mut pairs = Vec::new();
    for _ in 0..rounds {
        pairs.push(round().await?);
    }
    let ratio = |[above, below]: [f64; 2]| above / below;
    pairs.sort_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
    let ([above, below], range) = (pairs[rounds / 2], [pairs[0], pairs[rounds - 1]].map(ratio).map(rounded));
    Ok(
        json!({"ratio": rounded(above / below), names[0]: rounded(above), names[1]: rounded(below), "rounds": rounds, "range": range}),
    )
}

/// A row of several parts, whose ratio is the highest of theirs.
pub fn worst<const N: usize>(parts: [(&str, Value); N]) -> Value {
    let ratio = parts.iter().filter_map(|(_, part)| part["ratio"].as_f64()).reduce(f64::max);
    [("ratio", ratio.into())].into_iter().chain(parts).collect()
}

pub fn rounded(figure: f64) -> f64 {
    (figure * 1_000.0).round() / 1_000.0
}

/// A program of the same build.
pub fn built(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).context("this program is not in a build folder")?.join(name))
}

/// Beside the build, since the system's temporary folder is often in memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(built("")?)?)
}

pub fn on_sqlite(folder: &Path, durability: Durability) -> Result<Engine> {
    Ok(builder().store(SqliteStore::open_with(folder.join("runs.db"), durability)?).build()?)
}

pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::piped()).output().with_context(|| format!("{command:?} cannot start"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The most memory that a command takes, by GNU time.
pub fn peak_mib(command: &Command) -> Result<f64> {
    let report = tempfile::NamedTempFile::new()?;
    stdout_of(
        Command::new("time")
            .args(["-f", "%M", "-o"])
            .arg(report.path())
            .arg(command.get_program())
            .args(command.get_args()),
    )?;
    Ok(rounded(std::fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0))
}

/// What this process has used so far.
pub fn cpu_nanos() -> Result<u64> {
    let threads = std::fs::read_dir("/proc/self/task")?.flatten();
    Ok(threads
        .filter_map(|thread| {
            std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        })
        .sum())
}
