//! That an operation costs the same after ten times the history.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use arcrun_core::store::{CheckpointStore, Offer};
use arcrun_core::{
    Contract, Effect, Engine, ExecutionFilter, Output, Page, Run, Status, Worker, Workflow, component_fn, output_fn,
};
use arcrun_store::{Durability::Normal, SqliteStore};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::rounds::{cpu_nanos, median_ratio, on_sqlite, scratch, worst};
use crate::served::{Served, Tenant};
use crate::workloads::{builder, chain, fan_out};

/// The time of one call at ten times the size, over its time at that size.
async fn ratio<T>(calls: u32, [large, small]: &[T; 2], call: impl AsyncFn(&T) -> Result<()>) -> Result<Value> {
    let micros = async |side| {
        let start = Instant::now();
        for _ in 0..calls {
            call(side).await?;
        }
        anyhow::Ok((start.elapsed() / calls).as_secs_f64() * 1e6)
    };
    median_ratio(5, ["large_us", "small_us"], async || Ok([micros(large).await?, micros(small).await?])).await
}

/// Over HTTP: reading an execution's first pause, and answering it.
pub async fn answer() -> Result<Value> {
    let served = Served::start().await?;
    let (tenant, ask) = (served.tenant("a")?, json!({"component": "user_fill_up", "prompt": "Go on?"}));
    tenant.push("child", "ON_SUCCESS", ask.clone()).await?;
    let tenfold = async |node: Value, count| {
        let paths = [paused(&tenant, node.clone(), count * 10).await?, paused(&tenant, node, count).await?];
        ratio(10, &paths, async |path| {
            let pause_id = tenant.get(path).await?["data"]["pauses"][0]["pause_id"].take();
            let reply = tenant.post(&format!("{path}/resume"), json!({"pause_id": pause_id, "data": 1})).await?;
            ensure!(reply["data"]["status"] == "paused", "it did not pause again");
            ensure!(reply["data"]["pauses"][0]["pause_id"] != pause_id, "the pause is still open");
            Ok(())
        })
        .await
    };
    let call = json!({"component": "trigger_workflow", "workflow_name": "child"});
    Ok(worst([("items", tenfold(ask, 1_000).await?), ("children", tenfold(call, 300).await?)]))
}

/// The path of an execution in which a node has paused for each item.
async fn paused(tenant: &Tenant, mut node: Value, items: usize) -> Result<String> {
    node["policy"] = json!({"concurrency": items});
    tenant.push("parent", "FOREACH item", node).await?;
    let reply = tenant.post("/webhooks/named/parent/trigger", json!({"items": Vec::from_iter(0..items)})).await?;
    Ok(format!("/executions/{}", reply["execution_id"].as_str().context("the reply names no execution")?))
}

/// The CPU time of a worker from one step to the next, across a wait that is long enough for it to put the execution down.
pub async fn wake() -> Result<Value> {
    let sleep = output_fn(Contract::new("sleep", "1", Effect::Write), async |_: Value, _| {
        Ok(Output::data_at(SystemTime::now() + Duration::from_millis(1_100), Value::Null))
    });
    let cpu = component_fn(Contract::new("cpu", "1", Effect::Write), async |_: Value, _| Ok(cpu_nanos().ok()));
    let folder = scratch()?;
    let store = SqliteStore::open_with(folder.path().join("runs.db"), Normal)?;
    let engine = builder().component(sleep).component(cpu).store(store).build()?;
    let server = engine.start_worker(Worker::new()).await?;
    let micros = async |steps| {
        let mut workload = fan_out(steps, 256, false);
        let workflow = &mut workload.workflow;
        let nodes = ["input", "settle", "before", "sleep", "after"];
        let edges = nodes.windows(2).map(|pair| json!(pair.join(" >> ON_SUCCESS >> ")));
        workflow["flow"] = [workflow["flow"][0].clone()].into_iter().chain(edges).collect();
        for (node, component) in [("settle", "sleep"), ("before", "cpu"), ("after", "cpu")] {
            workflow["config"][node] = json!({"component": component});
        }
        workflow["output"] = json!(["{{before.data}}", "{{after.data}}"]);
        let [before, after]: [f64; 2] = server.run(workload.prepare(&server).await?).await?.output_as()?;
        anyhow::Ok((after - before) / 1e3)
    };
    let round = async || Ok([micros(100_000).await?, micros(10_000).await?]);
    let row = median_ratio(5, ["large_us", "small_us"], round).await;
    server.shutdown().await;
    row
}

