//! What a limit adds to a step, and that a wake-up costs the same however many others wait.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arcrun_core::{
    Contract, Effect, Engine, Event, Output, Resume, Run, Status, Worker, Workflow, component_fn, output_fn,
};
use arcrun_store::{Durability, SqliteStore};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

use crate::rounds::{median_ratio, on_sqlite, scratch, worst};
use crate::workloads::{builder, chain};

const STEPS: usize = 1_000;

/// A chain whose steps are under a limit that is never full, over a plain one.
pub async fn limited() -> Result<Value> {
    let micros = async |limit: Option<&Value>| {
        let (folder, mut workload) = (scratch()?, chain("add_one", STEPS));
        for (node, limit) in workload.workflow["config"]
            .as_object_mut()
            .into_iter()
            .flat_map(|config| config.values_mut())
            .zip(limit.iter().cycle())
        {
            node["policy"] = json!({"limit": limit});
        }
        anyhow::Ok(workload.time(&on_sqlite(folder.path(), Durability::Full)?).await? * 1e6 / STEPS as f64)
    };
    let ratio = async |limit: Value| {
        median_ratio(7, ["limited_us", "plain_us"], async || Ok([micros(Some(&limit)).await?, micros(None).await?]))
            .await
    };
    Ok(worst([
        ("concurrency", ratio(json!({"key": "api", "concurrency": 10})).await?),
        ("rate", ratio(json!({"key": "api", "rate": "1000000/s"})).await?),
        ("own_keys", ratio(json!({"concurrency": 10})).await?),
    ]))
}

/// A worker, beside executions of which half wait for events and half for limits.
struct Crowd {
    server: Engine,
    /// When each step `mark` ran.
    marks: Mutex<mpsc::UnboundedReceiver<Instant>>,
    turn: Cell<usize>,
}

/// From sending an event, or from the answer that ends a holder, to the next step of the execution that waited.
pub async fn signal() -> Result<Value> {
    const WAKE_UPS: usize = 20;
    let folders = [scratch()?, scratch()?];
    let crowds = [Crowd::gather(folders[0].path(), 100_000).await?, Crowd::gather(folders[1].path(), 100).await?];
    let ratio = async |is_event| {
        let micros = async |crowd: &Crowd| {
            let times: Vec<_> = stream::iter(0..WAKE_UPS).then(|_| crowd.wake_one(is_event)).try_collect().await?;
            anyhow::Ok(times.iter().sum::<Duration>().as_secs_f64() * 1e6 / WAKE_UPS as f64)
        };
        median_ratio(5, ["large_us", "small_us"], async || Ok([micros(&crowds[0]).await?, micros(&crowds[1]).await?]))
            .await
    };
    let row = worst([("event", ratio(true).await?), ("place", ratio(false).await?)]);
    for crowd in crowds {
        crowd.server.shutdown().await;
    }
    Ok(row)
}

impl Crowd {
    async fn gather(folder: &Path, waiting: usize) -> Result<Self> {
        const KEYS: usize = 10;
        let (marked, marks) = mpsc::unbounded_channel();
        let mark = component_fn(Contract::new("mark", "1", Effect::Write), move |_: Value, _| {
            std::future::ready(Ok(marked.send(Instant::now()).is_ok()))
        });
        let listen = output_fn(Contract::new("listen", "1", Effect::Pure), async |parameters: Value, _| {
            Output::event(parameters["name"].as_str().unwrap_or_default().into(), Duration::ZERO)
        });
        let store = SqliteStore::open_with(folder.join("runs.db"), Durability::Normal)?;
        let engine = builder().component(mark).component(listen).store(store).build()?;
        let limit = json!({"key": "{{input}}", "concurrency": 1});
        for workflow in [
            json!({"name": "listener", "flow": ["listen >> PIPE >> mark"], "config": {"listen": {"name": "{{input}}"}}}),
            json!({"name": "holder", "limit": limit, "flow": ["input >> PIPE >> ask"]}),
            json!({"name": "waiter", "limit": limit, "flow": ["input >> PIPE >> mark"]}),
        ] {
            engine.push(&workflow.to_string()).await?;
        }
        let server = engine.start_worker(Worker::new().queue_limit(u64::MAX)).await?;
        let crowd = Self { server, marks: marks.into(), turn: Cell::new(0) };
        for key in 0..KEYS {
            crowd.start("holder", format!("other-{key}")).await?;
        }
        let start = |number: usize| match number % 2 {
            0 => crowd.start("listener", format!("other-{number}")),
            _ => crowd.start("waiter", format!("other-{}", number / 2 % KEYS)),
        };
        stream::iter(0..waiting).map(start).buffer_unordered(32).try_for_each(async |_| Ok(())).await?;
        crowd.settle().await?;
        Ok(crowd)
    }

    async fn start(&self, workflow: &str, input: String) -> Result<String> {
        let run = Run::new(Workflow::named(workflow)).input(input).detached(workflow == "waiter");
        Ok(self.server.run(run).await?.execution_id)
    }

    /// Waits until the worker has put everything down.
    async fn settle(&self) -> Result<()> {
        while self.server.queue_depth().await? > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        tokio::time::sleep(Duration::from_millis(30)).await;
        Ok(())
    }

    async fn wake_one(&self, is_event: bool) -> Result<Duration> {
        let name = format!("measured-{}", self.turn.replace(self.turn.get() + 1));
        let holder = if is_event { None } else { Some(self.start("holder", name.clone()).await?) };
        let waiter = self.start(if is_event { "listener" } else { "waiter" }, name.clone()).await?;
        self.settle().await?;
        let began = Instant::now();
        match holder {
            Some(holder) => drop(self.server.start(Resume::new(holder).data(true)).await?),
            None => drop(self.server.send_event(Event::new(name)).await?),
        }
        let marked = self.marks.lock().await.recv().await.context("no step ran")?;
        anyhow::ensure!(
            marked > began && self.server.wait(&waiter).await?.status == Status::Succeeded,
            "it did not wait"
        );
        Ok(marked - began)
    }
}
