//! Runs executions: starts, resumes, retries and cancels them, and decides which process drives each.
//!
//! The driver lives here too, since a step that runs a child starts an execution in its turn.

mod callbacks;
mod cancel;
mod children;
mod crashes;
mod creation;
mod dispatch;
pub(crate) mod driver;
mod events;
mod handle;
mod hints;
mod host;
mod lease;
mod limits;
mod links;
mod messages;
mod needs;
mod once;
mod permits;
mod presence;
mod removal;
mod requests;
mod resume;
mod retry;
mod run;
mod sessions;
mod spans;
mod statistics;
mod waiting;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

pub use callbacks::{Callback, CalledBack};
pub(crate) use crashes::Suspect;
pub(crate) use creation::Launch;
pub(crate) use dispatch::Initiator;
pub(crate) use events::EVENT_RETENTION;
pub use events::{Event, Sent};
pub use handle::Handle;
pub(crate) use lease::Lease;
pub use limits::LimitRow;
pub use links::{LinkedQuestion, Settled};
pub(crate) use needs::SET_ASIDE;
pub(crate) use permits::{Lane, Permit};
pub use presence::WorkerRow;
pub use requests::{Request, Resume, Retry, Run};
pub(crate) use resume::schema_violation;
pub use spans::Span;
pub(crate) use spans::SpanSink;
pub use statistics::{Statistics, WorkflowCounts};
pub use worker::Worker;
pub(crate) use worker::WorkerState;

use requests::RequestKind;

use crate::base::budget::{Account, Budget};
use crate::base::cores::{self, Cores};
use crate::base::json::Json;
use crate::base::shutdown::Shutdown;
use crate::catalog::{Catalog, LocalCatalog};
use crate::credentials::Vault;
use crate::documents::Embedder;
use crate::files::{Files, Holder};
use crate::model::{Caller, Error, ErrorKind, Result, check_id};
use crate::replay::KeptStates;
use crate::report::{Outlines, Reports, SinkQueue};
use crate::store::{Claim, Store, StoreRetry};
use crate::telemetry::Telemetry;

/// Runs the executions of one namespace. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Runtime {
    pub store: Store,
    pub process: Arc<Process>,
    /// The worker that it runs in, if any.
    pub worker: Option<Arc<WorkerState>>,
    pub within: Within,
}

/// What a runtime knows of the execution that it works for. A caller's knows of none.
#[derive(Clone, Default)]
pub(crate) struct Within {
    pub workflow: Option<Arc<str>>,
    /// The call that waits for the executions which it drives. Their memory counts as part of that call's.
    pub call: Option<Account>,
    /// The claim under which that call was made.
    pub claim: Option<Arc<Claim>>,
    /// Cancelled once one of them stores a result, and is past the calls that a crash cut off. See [`Suspect`].
    pub first_progress: Option<CancellationToken>,
}

/// What one built engine has, whatever the namespace.
pub(crate) struct Process {
    pub catalog: LocalCatalog,
    pub vault: Vault,
    pub embedder: Option<Arc<dyn Embedder>>,
    pub telemetry: Arc<Telemetry>,
    pub sinks: Vec<SinkQueue>,
    pub public_url: Option<String>,
    pub require_resume: bool,
    pub file_limit: u64,
    pub event_retention: Duration,
    /// The hook of every workflow that names none.
    pub on_failure: Option<String>,
    pub on_pause: Option<String>,
    pub spans: Option<SpanSink>,
    /// Whether its user chose a store, if only one in memory.
    pub has_store: bool,

    pub budget: Arc<Budget>,
    pub cores: Cores,
    pub kept: KeptStates,
    pub outlines: Outlines,
    pub shutdown: Shutdown,
    /// Requests and drivers.
    pub tasks: TaskTracker,
    /// The loops of workers, which only a shutdown ends.
    pub worker_loops: TaskTracker,
    /// When a heartbeat last failed.
    pub missed_heartbeat: Mutex<Option<Instant>>,
    /// By namespace.
    pub statistics: Mutex<HashMap<Arc<str>, Statistics>>,
}

