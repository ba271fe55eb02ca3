//! The options of an engine.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Engine;
use crate::base::budget::{self, Budget};
use crate::catalog::LocalCatalog;
use crate::component::{Component, ComponentKind};
use crate::credentials::{Credentials, NoCredentials, Vault, canonical, check_host_pattern};
use crate::documents::Embedder;
use crate::model::{Caller, Error, ErrorKind, Result, check_id};
use crate::replay::KeptStates;
use crate::report::{ProgressSink, SinkQueue};
use crate::runtime::{EVENT_RETENTION, Process, Runtime, Span, SpanSink};
use crate::services::Retention;
use crate::store::block_kinds::DEFAULT_NAMESPACE;
use crate::store::{BlockStore, CheckpointStore, MemoryStore, Store};
use crate::telemetry::Telemetry;

/// Builds an [`Engine`].
#[derive(Default)]
#[must_use]
pub struct EngineBuilder {
    checkpoints: Option<Arc<dyn CheckpointStore>>,
    blocks: Option<Arc<dyn BlockStore>>,
    catalog: LocalCatalog,
    embedder: Option<Arc<dyn Embedder>>,
    bound_hosts: HashMap<String, Vec<String>>,
    service_hosts: HashMap<String, Vec<String>>,
    credentials: Option<Box<dyn Credentials>>,
    sinks: Vec<Box<dyn ProgressSink>>,
    namespace: Option<String>,
    require_resume: bool,
    retention: Option<Duration>,
    key_retention: Option<Duration>,
    event_retention: Option<Duration>,
    on_failure: Option<String>,
    on_pause: Option<String>,
    spans: Option<SpanSink>,
    public_url: Option<String>,
    memory_budget: Option<usize>,
    file_limit: Option<u64>,
    without_telemetry: bool,
}

impl EngineBuilder {
    /// Keeps executions and blocks in this store. Without one, nothing outlives the process.
    pub fn store(self, store: impl CheckpointStore + BlockStore) -> Self {
        let store = Arc::new(store);
        self.stores(store.clone(), store)
    }

    /// Keeps executions in one store and blocks in another.
    pub fn stores(self, checkpoints: Arc<dyn CheckpointStore>, blocks: Arc<dyn BlockStore>) -> Self {
        Self { checkpoints: Some(checkpoints), blocks: Some(blocks), ..self }
    }

    /// Adds a component. Of several versions, new executions get the last, and stored ones keep their own.
    pub fn component(mut self, component: impl Component) -> Self {
        Arc::make_mut(&mut self.catalog.registry).add(Arc::new(component));
        self
    }

    /// Adds each of these components.
    pub fn components(self, components: impl IntoIterator<Item = impl Component>) -> Self {
        components.into_iter().fold(self, Self::component)
    }

    /// Says that every arcrun has the components so far, so that no worker publishes them.
    #[doc(hidden)]
    pub fn all_built_in(mut self) -> Self {
        let registry = Arc::make_mut(&mut self.catalog.registry);
        registry.built_in = registry.every_version().map(|contract| contract.id().into()).collect();
        self
    }

    /// Lets components of this kind be [published](Engine::publish) and run.
    pub fn component_kind(mut self, kind: impl ComponentKind) -> Self {
        self.catalog.kinds.push(Arc::new(kind));
        self
    }

