//! That cost follows the work, and not the size of what is stored. Linux only, as it reads `/proc`.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arcrun_core::{Engine, ExecutionFilter, Page, Resume, Run, Status, Worker};
use arcrun_store::Durability::{Full, Normal};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::peers::five_step_executions;
use crate::rounds::{cpu_nanos, median_ratio, on_sqlite, peak_mib, rounded, scratch, worst};
use crate::workloads::{chain, fan_out};

pub const MILLION_FLAG: &str = "--million";

/// On `sync=normal`, where the disk would not hide the engine's own growth.
pub async fn growth() -> Result<Value> {
    let compile_and_run = async |engine: &Engine, nodes| {
        let (workload, start) = (chain("add_one", nodes), Instant::now());
        workload.time(engine).await.map(|_| start.elapsed().as_secs_f64())
    };
    Ok(worst([
        ("nodes", tenfold(1_000, compile_and_run).await?),
        ("items", tenfold(10_000, async |engine: &Engine, items| fan_out(items, 256, true).time(engine).await).await?),
        ("executions", tenfold(1_000, five_step_executions).await?),
    ]))
}

async fn tenfold(size: usize, seconds: impl AsyncFn(&Engine, usize) -> Result<f64>) -> Result<Value> {
    let millis = async |size| {
        let folder = scratch()?;
        seconds(&on_sqlite(folder.path(), Normal)?, size).await.map(|seconds| seconds * 1e3)
    };
    median_ratio(5, ["large_ms", "small_ms"], async || Ok([millis(size * 10).await?, millis(size).await?])).await
}

/// The journal is of 256 steps at once, the fastest that one can be written.
pub async fn resume() -> Result<Value> {
    median_ratio(5, ["resume_ms", "run_ms"], async || {
        let folder = scratch()?;
        let ran = fan_out(100_000, 256, true).then_asking().time(&on_sqlite(folder.path(), Full)?).await?;
        let start = Instant::now();
        let engine = on_sqlite(folder.path(), Full)?;
        ensure!(engine.resume(Resume::new("measured").data(1)).await?.output == 2, "the output is wrong");
        Ok([start.elapsed().as_secs_f64() * 1e3, ran * 1e3])
    })
    .await
}

pub async fn million() -> Result<Value> {
    const ALLOWED_MIB: f64 = 256.0;
    let peak = peak_mib(Command::new(std::env::current_exe()?).arg(MILLION_FLAG))?;
    Ok(json!({"ratio": rounded(peak / ALLOWED_MIB), "peak_mib": peak, "allowed_mib": ALLOWED_MIB}))
}

pub async fn run_a_million_items() -> Result<()> {
    let (folder, workload) = (scratch()?, fan_out(1_000_000, 256, false));
    let (engine, output) = (on_sqlite(folder.path(), Full)?, workload.output.clone());
    let run = workload.prepare(&engine).await?;
    drop(workload);
    let execution = engine.run(run).await?;
    ensure!(execution.output == output && execution.failure_count == 0, "the output is wrong");
    Ok(())
}

pub async fn idle() -> Result<Value> {
    let (crowded, empty) = (scratch()?, scratch()?);
    let server = on_sqlite(crowded.path(), Normal)?.start_worker(Worker::new()).await?;
    let plan = server.compile("{name: paused, flow: [input >> PIPE >> ask], config: {ask: {expires_in: 7d}}}").await?;
    let pause = async |_| {
        ensure!(server.run(Run::new(&plan)).await?.status == Status::Paused, "it did not pause");
        Ok(())
    };
    stream::iter(0..100_000).map(pause).buffer_unordered(32).try_collect::<()>().await?;
    server.shutdown().await;
    let cpu_millis = async |folder| {
        const WATCHED: Duration = Duration::from_secs(3);
        let worker = on_sqlite(folder, Full)?.start_worker(Worker::new()).await?;
        let before = cpu_nanos()?;
        tokio::time::sleep(WATCHED).await;
        let spent = cpu_nanos()?.saturating_sub(before);
        worker.shutdown().await;
        anyhow::Ok(spent as f64 / 1e6 / WATCHED.as_secs_f64())
    };
    let names = ["crowded_cpu_ms_per_s", "empty_cpu_ms_per_s"];
    median_ratio(3, names, async || Ok([cpu_millis(crowded.path()).await?, cpu_millis(empty.path()).await?])).await
}

/// A progress call and a list call, on a journal of 100,000 steps and on one of 100.
pub async fn reads() -> Result<Value> {
    const CALLS: u32 = 1_000;
    let folders = [scratch()?, scratch()?];
    let (long, short) = (on_sqlite(folders[0].path(), Normal)?, on_sqlite(folders[1].path(), Normal)?);
    fan_out(100_000, 256, false).time(&long).await?;
    fan_out(100, 256, false).time(&short).await?;
    let micros = async |engine: &Engine| {
        let start = Instant::now();
        for _ in 0..CALLS {
            let listed = engine.executions(ExecutionFilter::new(), Page::new()).await?.rows;
            ensure!(listed[0].progress == Some(engine.progress("measured").await?), "the two differ");
        }
        Ok((start.elapsed() / CALLS).as_secs_f64() * 1e6)
    };
    median_ratio(9, ["long_us", "short_us"], async || Ok([micros(&long).await?, micros(&short).await?])).await
}
