//! An embeddable durable workflow engine. A workflow is YAML; each finished step is saved, and a run goes on after a
//! crash or a pause without redoing finished work.
//!
//! ```
//! use arcrun_core::{Contract, Effect, Engine, Run, component_fn};
//! use arcrun_store::SqliteStore;
//! use serde_json::json;
//!
//! const WORKFLOW: &str = r#"
//! name: greet
//! flow: ["input >> FOREACH name >> hello"]
//! config:
//!   hello: {component: greeter, who: "{{name}}"}
//! output: "{{input.results.1.data}}"
//! "#;
//!
//! #[derive(serde::Deserialize)]
//! struct Greeting { who: String }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("runs.db");
//! let greeter = component_fn(Contract::new("greeter", "1", Effect::Write), |to: Greeting, _step| async move {
//!     Ok(format!("Hello, {}!", to.who))
//! });
//! let engine = Engine::builder().store(SqliteStore::open(path)?).component(greeter).build()?;
//!
//! // After a crash, the same call goes on from the last finished item.
//! let run = Run::new(WORKFLOW).id("first").input(json!({"names": ["Ada", "Grace"]}));
//! let greeting: String = engine.run(run).await?.output_as()?;
//! assert_eq!(greeting, "Hello, Grace!");
//! # Ok(()) }
//! ```
//!
//! Start at [`Engine`]. The crate `arcrun-store` has the SQLite and Redis stores, and `arcrun-components` the built-in
//! components.

mod compile;
mod component;
mod credentials;
mod cron;
mod digest;
mod documents;
mod driver;
mod dry_run;
mod engine;
mod error;
mod expr;
mod journal;
mod json;
mod limits;
mod options;
mod plan;
mod reply;
mod report;
mod scheduler;
mod schema;
#[cfg(test)]
mod simulation;
mod sink;
mod state;
pub mod store;
mod text;
mod time;
mod trust;
mod yaml;

pub use async_trait::async_trait;
pub use compile::{Diagnostic, Severity, workflow_schema};
pub use component::{
    AnswerBy, Component, ComponentKind, Contract, Definition, Effect, Example, Output, Question, StepContext,
    StepError, component_fn, output_fn,
};
pub use credentials::{Credential, CredentialRow, Credentials};
pub use documents::{
    Document, DocumentChange, DocumentFilter, Documents, Embedder, Feedback, IssueType, Ranking, SearchResult,
};
pub use dry_run::{Preview, PreviewStep, Prospect, TestResult};
pub use engine::{
    ApiKey, Callback, CalledBack, Engine, EngineBuilder, ExecutionFilter, Handle, Pruned, Pushed, Request, Resume,
    Retry, Run, Scope, Skill, SkillSource, Statistics, StoredWorkflow, Worker, Workflow, WorkflowRow,
};
pub use error::{Error, ErrorKind, NextAction, Result};
pub use plan::Plan;

pub use report::{
    Change, DiagramFormat, Diff, Execution, ExecutionRow, Failure, ItemCounts, Listing, LogRow, Page, Pause, PauseKind,
    Progress, Status, StepStatus, TraceStep, Warning,
};
pub use sink::{Phase, ProgressEvent, ProgressSink};
pub use trust::Author;

/// What the other arcrun crates share with this one. Like every hidden item, it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::credentials::host_fits;
    pub use crate::documents::rank;
    pub use crate::expr::{Comparison, Condition, Path, Templates, encode_component};
    pub use crate::json::{as_text, parse_json};
    pub use crate::limits::{VALUE_BYTES, WORKFLOW_BYTES};
    pub use crate::options::{IfGiven, even_if_null};
    pub use crate::reply::Reply;
    pub use crate::schema::{Schema, as_typed};
    pub use crate::text::{cut, suggest};
    pub use crate::time::{deserialize_duration, parse_duration};
    pub use crate::yaml::{checked_yaml, from_yaml};
}

use internal::{Schema, from_yaml};
