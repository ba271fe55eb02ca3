//! The worker loop: it adopts the executions that were handed over, as they fall due.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use crate::base::time;
use crate::engine::Engine;
use crate::model::{Error, ErrorKind, Result};
use crate::runtime::Lease;
use crate::store::{Claim, Commit, Offer};

const LEASE: Duration = Duration::from_secs(30);
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
/// For an engine that is no worker.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);
/// A need that no worker offers.
pub(crate) const SET_ASIDE: &str = "a resume by hand";

/// How a worker works. See [`Engine::start_worker`].
#[derive(Debug, Clone)]
#[must_use]
pub struct Worker {
    concurrency: usize,
    lease: Duration,
    grace: Duration,
    pub(crate) queue_limit: u64,
    in_every_namespace: bool,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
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
    pub fn concurrency(self, executions: usize) -> Self {
        Self { concurrency: executions, ..self }
    }

    /// Lets others take over after this long without a heartbeat; 30 s by default. A step may take much longer.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Gives the calls in flight this long to finish at a [shutdown](Engine::shutdown); 10 s by default.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Refuses a new run with [`ErrorKind::RateLimited`] while this many of its namespace wait; 10,000 by default.
    pub fn queue_limit(self, executions: u64) -> Self {
        Self { queue_limit: executions, ..self }
    }

    /// Works for every namespace of the store.
    pub fn in_every_namespace(self, in_every_namespace: bool) -> Self {
        Self { in_every_namespace, ..self }
    }

    fn check(&self) -> Result<()> {
        if !(1..=Semaphore::MAX_PERMITS).contains(&self.concurrency) {
            let message = format!("a worker cannot drive {} executions at once", self.concurrency);
            return Err(Error::new(ErrorKind::Invalid, message, "choose a concurrency such as 64"));
        }
        if self.lease < SHORTEST_LEASE {
            return Err(Error::new(ErrorKind::Invalid, "a lease is at least 100ms", "choose a lease such as 30s"));
        }
        Ok(())
    }
}

/// A worker at work.
pub(crate) struct WorkerState {
    pub worker: Worker,
    pub offer: Offer,
    permits: Arc<Semaphore>,
}

impl WorkerState {
    pub fn free_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().ok()
    }
}

impl Engine {
    /// Starts a worker in the background. Until the [shutdown](Self::shutdown), it drives the executions that were handed
    /// to workers and whose components it has, fires their timers, and starts each tick of a stored `cron` workflow.
    ///
    /// It gives the engine for a server to use: what that one starts is handed over too, so any worker goes on with it
    /// after a crash.
    pub async fn start_worker(&self, worker: Worker) -> Result<Self> {
        worker.check()?;
        self.check_durability()?;
        let namespace = (!worker.in_every_namespace).then(|| self.namespace().into());
        let (offer, permits) =
            (Offer { namespace, abilities: self.abilities() }, Semaphore::new(worker.concurrency).into());
        let worker_state = Arc::new(WorkerState { worker, offer, permits });
        let engine = self.with(|caller| caller.worker_state = Some(worker_state.clone()));
        let (presence, own) = (engine.announce(&worker_state.offer).await?, engine.with_retries());
        self.0.loops.spawn(async move {
            tokio::join!(
                own.stay_announced(&worker_state.offer, presence),
                own.work(&worker_state),
                own.keep_schedules(&worker_state.offer)
            )
        });
        Ok(engine)
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.1.worker_state.is_some()
    }

    pub(crate) fn lease(&self) -> Duration {
        self.1.worker_state.as_ref().map_or(LEASE, |worker_state| worker_state.worker.lease)
    }

    pub(crate) fn grace(&self) -> Duration {
        self.1.worker_state.as_ref().map_or(GRACE, |worker_state| worker_state.worker.grace)
    }

    async fn work(&self, worker_state: &WorkerState) {
        let (store, stop) = (&self.0.checkpoints, &self.0.stop);
        while let Some(Ok(permit)) = stop.run_until_cancelled(worker_state.permits.clone().acquire_owned()).await {
            // Its own leases may have run out with the store away, and it must not take its own executions from itself.
            if self.0.missed_heartbeat.lock().is_some_and(|at| at.elapsed() < PAUSE_AFTER_FAULT) {
                stop.run_until_cancelled(sleep(PAUSE_AFTER_FAULT / 4)).await;
                continue;
            }
            // A claim is never given up half-way, since nobody would then let it go.
            let looked = match store.claim_due(&worker_state.offer, self.lease()).await {
                Ok(Some(claim)) => {
                    let engine = self.with(|caller| caller.namespace = claim.key.namespace.as_str().into());
                    self.0.tasks.spawn(async move { engine.adopt(claim, permit).await });
                    continue;
                }
                Ok(None) => {
                    drop(permit);
                    stop.run_until_cancelled(store.wait_for_work(&worker_state.offer)).await.unwrap_or(Ok(()))
                }
                Err(fault) => Err(fault),
            };
            if let Err(fault) = looked {
                tracing::warn!(%fault, "the worker cannot look for work; trying again");
                stop.run_until_cancelled(sleep(PAUSE_AFTER_FAULT)).await;
            }
        }
    }

    async fn adopt(&self, claim: Claim, _permit: OwnedSemaphorePermit) {
        let (id, lease) = (claim.key.id.clone(), Lease::new(self, claim));
        if self.0.stop.is_cancelled() {
            return;
        }
        self.apply_retention();
        let driven = async {
            let session = self.session(&id, lease, None).await?;
            // By a store's clock that is ahead, it would fall due again as soon as it was put down.
            let early = time::between(time::now(), session.state.wake_at().unwrap_or_default());
            if !early.is_zero() && !self.entry(&id).await?.has_messages {
                sleep(early.min(PAUSE_AFTER_FAULT)).await;
            }
            self.drive(session, None).wait().await
        };
        let Err(error) = driven.await else { return };
        match error.kind() {
            ErrorKind::Conflict | ErrorKind::NotFound => {}
            ErrorKind::StoreUnavailable => _ = self.0.stop.run_until_cancelled(sleep(PAUSE_AFTER_FAULT)).await,
            _ => {
                tracing::error!(%id, cause = error.message(), "workers leave this execution until it is resumed by hand");
                let _ = self.set_aside(&id).await;
            }
        }
    }

    /// An execution that cannot be driven would fall due again at once, and keep every worker busy.
    async fn set_aside(&self, id: &str) -> Result<()> {
        let Some(lease) = self.claim(id).await? else { return Ok(()) };
        Ok(lease.commit(Commit::with_needs(&self.entry(id).await?, vec![SET_ASIDE.into()])).await?)
    }
}
