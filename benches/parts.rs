//! What each part of the engine costs: `cargo bench`. The stores' rows for Redis need its URL in `ARCRUN_BENCH_REDIS`.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should stop")]

mod workloads;

use std::time::{Duration, Instant};

use arcrun_components::{Settings, add_wasm};
use arcrun_core::internal::{Json, Templates};
use arcrun_core::store::MemoryStore;
use arcrun_core::{Engine, Run};
use arcrun_store::{Durability, RedisStore, SqliteStore};
use criterion::{Criterion, Throughput};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use workloads::{Workload, builder, chain, fan_out};

const STEPS: usize = 1_000;
const HELPER: &str = "--serve-as-helper";

fn language(criterion: &mut Criterion, runtime: &Runtime) {
    let (engine, text) = (builder().build().unwrap(), chain("add_one", STEPS).workflow.to_string());
    criterion.bench_function("compile/1000 nodes", |b| b.iter(|| runtime.block_on(engine.compile(&text)).unwrap()));
    let templates = Templates::parse(
        &json!({"to": "{{order.customer.name | upper}}", "text": "{{order.lines.length}} lines, {{order.total}}"}),
    )
    .unwrap();
    let values = Json::of(&json!({"order": {"customer": {"name": "Ada"}, "lines": [1, 2, 3], "total": 12.5}}));
    criterion.bench_function("templates/render", |b| b.iter(|| templates.render(&values).unwrap()));
}

fn steps(criterion: &mut Criterion, runtime: &Runtime) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let on_sqlite =
        |name, durability| builder().store(SqliteStore::open_with(folder.path().join(name), durability).unwrap());
    let mut stores = vec![
        ("memory", builder().store(MemoryStore::new())),
        ("sqlite normal", on_sqlite("normal.db", Durability::Normal)),
        ("sqlite full", on_sqlite("full.db", Durability::Full)),
    ];
    stores.extend(
        std::env::var("ARCRUN_BENCH_REDIS")
            .map(|url| ("redis", builder().store(runtime.block_on(RedisStore::connect(&url)).unwrap()))),
    );
    let mut group = criterion.benchmark_group("1000 steps");
    group.throughput(Throughput::Elements(STEPS as u64));
    let workloads = [("chain", chain("add_one", STEPS)), ("loop", fan_out(STEPS, 256, true))];
    let engine = builder().build().unwrap();
    for (shape, workload) in &workloads {
        let run = runtime.block_on(workload.prepare(&engine)).unwrap();
        group.bench_function(format!("{shape}/scheduler alone"), |b| {
            b.iter(|| runtime.block_on(engine.preview(run.clone())).unwrap())
        });
    }
    for (store, builder) in stores {
        let engine = builder.build().unwrap();
        let time = |workload: &Workload| Duration::from_secs_f64(runtime.block_on(workload.time(&engine)).unwrap());
        for (shape, workload) in &workloads {
            group.bench_function(format!("{shape}/{store}"), |b| {
                b.iter_custom(|runs| (0..runs).map(|_| time(workload)).sum())
            });
        }
    }
    let engine = on_sqlite("paused.db", Durability::Normal).build().unwrap();
    runtime.block_on(fan_out(STEPS, 256, false).then_asking().time(&engine)).unwrap();
    group.bench_function("replay", |b| {
        b.iter(|| assert_eq!(runtime.block_on(engine.status("measured")).unwrap().pauses.len(), 1))
    });
}

/// A whole one-step execution in memory: the first of a new engine, which compiles or starts what it needs, and a later one.
fn calls(criterion: &mut Criterion, runtime: &Runtime) {
    let store = MemoryStore::new();
    let engine =
        |settings: &Settings| arcrun_components::builder(settings.clone()).store(store.clone()).build().unwrap();
    let contract = include_str!("../arcrun-components/example-module/contract.yaml");
    let module = include_bytes!("../arcrun-components/example-module/reading_time.wasm");
    runtime.block_on(add_wasm(&engine(&Settings::restricted()), contract, module.into())).unwrap();
    let call = |engine: &Engine, node: &Value| {
        let workflow = json!({"name": "one", "flow": ["input >> PIPE >> it"], "config": {"it": node}}).to_string();
        let (run, start) = (Run::new(&runtime.block_on(engine.compile(workflow)).unwrap()).id("x"), Instant::now());
        assert_eq!(runtime.block_on(engine.run(run)).unwrap().output["data"]["words"], 3);
        start.elapsed()
    };
    let script = json!({"component": "code", "input": "a b c", "code": "return {words: input.split(' ').length};"});
    let with_helper = Settings::restricted().helper([std::env::current_exe().unwrap().as_os_str(), HELPER.as_ref()]);
    for (name, settings, node) in [
        ("wasm", Settings::restricted(), &json!({"component": "reading_time", "text": "a b c"})),
        ("code on a thread", Settings::restricted(), &script),
        ("code in a helper", with_helper, &script),
    ] {
        let warm = engine(&settings);
        criterion.bench_function(&format!("{name}/first call"), |b| {
            b.iter_custom(|runs| (0..runs).map(|_| call(&engine(&settings), node)).sum())
        });
        criterion.bench_function(&format!("{name}/later call"), |b| {
            b.iter_custom(|runs| (0..runs).map(|_| call(&warm, node)).sum())
        });
    }
}

fn main() -> std::io::Result<()> {
    if std::env::args().any(|word| word == HELPER) {
        return arcrun_components::serve_as_helper();
    }
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let (mut criterion, runtime) =
        (criterion.measurement_time(Duration::from_secs(2)).configure_from_args(), Runtime::new()?);
    for bench in [language, steps, calls] {
        bench(&mut criterion, &runtime);
    }
    criterion.final_summary();
    Ok(())
}
