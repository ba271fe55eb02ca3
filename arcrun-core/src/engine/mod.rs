//! The [`Engine`]: every operation, once. Each file here holds one of them, or a few that belong together.

mod builder;
mod caller;
mod inspect;
mod reply;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

pub use builder::EngineBuilder;
pub use inspect::ExecutionFilter;
pub use reply::Reply;

use crate::component::{ComponentKind, Registry, StoredComponent};
use crate::credentials::Credentials;
use crate::documents::{Documents, Embedder};
use crate::model::{Error, ErrorKind, Result, Skill};
use crate::report::{Execution, SinkQueue};
use crate::runtime::requests::RequestKind;
use crate::runtime::{Handle, Request, Resume, Retry, Run, Statistics};
use crate::store::{BlockStore, CheckpointStore};
use crate::telemetry::Telemetry;
use caller::Caller;

/// Compiles, runs and inspects workflows in one namespace of one store. Cheap to clone; it needs a Tokio runtime.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>, pub(crate) Caller);

pub(crate) struct Shared {
    pub checkpoints: Arc<dyn CheckpointStore>,
    pub blocks: Arc<dyn BlockStore>,
    pub embedder: Option<Box<dyn Embedder>>,
    pub registry: Arc<Registry>,
    pub kinds: Vec<Arc<dyn ComponentKind>>,
    pub built_in_skills: OnceLock<fn() -> &'static [Skill]>,
    /// By version.
    pub stored_components: Mutex<HashMap<String, Arc<StoredComponent>>>,
    /// By credential: the hosts that the operator binds it to.
    pub bound_hosts: HashMap<String, Vec<String>>,
    /// By credential: the hosts of the service that it is for.
    pub service_hosts: HashMap<String, Vec<String>>,
    pub credentials: Box<dyn Credentials>,
    pub sink: Option<SinkQueue>,

    pub stop: CancellationToken,
    pub stopped_at: OnceLock<Instant>,
    /// When a heartbeat last failed.
    pub missed_heartbeat: Mutex<Option<Instant>>,
    pub tasks: TaskTracker,
    /// The loops of workers, which only a shutdown ends.
    pub loops: TaskTracker,
    pub telemetry: Option<Telemetry>,
    /// By namespace.
    pub statistics: Mutex<HashMap<Arc<str>, Statistics>>,
    pub public_url: Option<String>,
    pub vars: Map<String, Value>,
    pub require_resume: bool,
    /// Whether its user chose a store, if only one in memory.
    pub has_store: bool,
    pub retention: Option<Duration>,
    /// By namespace.
    pub pruned_at: Mutex<HashMap<Arc<str>, Instant>>,
}

impl Engine {
    /// Starts to build an engine, with no store and no components.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// The documents of the engine's namespace, which workflows reach through the `kbdb_*` components.
    pub fn documents(&self) -> Documents {
        Documents::new(self.clone())
    }

    /// Runs a workflow until it ends or pauses. If its id is that of an unfinished execution, that one goes on.
    ///
    /// An execution that fails is still `Ok`; [`Execution::output_as`] makes an error of it. Dropping the future
    /// lets the execution go on in the background.
    pub async fn run(&self, run: Run) -> Result<Execution> {
        self.start(run).await?.wait().await
    }

    /// Answers a pause, or goes on after a crash or a breakpoint, until the execution ends or pauses again.
    ///
    /// If another process is driving it, that one gets the answer, and the execution is reported as it stands.
    pub async fn resume(&self, resume: Resume) -> Result<Execution> {
        self.start(resume).await?.wait().await
    }

    /// Runs what did not succeed in a finished execution, and whatever then has different parameters.
    pub async fn retry(&self, retry: Retry) -> Result<Execution> {
        self.start(retry).await?.wait().await
    }

    /// Like [`run`](Self::run), [`resume`](Self::resume) or [`retry`](Self::retry), but returns once the request is stored.
    pub async fn start(&self, request: impl Into<Request>) -> Result<Handle> {
        let (engine, request) = (self.clone(), request.into().0);
        let started = match request {
            RequestKind::Run(run) if run.detached => {
                return self.detach_from_caller(async move { engine.detaching().start_run(run).await }.boxed()).await;
            }
            RequestKind::Run(run) => async move { engine.start_run(run).await }.boxed(),
            RequestKind::Resume(resume) => async move { engine.start_resume(resume).await }.boxed(),
            RequestKind::Retry(retry) => async move { engine.start_retry(retry).await }.boxed(),
        };
        Ok(self.followed(self.detach_from_caller(started).await?))
    }

    /// Does work in a task of its own. A caller that gave up between a claim and its driver would leave the execution locked.
    pub(crate) async fn detach_from_caller<T: Send + 'static>(&self, work: BoxFuture<'static, Result<T>>) -> Result<T> {
        self.0.tasks.spawn(work.in_current_span()).await.unwrap_or_else(|failed| {
            Err(Error::new(
                ErrorKind::Internal,
                format!("the request's {failed}"),
                "report this as a bug; what was stored is whole",
            ))
        })
    }

    fn followed(&self, handle: Handle) -> Handle {
        let engine = self.clone();
        handle.then(|execution| async move {
            let execution = engine.follow(execution).await?;
            if let Some(sink) = &engine.0.sink {
                sink.drain().await;
            }
            Ok(execution)
        })
    }

    /// Waits until this engine drives nothing: neither what was let go, nor a child that nobody waits for.
    pub async fn idle(&self) {
        // A closed tracker still takes tasks; closing only lets `wait` return.
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    /// Stops driving for good, and leaves each execution resumable. Calls in flight get a second to finish, or
    /// their worker's [grace](Worker::grace).
    pub async fn shutdown(&self) {
        self.0.stopped_at.get_or_init(Instant::now);
        self.0.stop.cancel();
        self.0.loops.close();
        self.0.loops.wait().await;
        self.idle().await;
        self.store_telemetry().await;
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}
