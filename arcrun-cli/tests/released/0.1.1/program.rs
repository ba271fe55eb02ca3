//! A program written against what arcrun 0.1.1 added to the public API. Later versions must compile and pass it unchanged.

use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use arcrun_core::store::MemoryStore;
use arcrun_core::{
    Batch, Component, Contract, Effect, Engine, EngineBuilder, ErrorKind, Event, ExecutionEvent, ExecutionFilter,
    Failure, FileValue, Flow, Page, ProgressEvent, ProgressSink, Question, Result, Resume, Retry, Run, Span, Status,
    StepContext, StepError, Worker, Workflow, component_fn, durable_fn,
};
use arcrun_store::{PostgresStore, SqliteStore};
use serde_json::{Value, json};

const HOUR: Duration = Duration::from_secs(3600);
const REPORT: &str = r#"
name: report
flow: ["tick >> ON_SUCCESS >> write", "write >> ON_SUCCESS >> read"]
config:
  tick: {component: cron, cron_expr: "0 0 1 1 *"}
  write: {component: write, text: "{{input.text | default('none')}}"}
  read: {component: read, file: "{{write.data}}"}
output: "{{read.data}}"
"#;

async fn order(cx: Flow, lines: Vec<String>) -> Result<String, Failure> {
    let hold = async |line: String, _: StepContext| Ok(line.to_uppercase());
    let held = cx.for_each("hold", lines, hold).concurrency(2).retry(2).undo("release").await?;
    let (started, _): (SystemTime, u64) = (cx.now("now").await?, cx.scope("inner").random("luck").await?);
    assert!(started > SystemTime::UNIX_EPOCH);
    cx.race("first", |cx| cx.sleep("short", Duration::ZERO), |cx| cx.sleep("long", HOUR)).await?;
    if !cx.ask::<bool>("approve", Question::new("Ship it?")).await? {
        let decline =
            async |(), _: StepContext| Err::<(), _>(StepError::new("declined").outcome_unknown().with_detail("twice"));
        cx.step("decline", (), decline).policy(json!({"timeout": "1h"})).await?;
    }
    let carrier: String = cx.wait_event("parcel", format!("sent-{}", cx.execution_id())).timeout(HOUR).await?;
    cx.call::<()>("tell", "release", json!({})).await?;
    Ok(format!("{} by {carrier}", held.join(" ")))
}

async fn write(parameters: Value, step: StepContext) -> Result<FileValue, StepError> {
    let mut writer = step.files().create("text/plain");
    writer.write(parameters["text"].as_str().unwrap_or_default().as_bytes()).await?;
    Ok(writer.finish().await?)
}

async fn read(parameters: Value, step: StepContext) -> Result<String, StepError> {
    let file: FileValue = serde_json::from_value(parameters["file"].clone())?;
    let mut reader = step.files().open(&file.sha256).await?;
    assert_eq!((reader.file().size, step.follows_unknown_outcome()), (file.size, false));
    Ok(String::from_utf8(reader.next_chunk().await?.unwrap_or_default())?)
}

fn release() -> impl Component {
    component_fn("release".into(), async |_: Value, _| Ok(()))
}

fn builder() -> EngineBuilder {
    arcrun_components::builder(arcrun_components::Settings::restricted().allow_exec("true"))
        .component(durable_fn("order", order))
        .component(release())
        .component(component_fn(Contract::new("write", "1", Effect::Write), write))
        .component(component_fn(Contract::new("read", "1", Effect::Read), read))
        .memory_budget(256 << 20)
        .file_limit(1 << 20)
        .key_retention(HOUR)
        .event_retention(HOUR)
}

struct Ends(mpsc::Sender<(String, Status)>);

impl ProgressSink for Ends {
    fn event(&mut self, _: &ProgressEvent) {}

    fn execution(&mut self, event: &ExecutionEvent) {
        let _ = self.0.send((event.execution_id.to_string(), event.status));
    }
}

