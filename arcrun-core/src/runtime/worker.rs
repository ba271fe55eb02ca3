//! A worker's options, and what it keeps while it runs. The loop that uses them is `services::worker`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Runtime;
use super::dispatch::QueueCount;
use super::permits::Permits;
use crate::model::{Error, ErrorKind, Result};
use crate::store::Offer;

const LEASE: Duration = Duration::from_secs(30);
/// As good as any longer time, and it can be added to any clock.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
const MOST_CONCURRENCY: usize = usize::MAX >> 3;
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
/// For an engine that is no worker.
const GRACE: Duration = Duration::from_secs(1);

/// How a worker works. See [`Engine::start_worker`](crate::Engine::start_worker).
#[derive(Debug, Clone)]
#[must_use]
pub struct Worker {
    pub(super) name: Option<String>,
    pub(super) concurrency: usize,
    lease: Duration,
    grace: Duration,
    pub(super) queue_limit: u64,
    in_every_namespace: bool,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            name: None,
            concurrency: 64,
            lease: LEASE,
            grace: Duration::from_secs(10),
            queue_limit: 10_000,
            in_every_namespace: false,
        }
    }
}

impl Worker {
    /// A worker for the engine's own namespace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Drives at most this many executions at once; 64 by default. One that sleeps or is paused does not count.
    ///
    /// Namespaces and workflows take turns. Of more than 16 places, one workflow leaves a few free for the others.
    pub fn concurrency(self, executions: usize) -> Self {
        Self { concurrency: executions, ..self }
    }

    /// Lets others take over after this long without a heartbeat; 30 s by default. A step may take much longer.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.min(FOR_EVER), ..self }
    }

    /// Gives the calls in flight this long to finish at a [shutdown](crate::Engine::shutdown); 10 s by default.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: grace.min(FOR_EVER), ..self }
    }

    /// Refuses a new run with [`ErrorKind::RateLimited`] while this many of its namespace wait; 10,000 by default.
    pub fn queue_limit(self, executions: u64) -> Self {
        Self { queue_limit: executions, ..self }
    }

    /// Says how the [list of workers](crate::Engine::workers) calls it, such as by its host and process.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Works for every namespace of the store.
    pub fn in_every_namespace(self, in_every_namespace: bool) -> Self {
        Self { in_every_namespace, ..self }
    }

    fn check(&self) -> Result<()> {
        if !(1..=MOST_CONCURRENCY).contains(&self.concurrency) {
            let message = format!("a worker cannot run {} executions at once", self.concurrency);
            return Err(Error::new(ErrorKind::Invalid, message, "choose a concurrency such as 64"));
        }
        if self.lease < SHORTEST_LEASE {
            return Err(Error::new(ErrorKind::Invalid, "a lease is at least 100ms", "choose a lease such as 30s"));
        }
        Ok(())
    }
}

/// A running worker.
pub(crate) struct WorkerState {
    pub options: Worker,
    pub offer: Offer,
    pub permits: Arc<Permits>,
    /// Held by the one [suspect](super::Suspect) that may run.
    pub suspects: Arc<tokio::sync::Mutex<()>>,
    /// By namespace.
    pub(super) queues: Mutex<HashMap<Arc<str>, QueueCount>>,
}

impl Runtime {
    pub(crate) fn new_worker(&self, options: Worker) -> Result<WorkerState> {
        options.check()?;
        self.check_durability()?;
        let namespace = (!options.in_every_namespace).then(|| self.store.namespace().to_string());
        let offer = Offer { namespace, abilities: self.abilities(), workflow: None };
        Ok(WorkerState {
            offer,
            permits: Permits::new(options.concurrency),
            options,
            suspects: Arc::default(),
            queues: Mutex::default(),
        })
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.worker.is_some()
    }

    pub(crate) fn lease(&self) -> Duration {
        self.worker.as_ref().map_or(LEASE, |worker| worker.options.lease)
    }

    pub(crate) fn grace(&self) -> Duration {
        self.worker.as_ref().map_or(GRACE, |worker| worker.options.grace)
    }
}
