//! Runs one node.

use std::path::Path;

use arcrun_components::Settings;
use arcrun_core::{Credential, Credentials, Engine, Run, async_trait};
use serde_json::{Value, json};

pub const SECRET: &str = "77:canary-4f9a1c";

/// Has every credential whose name does not start with `unset`.
pub struct Vault;

#[async_trait]
impl Credentials for Vault {
    async fn get(&self, _: &str, name: &str) -> arcrun_core::Result<Option<Credential>> {
        Ok((!name.starts_with("unset"))
            .then(|| Credential::new(name, if name == "plain" { "plain-canary" } else { SECRET })))
    }
}

pub fn engine(settings: Settings) -> Engine {
    arcrun_components::builder(settings).credentials(Vault).build().unwrap()
}

/// Serves on loopback, and gives the base URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    base
}

pub fn one_node(node: &Value) -> Run {
    Run::new(json!({"name": "w", "flow": ["input >> PIPE >> it"], "config": {"it": node}}).to_string()).id("x")
}

/// The node's row in the trace, with `data` beside `output` for short, and the codes of the run's `warnings`.
pub async fn step_of(engine: &Engine, run: Run) -> Value {
    let execution = engine.run(run).await.unwrap();
    let mut step = json!(engine.step("x", "it").await.unwrap());
    step["data"] = step["output"]["data"].clone();
    step["warnings"] = execution
        .warnings
        .iter()
        .map(|warning| &*warning.code)
        .filter(|code| !["resume_degraded", "started_afresh"].contains(code))
        .collect();
    step
}

/// Stores bytes, and gives their file value.
pub async fn file(engine: &Engine, media_type: &str, bytes: &[u8]) -> Value {
    let mut writer = engine.files().create(media_type);
    writer.write(bytes).await.unwrap();
    json!(writer.finish().await.unwrap())
}

pub async fn bytes_of(engine: &Engine, file: &Value) -> Vec<u8> {
    let (mut reader, mut bytes) =
        (engine.files().open(file["$file"].as_str().expect("a file")).await.unwrap(), Vec::new());
    while let Some(chunk) = reader.next_chunk().await.unwrap() {
        bytes.extend(chunk);
    }
    bytes
}

pub fn zipped(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub async fn step_in(folder: &Path, settings: Settings, node: Value) -> Value {
    step_of(&engine(settings), one_node(&node).folder(folder)).await
}

pub async fn step(node: Value) -> Value {
    step_in(Path::new("."), Settings::personal(), node).await
}

/// Mappings in `got` may have further keys.
pub fn fits(expected: &Value, got: &Value) -> bool {
    match (expected, got) {
        (Value::Object(expected), Value::Object(got)) => {
            expected.iter().all(|(key, value)| got.get(key).is_some_and(|got| fits(value, got)))
        }
        (Value::Array(expected), Value::Array(got)) => {
            expected.len() == got.len() && expected.iter().zip(got).all(|(a, b)| fits(a, b))
        }
        _ => expected == got,
    }
}

#[track_caller]
pub fn assert_fails(step: &Value, words: &str) {
    assert!(step["error"].as_str().is_some_and(|error| error.contains(words)), "should fail with `{words}`: {step}");
}
