//! What the tests share: a component that records its calls, and engines on one SQLite file.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arcrun_components::Settings;
use arcrun_core::{
    Component, Contract, Effect, Engine, EngineBuilder, Execution, Output, Page, Resume, Run, StepContext, StepError,
    output_fn,
};
use arcrun_store::{Durability, SqliteStore};
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};

#[derive(Debug, Clone)]
pub struct Call {
    pub path: String,
    pub parameters: Value,
    pub key: String,
}

#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<Call>>>);

impl Calls {
    pub fn all(&self) -> Vec<Call> {
        self.0.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.all().into_iter().map(|call| call.path).collect()
    }

    /// For each call, the number of the first call that had its key.
    pub fn key_pattern(&self) -> Vec<usize> {
        let calls = self.all();
        calls.iter().map(|call| calls.iter().position(|first| first.key == call.key).unwrap()).collect()
    }

    pub fn clear(&self) {
        self.0.lock().unwrap().clear();
    }

    pub async fn reach(&self, count: usize) {
        until(async || self.all().len() >= count).await;
    }

    /// `probe` has an effect, and gives back its parameters. Some of them steer it:
    /// `fail` fails it, `fail_times` fails the first calls of its step, `hang` never returns, `sleep_ms` returns late,
    /// `unknown_times` fails the first calls with an unknown outcome, and `reply` is taken as a URL component's reply.
    pub fn probe(&self, version: &str) -> impl Component {
        let (calls, counts) = (self.clone(), Mutex::new(std::collections::HashMap::<String, u64>::new()));
        output_fn(Contract::new("probe", version, Effect::Write), move |parameters: Value, step: StepContext| {
            let count = *counts.lock().unwrap().entry(step.path()).and_modify(|count| *count += 1).or_default();
            calls.0.lock().unwrap().push(Call {
                path: step.path(),
                parameters: parameters.clone(),
                key: step.idempotency_key(),
            });
            async move {
                if parameters["hang"] == true {
                    std::future::pending::<()>().await;
                }
                if let Some(ms) = parameters["sleep_ms"].as_u64() {
                    tokio::time::sleep(Duration::from_millis(ms)).await;
                }
                match parameters.get("reply") {
                    _ if parameters["unknown_times"].as_u64() > Some(count) => {
                        Err(StepError::new("no reply").outcome_unknown())
                    }
                    _ if parameters["fail"] == true || parameters["fail_times"].as_u64() > Some(count) => {
                        Err(StepError::new("boom"))
                    }
                    Some(reply) => Output::from_reply(reply.clone()),
                    None => Ok(Output::data(parameters)),
                }
            }
        })
    }

    pub fn builder(&self) -> EngineBuilder {
        arcrun_components::builder(Settings::restricted()).component(self.probe("1"))
    }
}

/// One SQLite file, and the calls that every engine on it makes.
pub struct World {
    pub folder: tempfile::TempDir,
    pub calls: Calls,
}

impl World {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), calls: Calls::default() }
    }

    pub fn store(&self) -> SqliteStore {
        SqliteStore::open_with(self.folder.path().join("runs.db"), Durability::Normal).unwrap()
    }

    /// A new engine, which shares nothing with the others but the file.
    pub fn engine(&self) -> Engine {
        self.calls.builder().store(self.store()).build().unwrap()
    }

    /// The call is made, and its result is never stored.
    pub async fn crash_after_the_first_call(&self, run: Run) {
        with_fault(self.calls.builder(), self.store(), Fault::DiesAt(1)).build().unwrap().run(run).await.unwrap_err();
    }

    /// The one number that a query gives.
    pub fn number(&self, select: &str) -> i64 {
        self.sql().query_row(select, [], |row| row.get(0)).unwrap()
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("runs.db")).unwrap()
    }
}

/// The text of a workflow named `w`, in which a node with no component is a probe.
pub fn workflow(flow: &[&str], config: Value) -> String {
    named("w", json!({"flow": flow, "config": config}))
}

pub fn named(name: &str, mut workflow: Value) -> String {
    workflow["name"] = name.into();
    for node in workflow["config"].as_object_mut().into_iter().flat_map(|config| config.values_mut()) {
        node.as_object_mut().unwrap().entry("component").or_insert("probe".into());
    }
    workflow.to_string()
}

pub fn one_probe(parameters: Value) -> String {
    workflow(&["input >> PIPE >> a"], json!({"a": parameters}))
}

/// The node `a`, once for each of the input's `items`.
pub fn each_item(node: Value) -> String {
    workflow(&["input >> FOREACH item >> a"], json!({"a": node}))
}

pub fn items(count: usize) -> Value {
    json!({"items": Vec::from_iter(0..count)})
}

pub fn codes(execution: &Execution) -> Vec<&str> {
    execution.warnings.iter().map(|warning| warning.code.as_str()).collect()
}

/// A run under the id `x`.
pub fn run(workflow: &str) -> Run {
    Run::new(workflow).id("x")
}

pub fn answer(execution: &Execution, path: &str) -> Resume {
    let pause = execution
        .pauses
        .iter()
        .find(|pause| pause.path == path)
        .unwrap_or_else(|| panic!("no pause at {path}: {execution:?}"));
    Resume::new(&execution.execution_id).pause(&pause.pause_id)
}

pub fn pause_paths(execution: &Execution) -> Vec<&str> {
    execution.pauses.iter().map(|pause| pause.path.as_str()).collect()
}

pub async fn statuses(engine: &Engine, id: &str) -> Value {
    let steps = engine.trace(id, Page::new()).await.unwrap().rows;
    steps.into_iter().map(|step| (step.path, json!(step.status))).collect::<serde_json::Map<_, _>>().into()
}

pub async fn until(holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never came to pass");
}

/// Mappings in `got` may have further keys, text that `expected` starts with `~` need only be contained, and
/// `$absent` forbids a key.
#[track_caller]
pub fn assert_fits(expected: &Value, got: &Value, context: &str) {
    fn fits(expected: &Value, got: Option<&Value>) -> bool {
        match (expected, got) {
            (Value::Object(expected), Some(Value::Object(got))) => {
                expected.iter().all(|(key, value)| fits(value, got.get(key)))
            }
            (Value::Array(expected), Some(Value::Array(got))) => {
                expected.len() == got.len() && expected.iter().zip(got).all(|(expected, got)| fits(expected, Some(got)))
            }
            (Value::String(part), Some(Value::String(got))) if part.starts_with('~') => got.contains(&part[1..]),
            (_, None) => expected == "$absent",
            (_, Some(got)) => expected == got,
        }
    }
    assert!(fits(expected, Some(got)), "{context}\nexpected {expected}\n     got {got}");
}

/// Stored bytes with a right checksum.
pub fn frame(position: i64, format: u8, json: &str) -> Vec<u8> {
    let checksum = crc32fast::hash(&[&position.to_le_bytes()[..], &[format], json.as_bytes()].concat());
    [&[format][..], &checksum.to_le_bytes(), json.as_bytes()].concat()
}

pub fn question() -> Value {
    json!({"component": "user_fill_up", "prompt": "Go on?"})
}