    /// Lets workflows use only these components. A URL is allowed by itself, and all URLs by `http_endpoint`.
    pub fn allow_components(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.catalog.registry)
            .allowed
            .get_or_insert_default()
            .extend(ids.into_iter().map(Into::into));
        self
    }

    /// Lets executions start, and workers claim them, though their nodes run these programs.
    #[doc(hidden)]
    pub fn allow_programs(mut self, programs: impl IntoIterator<Item = String>) -> Self {
        Arc::make_mut(&mut self.catalog.registry).programs.extend(programs);
        self
    }

    /// Lets searches of [`Documents`](crate::Documents) go by meaning as well as by words.
    pub fn embedder(self, embedder: impl Embedder) -> Self {
        Self { embedder: Some(Arc::new(embedder)), ..self }
    }

    /// Binds a credential to a host, wherever its value comes from.
    pub fn bind_credential(mut self, name: &str, host: impl Into<String>) -> Self {
        self.bound_hosts.entry(canonical(name)).or_default().push(host.into());
        self
    }

    /// Says that a credential is for the service at a host. An agent's work may then sign in there with it.
    pub fn service_credential(mut self, name: &str, host: impl Into<String>) -> Self {
        self.service_hosts.entry(canonical(name)).or_default().push(host.into());
        self
    }

    /// Keeps credentials here. Without a keeper they come from the environment alone.
    pub fn credentials(self, credentials: impl Credentials) -> Self {
        Self { credentials: Some(Box::new(credentials)), ..self }
    }

    /// Adds a sink, which hears of each attempt, and of each execution that pauses or ends.
    pub fn sink(mut self, sink: impl ProgressSink) -> Self {
        self.sinks.push(Box::new(sink));
        self
    }

    /// Works in this namespace, and sees nothing of any other. The default is `default`.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Sets one of the operator's `vars`, which a workflow reads when it has no value of its own for the name.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.catalog.vars.insert(name.into(), value.into());
        self
    }

    /// Refuses to run without a durable store, with [`ErrorKind::ResumeUnavailable`].
    pub fn require_resume(self, required: bool) -> Self {
        Self { require_resume: required, ..self }
    }

    /// [Prunes](Engine::prune) what finished longer ago than this, when a run starts and at most once an hour.
    pub fn retention(self, keep_for: Duration) -> Self {
        Self { retention: Some(keep_for), ..self }
    }

    /// Remembers for this long that a pruned execution has run, so that a repeat of its key starts nothing; 30 days by default.
    pub fn key_retention(self, keep_for: Duration) -> Self {
        Self { key_retention: Some(keep_for), ..self }
    }

    /// Keeps each [event](Engine::send_event) that this engine sends for this long; 7 days by default.
    pub fn event_retention(self, keep_for: Duration) -> Self {
        Self { event_retention: Some(keep_for), ..self }
    }

    /// Runs the pushed workflow of this name when an execution fails here, unless its workflow has an `on_failure` of its own.
    pub fn on_failure(self, workflow: impl Into<String>) -> Self {
        Self { on_failure: Some(workflow.into()), ..self }
    }

    /// Runs the pushed workflow of this name for each question that is asked here, unless its workflow has an `on_pause`.
    pub fn on_pause(self, workflow: impl Into<String>) -> Self {
        Self { on_pause: Some(workflow.into()), ..self }
    }

    /// Traces each execution, and gives `export` each span once its end is stored. It must not block.
    pub fn spans(self, export: impl Fn(Span) + Send + Sync + 'static) -> Self {
        Self { spans: Some(Box::new(export)), ..self }
    }

    /// Lets the executions and steps in flight take about this many bytes of memory in all; 1 GiB by default.
    ///
    /// Work waits until there is room for it. A step that would take more than three quarters of the budget fails, and says so.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: Some(bytes), ..self }
    }

    /// Refuses to store a [file](crate::Files) of more than this many bytes; 2 GiB by default.
    pub fn file_limit(self, bytes: u64) -> Self {
        Self { file_limit: Some(bytes), ..self }
    }

    /// Says where others reach the engine's HTTP routes. Links to questions go there, and URL components are sent a `callback_url`.
    pub fn public_url(self, url: impl AsRef<str>) -> Self {
        Self { public_url: Some(url.as_ref().trim_end_matches('/').into()), ..self }
    }

    /// Switches [telemetry](Engine::telemetry) on, as it is by default, or off. It never leaves the store.
    pub fn telemetry(self, is_on: bool) -> Self {
        Self { without_telemetry: !is_on, ..self }
    }

    /// Makes the engine, or says which option is wrong.
    pub fn build(self) -> Result<Engine> {
        let namespace = self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        check_id("a namespace", namespace)?;
        if self.public_url.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            let next = "write it like https://flows.example.com";
            return Err(Error::new(ErrorKind::Invalid, "`public_url` is not an HTTP address", next));
        }
        let memory_budget = self.memory_budget.unwrap_or(budget::DEFAULT_BYTES);
        if memory_budget < budget::LEAST_BYTES {
            let message = format!("`memory_budget` is at least {} MiB", budget::LEAST_BYTES >> 20);
            return Err(Error::new(
                ErrorKind::Invalid,
                message,
                "give it about half of the memory that the process may use",
            ));
        }
        self.bound_hosts.values().flatten().try_for_each(|host| check_host_pattern(host))?;
        let sinks = self.sinks.into_iter().map(SinkQueue::start).collect::<Result<_, _>>().map_err(|error| {
            Error::new(
                ErrorKind::Internal,
                format!("the sink's thread cannot start: {error}"),
                "raise the limit on threads",
            )
        })?;
        let has_store = self.checkpoints.is_some();
        let store = Store::new(
            self.checkpoints.unwrap_or_else(|| Arc::new(MemoryStore::new())),
            self.blocks.unwrap_or_else(|| Arc::new(MemoryStore::new())),
            namespace,
        );
        let process = Process {
            catalog: self.catalog,
            vault: Vault {
                keeper: self.credentials.unwrap_or_else(|| Box::new(NoCredentials)),
                bound_hosts: self.bound_hosts,
                service_hosts: self.service_hosts,
            },
            embedder: self.embedder,
            telemetry: Telemetry::new(store.clone(), !self.without_telemetry).into(),
            sinks,
            public_url: self.public_url,
            require_resume: self.require_resume,
            file_limit: self.file_limit.unwrap_or(crate::files::DEFAULT_LIMIT),
            event_retention: self.event_retention.unwrap_or(EVENT_RETENTION).max(Duration::from_millis(1)),
            on_failure: self.on_failure,
            on_pause: self.on_pause,
            spans: self.spans,
            outlines: Default::default(),
            has_store,
            budget: Budget::new(memory_budget),
            cores: Default::default(),
            kept: KeptStates::new(memory_budget / 8),
            shutdown: Default::default(),
            tasks: Default::default(),
            worker_loops: Default::default(),
            missed_heartbeat: Default::default(),
            statistics: Default::default(),
        };
        Ok(Engine {
            runtime: Runtime { store, process: process.into(), worker: None, within: Default::default() },
            caller: Caller::default(),
            health: Arc::default(),
            retention: Retention::new(self.retention, self.key_retention).into(),
        })
    }
}

impl std::fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EngineBuilder").finish_non_exhaustive()
    }
}
