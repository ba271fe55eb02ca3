//! An embeddable durable workflow engine. A workflow is YAML; each finished step is saved, and a run resumes after a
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
//! // After a crash, the same call resumes from the last finished item. Once that has finished, it only reports.
//! let run = Run::new(WORKFLOW).id("first").once(true).input(json!({"names": ["Ada", "Grace"]}));
//! let greeting: String = engine.run(run).await?.output_as()?;
//! assert_eq!(greeting, "Hello, Grace!");
//! # Ok(()) }
//! ```
//!
//! Start at [`Engine`]. The crate `arcrun-store` has the SQLite, PostgreSQL and Redis stores, and `arcrun-components`
//! the built-in components.

mod base;
mod catalog;
mod compile;
mod component;
mod credentials;
mod documents;
mod dry_run;
mod engine;
mod expr;
mod files;
mod journal;
mod model;
mod plan;
mod replay;
mod report;
mod runtime;
mod scheduler;
mod services;
#[cfg(test)]
mod simulation;
mod state;
pub mod store;
mod telemetry;
mod yaml;

pub use async_trait::async_trait;
pub use catalog::{Pushed, StoredWorkflow, Workflow, WorkflowRow};
pub use compile::workflow_schema;
#[cfg(feature = "schemars")]
pub use component::typed_component_fn;
pub use component::{
    Component, ComponentKind, Contract, Definition, Effect, Example, Flow, Output, Question, Step, StepContext,
    component_fn, durable_fn, output_fn,
};
pub use credentials::{Credential, CredentialRow, Credentials};
pub use documents::{
    Document, DocumentChange, DocumentFilter, Documents, Embedder, Feedback, IssueType, Ranking, SearchResult,
};
pub use dry_run::{Preview, PreviewStep, Prospect, TestResult};
pub use engine::{Engine, EngineBuilder};
pub use files::{FileReader, FileWriter, Files};
pub use model::{
    Actor, AnswerBy, Author, Diagnostic, Error, ErrorKind, ErrorMark, Failure, FileValue, ItemCounts, Listing,
    NextAction, Page, PauseKind, Progress, Result, Severity, Skill, SkillSource, Status, StepError, Usage, Warning,
};
pub use plan::Plan;
pub use report::{
    Change, Details, DiagramFormat, Diff, Execution, ExecutionEvent, ExecutionFilter, ExecutionRow, LimitWait, LogRow,
    Pause, Phase, ProgressEvent, ProgressSink, StepStatus, TraceStep,
};
pub use runtime::{
    Callback, CalledBack, Event, Handle, LimitRow, Request, Resume, Retry, Run, Sent, Span, Statistics, Worker,
    WorkerRow, WorkflowCounts,
};
pub use services::{ApiKey, Batch, BatchError, BatchHandle, BatchProgress, BatchReport, Pruned, ScheduleRow, Scope};

/// What the other arcrun crates share with this one. Like every hidden item, it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::cores::{HEAVY_BYTES, in_place};
    pub use crate::base::digest::{new_secret, same, short_hex};
    pub use crate::base::json::{Json, Kind, as_text, parse_json};
    pub use crate::base::limits::{VALUE_BYTES, WORKFLOW_BYTES};
    pub use crate::base::options::IfGiven;
    pub use crate::base::schema::{Schema, as_typed};
    pub use crate::base::text::{cut, header_text, suggest};
    pub use crate::base::time::{deserialize_duration, instant, now, parse_duration, rfc3339};
    pub use crate::catalog::NOTHING_FITS;
    pub use crate::compile::with_policy;
    pub use crate::component::{DurableFunction, HISTORY, UnparsedComponent};
    pub use crate::credentials::host_fits;
    pub use crate::documents::{rank, words_of};
    pub use crate::dry_run::Simulated;
    pub use crate::expr::{Comparison, Condition, Path, Templates, encode_component};
    pub use crate::report::{
        Asking, AttemptSpan, Backlog, Histogram, Items, Reply, Report, Sketch, SketchEdge, StatusCounts, Timeline,
        TimelineRow, Timer,
    };
    pub use crate::runtime::{LinkedQuestion, Settled};
    pub use crate::services::Delivery;
    pub use crate::state::{ShownCall, ShownTurn};
    pub use crate::store::block_kinds::DEFAULT_NAMESPACE;
    pub use crate::yaml::{checked_yaml, from_yaml, yaml_value};
}