/// Each call is the first of a new engine, as in another process. The pages are spread evenly over the trace.
pub async fn trace_page() -> Result<Value> {
    const PAGES: usize = 10;
    let store = async |steps| {
        let folder = scratch()?;
        fan_out(steps, 256, false).then_asking().time(&on_sqlite(folder.path(), Normal)?).await?;
        anyhow::Ok((folder, steps, std::cell::Cell::new(0)))
    };
    let stores = [store(200_000).await?, store(20_000).await?];
    let status = ratio(5, &stores, async |(folder, ..)| {
        ensure!(on_sqlite(folder.path(), Normal)?.status("measured").await?.pauses.len() == 1, "it has no pause");
        Ok(())
    });
    let page = ratio(PAGES as u32, &stores, async |(folder, steps, turn)| {
        let after = steps / PAGES * (turn.replace(turn.get() + 1) % PAGES);
        let page = Page::new().limit(100).cursor(after.to_string());
        let rows = on_sqlite(folder.path(), Normal)?.trace("measured", page).await?.rows;
        ensure!(rows.len() == 100 && rows[0].path.ends_with(&format!("[{after}]")), "the page is wrong");
        Ok(())
    });
    Ok(worst([("status", status.await?), ("page", page.await?)]))
}

/// With a queue of 100,000 executions and of 10,000, none of which the worker can run.
pub async fn trigger() -> Result<Value> {
    let folders = [scratch()?, scratch()?];
    let queues = [queue(folders[0].path(), 100_000).await?, queue(folders[1].path(), 10_000).await?];
    let trigger = ratio(100, &queues, async |(server, _)| {
        ensure!(server.run(Run::new(Workflow::named("small"))).await?.status == Status::Succeeded, "it failed");
        Ok(())
    });
    let list = ratio(100, &queues, async |(server, _)| {
        let failed = server.executions(ExecutionFilter::new().status(Status::Failed), Page::new()).await?;
        ensure!(failed.rows.is_empty(), "one has failed");
        Ok(())
    });
    let poll = ratio(100, &queues, async |(_, store)| {
        ensure!(store.due_workflows(&Offer::default()).await? == Some(Vec::new()), "one can be run");
        Ok(())
    });
    let row = worst([("trigger", trigger.await?), ("list", list.await?), ("poll", poll.await?)]);
    for (server, _) in queues {
        server.shutdown().await;
    }
    Ok(row)
}

async fn queue(folder: &Path, length: usize) -> Result<(Engine, SqliteStore)> {
    let (engine, store) = (on_sqlite(folder, Normal)?, SqliteStore::open_with(folder.join("runs.db"), Normal)?);
    let run = chain("add_one", 1).prepare(&engine).await?.detached(true);
    let enqueue = async |_| engine.run(run.clone()).await.map(drop);
    stream::iter(0..length).map(enqueue).buffer_unordered(32).try_collect::<()>().await?;
    let echo = component_fn(Contract::new("echo", "1", Effect::Write), async |parameters: Value, _| Ok(parameters));
    let other = Engine::builder().component(echo).store(store.clone()).build()?;
    other.push("{name: small, flow: [input >> PIPE >> echo]}").await?;
    Ok((other.start_worker(Worker::new().queue_limit(u64::MAX)).await?, store))
}