impl Runtime {
    pub fn catalog(&self) -> Catalog<'_> {
        Catalog { store: &self.store, local: &self.process.catalog, telemetry: &self.process.telemetry }
    }

    pub fn reports(&self) -> Reports<'_> {
        Reports {
            store: &self.store,
            kept: &self.process.kept,
            budget: &self.process.budget,
            outlines: &self.process.outlines,
        }
    }

    pub fn files(&self) -> Files {
        Files::new(self.store.clone(), self.process.file_limit, self.process.tasks.clone())
    }

    /// Keeps the files in these values for as long as an execution is stored.
    async fn hold_files(&self, id: &str, incarnation: &str, values: &[&Json]) -> Result<()> {
        let (files, holder) = (self.files(), Holder::execution(id, incarnation));
        Box::pin(files.hold(values, &holder)).await.map_err(|fault| Error::in_execution(id, fault))
    }

    pub fn in_namespace(&self, namespace: &str) -> Result<Self> {
        check_id("a namespace", namespace)?;
        Ok(Self { store: self.store.in_namespace(namespace), ..self.clone() })
    }

    /// The same runtime for work that nobody could ask for again, such as a driver's.
    pub fn with_retries(&self) -> Self {
        // A worker that gave up at a full disk would drop a result, and at once run the step again.
        let retry = StoreRetry {
            waits_for_operator: self.is_worker(),
            shutdown: self.process.shutdown.clone(),
            grace: self.grace(),
        };
        let (process, worker, within) = (self.process.clone(), self.worker.clone(), self.within.clone());
        Self { store: self.store.with_retry(Some(retry)), process, worker, within }
    }

    /// Stores a request, and gives the handle of its execution.
    pub async fn start(&self, request: Request, caller: Caller) -> Result<Handle> {
        if self.process.shutdown.has_begun() {
            let next = "send the request to another process, or build a new engine; nothing was stored";
            return Err(Error::new(ErrorKind::ShutDown, "the engine has shut down", next));
        }
        let (runtime, is_heavy) = (self.clone(), request.bytes() >= cores::HEAVY_BYTES);
        let is_detached = matches!(&request.0, RequestKind::Run(run) if run.detached);
        let started = match request.0 {
            RequestKind::Run(run) => async move { runtime.start_run(run, &caller).await }.boxed(),
            RequestKind::Resume(resume) => async move { runtime.start_resume(resume, &caller).await }.boxed(),
            RequestKind::Retry(retry) => async move { runtime.start_retry(retry, caller.author).await }.boxed(),
        };
        let handle = self.in_own_task(cores::polled_in_place(move || is_heavy, started).boxed()).await?;
        Ok(if is_detached { handle } else { self.followed(handle) }.for_caller(self))
    }

    /// A caller that gave up between a claim and its driver would leave the execution locked, so no caller can stop `work`.
    async fn in_own_task<T: Send + 'static>(&self, work: BoxFuture<'static, Result<T>>) -> Result<T> {
        self.process.tasks.spawn(work.in_current_span()).await.unwrap_or_else(|failed| {
            let next = "report this as a bug; nothing stored is lost";
            Err(Error::new(ErrorKind::Internal, format!("the request's {failed}"), next))
        })
    }

    pub async fn idle(&self) {
        // A closed tracker still takes tasks; closing only lets `wait` return.
        self.process.tasks.close();
        self.process.tasks.wait().await;
    }

    pub async fn shutdown(&self) {
        self.process.shutdown.begin();
        self.process.worker_loops.close();
        self.process.worker_loops.wait().await;
        self.idle().await;
        self.process.telemetry.flush().await;
        join_all(self.process.sinks.iter().map(SinkQueue::shut_down)).await;
    }
}
