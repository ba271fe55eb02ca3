//! The workflows that are measured. Their steps have an effect, so each is really stored, and each result is checked.

use std::time::Instant;

use anyhow::{Result, ensure};
use arcrun_core::{Contract, Effect, Engine, EngineBuilder, Output, Question, Run, component_fn, output_fn};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const FAT_BYTES: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Counter {
    count: u64,
}

pub struct Workload {
    pub workflow: Value,
    pub input: Value,
    pub output: Value,
}

/// An engine as it ships, with the components `add_one`, `add_fat` and `ask`.
pub fn builder() -> EngineBuilder {
    let contract = |id| Contract::new(id, "1", Effect::Write);
    let noise = || std::iter::repeat_with(fastrand::alphanumeric).take(FAT_BYTES).collect::<String>();
    Engine::builder()
        .component(component_fn(contract("add_one"), async |Counter { count }, _| Ok(Counter { count: count + 1 })))
        .component(component_fn(contract("add_fat"), move |Counter { count }, _| async move {
            Ok(json!({"count": count + 1, "noise": noise()}))
        }))
        .component(output_fn(contract("ask"), async |question: Question, _| Ok(Output::ask(question))))
}

/// Each step is a node of its own, which adds one to the result of the one before.
pub fn chain(component: &str, steps: usize) -> Workload {
    let name = |step: usize| if step == 0 { "input".into() } else { format!("s{step}") };
    let count = |step| format!("{{{{{}.count}}}}", name(step));
    let flow: Vec<_> = (0..steps).map(|step| format!("{} >> ON_SUCCESS >> {}", name(step), name(step + 1))).collect();
    let config: Map<_, _> =
        (0..steps).map(|step| (name(step + 1), json!({"component": component, "count": count(step)}))).collect();
    let workflow = json!({"name": "chain", "flow": flow, "config": config, "output": count(steps)});
    Workload { workflow, input: json!({"count": 0}), output: steps.into() }
}

/// A step for each item. With `collect`, the output is every result.
pub fn fan_out(items: usize, at_once: usize, collect: bool) -> Workload {
    let node =
        json!({"component": "add_one", "count": "{{item}}", "policy": {"concurrency": at_once, "collect": collect}});
    let results = || (1..=items).map(|count| json!({"success": true, "data": {"count": count}})).collect();
    Workload {
        workflow: json!({"name": "fan_out", "flow": ["input >> FOREACH item >> add"], "config": {"add": node}, "output": "{{input.results}}"}),
        input: json!({"items": Vec::from_iter(0..items)}),
        output: if collect { results() } else { json!({"length": items}) },
    }
}

impl Workload {
    /// Stops at a question after its loop, so that it leaves a long journal to go on from.
    pub fn then_asking(mut self) -> Self {
        self.workflow["flow"] =
            json!([self.workflow["flow"][0], "input >> ON_SUCCESS >> ask", "ask >> ON_SUCCESS >> last"]);
        self.workflow["config"]["last"] = json!({"component": "add_one", "count": "{{ask.data}}"});
        self.workflow["output"] = "{{last.count}}".into();
        Self { output: Value::Null, ..self }
    }

    pub async fn prepare(&self, engine: &Engine) -> Result<Run> {
        Ok(Run::new(&engine.compile(self.workflow.to_string()).await?).input(&self.input))
    }

    /// The seconds from a request to its result, without the compiling and the freeing of the plan.
    pub async fn time(&self, engine: &Engine) -> Result<f64> {
        let (run, start) = (self.prepare(engine).await?.id("measured"), Instant::now());
        let execution = engine.run(run.clone()).await?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(
            execution.output == self.output && execution.failure_count == 0,
            "it went wrong: {:?}",
            execution.failures
        );
        Ok(seconds)
    }
}
