//! Random workflows. None has an outcome that depends on timing, so every run of one must end alike.

use std::sync::Arc;

use fastrand::Rng;
use futures_util::FutureExt;
use serde_json::{Map, Value, json};

use super::component;
use crate::engine::Engine;
use crate::plan::Plan;
use crate::store::MemoryStore;

const DEEPEST_LOOP: usize = 2;
const DEEPEST_CHILD: usize = 2;
const RELATIONS: [&str; 10] =
    ["ON_SUCCESS", "ON_SUCCESS", "ON_SUCCESS", "PIPE", "PIPE", "PIPE", "ON_FAIL", "ON_TRUE", "ON_FALSE", "IF(branch)"];

/// Each seed has one mix, since a race needs several things of a kind at once, and an even mix seldom has them.
const MIXES: [Mix; 5] = [
    Mix { most_nodes: 6, child_percent: 0, loop_percent: 0, pause_percent: 15 },
    Mix { most_nodes: 3, child_percent: 0, loop_percent: 45, pause_percent: 10 },
    Mix { most_nodes: 2, child_percent: 45, loop_percent: 0, pause_percent: 70 },
    Mix { most_nodes: 3, child_percent: 35, loop_percent: 0, pause_percent: 0 },
    Mix { most_nodes: 4, child_percent: 13, loop_percent: 17, pause_percent: 20 },
];

#[derive(Clone, Copy)]
struct Mix {
    most_nodes: usize,
    child_percent: u8,
    loop_percent: u8,
    pause_percent: u8,
}

/// A workflow, with a store of blocks to which its children are pushed.
pub(super) struct WorkflowSet {
    pub plan: Plan,
    pub blocks: Arc<MemoryStore>,
    pub has_breakpoints: bool,
    /// Its own comes last.
    pub texts: Vec<String>,
}

impl WorkflowSet {
    pub fn of_seed(seed: u64) -> Self {
        let (mut rng, mut texts) = (Rng::with_seed(seed), Vec::new());
        let mix = rng.choice(MIXES).unwrap();
        Writer::workflow(&mut rng, &mut texts, mix, Nesting { children: 0, is_retried: false });
        let blocks = Arc::new(MemoryStore::new());
        let builder = Engine::builder().stores(blocks.clone(), blocks.clone()).telemetry(false);
        let engine = builder.components(component::both(None)).build().unwrap();
        let (own, children) = texts.split_last().unwrap();
        let compiled = async {
            for child in children {
                engine.push(child).await?;
            }
            engine.compile(own).await
        };
        let plan = compiled.now_or_never().unwrap().unwrap_or_else(|error| panic!("seed {seed}: {error:?}\n{texts:?}"));
        Self { plan, blocks, has_breakpoints: rng.u8(..100) < 5, texts }
    }
}

#[derive(Clone, Copy)]
struct Nesting {
    children: usize,
    /// Whether a step above has `policy.retry`.
    is_retried: bool,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    texts: &'a mut Vec<String>,
    mix: Mix,
    nesting: Nesting,
    flow: Vec<String>,
    config: Map<String, Value>,
}

impl<'a> Writer<'a> {
    /// Adds a workflow to `texts`, after its children, and gives its name.
    fn workflow(rng: &'a mut Rng, texts: &'a mut Vec<String>, mix: Mix, nesting: Nesting) -> String {
        let size = rng.usize(1..=if nesting.children == 0 { mix.most_nodes } else { 2 });
        let mut writer = Self { rng, texts, mix, nesting, flow: Vec::new(), config: Map::new() };
        let nodes = writer.scope("input >> PIPE", "input", size, &[]);
        let name = format!("w{}", writer.texts.len());
        let has_output = writer.rng.bool();
        let mut workflow = json!({"name": name, "flow": writer.flow, "config": writer.config});
        if has_output {
            workflow["output"] = templates(&nodes);
        }
        writer.texts.push(workflow.to_string());
        name
    }