async fn orders(engine: &Engine) -> Result<()> {
    let start =
        |id: &str| Run::new(Workflow::named("order")).id(id).once(true).label("shop", "north").input(["tea", "cup"]);
    for id in ["kept", "declined", "dropped"] {
        assert_eq!(engine.run(start(id)).await?.status, Status::Paused);
    }
    assert_eq!(engine.pauses("kept", Page::new()).await?.rows.len(), 1);
    assert!(engine.send_event(Event::new("sent-kept").data("post").id("1")).await?.is_new);
    assert_eq!(engine.resume(Resume::new("kept").data(true)).await?.output, "TEA CUP by post");
    assert!(!engine.run(start("kept")).await?.is_removed());
    let details = engine.details("kept").await?;
    assert_eq!((&*details.labels["shop"], details.parent_id), ("north", None));

    let declined = engine.resume(Resume::new("declined").data(false)).await?;
    assert_eq!((declined.status, declined.undone.len()), (Status::Failed, 2));
    assert!(engine.cancel_without_undo("dropped").await?.undone.is_empty());
    assert_eq!(engine.retry(Retry::new("dropped").new_keys(true)).await?.status, Status::Paused);
    assert!(!engine.trace_history("dropped", Page::new()).await?.rows.is_empty());

    let north = || ExecutionFilter::new().label("shop", "north").since(SystemTime::UNIX_EPOCH);
    let planned = engine.start_batch(Batch::retry(north().ids(["declined"])).dry_run(true)).await?.wait().await;
    assert_eq!(planned.execution_ids, ["declined"]);
    let mut cancels = engine.start_batch(Batch::cancel(north().status(Status::Paused))).await?;
    while let Some(progress) = cancels.progress().await {
        assert!(progress.done <= progress.count);
    }
    assert_eq!((cancels.report().statuses["cancelled"], cancels.report().error_count), (1, 0));
    assert_eq!(engine.start_batch(Batch::prune(north(), HOUR)).await?.wait().await.count, 0);
    Ok(())
}

async fn reports(engine: &Engine) -> Result<()> {
    engine.for_user("ada").push(REPORT).await?;
    engine.push(&REPORT.replace("none", "nothing")).await?;
    engine.diff_versions("report", 1, 2).await?;
    assert_eq!(engine.rollback("report", 1).await?.version, 3);
    assert_eq!(engine.workflow_history("report", Page::new()).await?.rows.len(), 3);
    assert!(engine.pause_schedule("report").await?[0].paused);
    engine.resume_schedule("report").await?;
    assert!(!engine.schedules().await?[0].paused);
    let run = Run::new(Workflow::named("report")).query("page", "1").input(json!({"text": "all is well"}));
    engine.preview_with_reads(run.clone()).await?;
    assert_eq!(engine.run(run).await?.output, "all is well");
    assert_eq!(engine.statistics().workflows["report"].executions_succeeded, 1);
    Ok(())
}

async fn stores(engine: &Engine, folder: &Path) -> Result<()> {
    let [backup, copy] = ["backup.db", "copy.db"].map(|name| folder.join(name).display().to_string());
    engine.check_store().await?;
    engine.back_up(&backup).await?;
    assert_eq!(arcrun_store::copy(&backup, &copy).await?.executions, 4);
    let copied = builder().store(SqliteStore::open(&copy)?).build()?;
    assert_eq!(copied.status("kept").await?.output, "TEA CUP by post");
    assert!(PostgresStore::connect("no URL").await.is_err());

    let in_memory = builder().store(MemoryStore::new()).on_failure("report").on_pause("report").build()?;
    assert_eq!(in_memory.back_up(&backup).await.map_err(|error| error.kind()), Err(ErrorKind::NotFound));
    let worker = in_memory.start_worker(Worker::new().name("north")).await?;
    assert_eq!((worker.workers().await?.len(), worker.limits(Page::new()).await?.rows.len()), (1, 0));
    worker.shutdown().await;
    let refused = worker.run(Run::new(Workflow::named("order"))).await.map(drop);
    assert_eq!(refused.map_err(|error| error.kind()), Err(ErrorKind::ShutDown));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, spans, (ends, heard)) =
        (tempfile::tempdir()?, Arc::new(Mutex::new(Vec::<Span>::new())), mpsc::channel());
    let exported = spans.clone();
    let options = builder().sink(Ends(ends)).spans(move |span| exported.lock().expect("no step panics").push(span));
    let engine = options.store(SqliteStore::open(folder.path().join("runs.db"))?).build()?;
    orders(&engine).await?;
    reports(&engine).await?;
    stores(&engine, folder.path()).await?;
    let output = release().call(json!({}), engine.test_step()).await.map_err(|error| error.to_string())?;
    assert_eq!(output.to_json(), Some(json!({"success": true, "data": null})));
    engine.shutdown().await;

    assert!(heard.try_iter().any(|end| end == ("declined".into(), Status::Failed)));
    let spans = spans.lock().expect("no step panics");
    assert!(spans.iter().any(|span| span.name == "write" && span.attributes["arcrun.step.attempt"] == 1));
    Ok(())
}