    fn happens(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// Writes the nodes of a workflow or a loop's body. The edge `entrance` leads to the first, which reads `source`.
    fn scope(&mut self, entrance: &str, source: &str, size: usize, variables: &[String]) -> Vec<String> {
        let (mut nodes, mut late_loops) = (Vec::<String>::new(), Vec::new());
        for _ in 0..size {
            let (name, mut reads) = (format!("n{}", self.config.len()), variables.to_vec());
            if nodes.is_empty() || (variables.is_empty() && self.happens(15 + self.mix.child_percent)) {
                self.flow.push(format!("{entrance} >> {name}"));
                reads.push(source.into());
            } else {
                for _ in 0..self.rng.usize(1..=2) {
                    let (from, relation) = (self.rng.choice(&nodes).unwrap(), self.rng.choice(RELATIONS).unwrap());
                    self.flow.push(format!("{from} >> {relation} >> {name}"));
                    reads.push(from.clone());
                }
            }
            let runs_child = self.nesting.children < DEEPEST_CHILD && self.happens(self.mix.child_percent);
            let config = if runs_child { self.child(&reads) } else { self.step(&reads) };
            self.config.insert(name.clone(), config);
            if !runs_child && variables.len() < DEEPEST_LOOP && self.happens(self.mix.loop_percent) {
                // Edges that are declared after a loop wait for it, and those before it do not.
                if self.happens(70) { self.add_loop(&name, variables) } else { late_loops.push(name.clone()) }
            }
            nodes.push(name);
        }
        late_loops.iter().for_each(|source| self.add_loop(source, variables));
        nodes
    }

    fn add_loop(&mut self, source: &str, outer: &[String]) {
        let variable = format!("v{}", outer.len());
        let each = format!("FOREACH {variable} IN {source}.data.items");
        // With items at once, timing decides how many start before `max_failures` is passed, so the two never meet.
        let (relation, limit, value) = match self.rng.u8(..10) {
            0..2 => (format!("REPEAT {variable} UNTIL(branch)"), "max_iterations", 3),
            2..4 => (each, "max_failures", self.rng.u8(0..=1)),
            _ => (each, "concurrency", self.rng.u8(1..=3)),
        };
        let (size, variables) = (self.rng.usize(1..=2), [outer, &[variable]].concat());
        let body = self.scope(&format!("{source} >> {relation}"), &format!("{source}.data"), size, &variables);
        self.config[&body[0]]["policy"][limit] = value.into();
        if limit == "max_iterations" && size == 1 {
            self.config[&body[0]]["policy"]["interval"] = "1s".into();
        }
    }

    fn step(&mut self, reads: &[String]) -> Value {
        let is_pure = self.happens(25);
        let ending = match self.rng.u8(..100) {
            roll if roll < self.mix.pause_percent / 2 && !is_pure => "call_back",
            roll if roll < self.mix.pause_percent => "ask",
            88..98 => "wait",
            98.. => "hang",
            _ => "answer",
        };
        let failing = match self.rng.u8(..100) {
            // A stall could let the time-out come before the failure.
            _ if ending == "hang" => "never",
            0..12 => "for_good",
            12..26 => "in_early_attempts",
            26..50 if self.nesting.is_retried => "until_its_parent_retries",
            _ => "never",
        };
        let (component, asks_on_crash) = (if is_pure { component::PURE } else { component::EFFECT }, self.happens(12));
        let mut step = json!({
            "component": component,
            "reads": templates(reads),
            "ending": ending,
            "failing": failing,
            "asks_on_crash": asks_on_crash,
        });
        if failing == "in_early_attempts" || self.happens(10) {
            step["policy"]["retry"] = self.retry(3);
        }
        if asks_on_crash {
            step["policy"]["on_crash"] = "ask".into();
        }
        if ending == "hang" {
            step["policy"]["timeout"] = "1s".into();
        }
        step
    }

    fn child(&mut self, reads: &[String]) -> Value {
        // A retry redoes a detached child only if that has failed by then, which is a matter of timing.
        let is_detached = !self.nesting.is_retried && self.happens(30);
        let retries = !is_detached && self.happens(30);
        let nesting = Nesting { children: self.nesting.children + 1, is_retried: self.nesting.is_retried || retries };
        let mut step = json!({
            "component": "trigger_workflow",
            "workflow_name": Writer::workflow(self.rng, self.texts, self.mix, nesting),
            "input": {"reads": templates(reads)},
            "wait": !is_detached,
        });
        if retries {
            step["policy"]["retry"] = self.retry(2);
        }
        step
    }

    /// A worker keeps an execution through the shorter delay, and gives it up for the longer.
    fn retry(&mut self, most_attempts: u8) -> Value {
        json!({"attempts": self.rng.u8(2..=most_attempts), "delay": self.rng.choice(["20ms", "1200ms"])})
    }
}

fn templates(paths: &[String]) -> Value {
    paths.iter().map(|path| format!("{{{{{path}}}}}")).collect()
}
