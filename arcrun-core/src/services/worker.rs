//! The worker loop: it claims the executions that were dispatched to workers, as they fall due.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::Retention;
use super::schedules::Schedules;
use crate::base::time;
use crate::model::{Caller, ErrorKind, Format, Result};
use crate::replay;
use crate::runtime::{Lease, Runtime, SET_ASIDE, Worker, WorkerState};
use crate::store::{Claim, Commit};

/// How often to look for components that another worker has found itself not allowed to run.
const WIDEN_INTERVAL: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);

/// Starts a worker in the background, and gives the runtime that runs in it. `caller` is who starts its cron ticks.
pub(crate) async fn start(
    runtime: &Runtime,
    options: Worker,
    caller: Caller,
    retention: Arc<Retention>,
) -> Result<Runtime> {
    let worker = Arc::new(runtime.new_worker(options)?);
    let runtime = Runtime { worker: Some(worker.clone()), ..runtime.clone() };
    let (presence, own) = (runtime.announce(&worker.offer).await?, runtime.with_retries());
    runtime.process.worker_loops.spawn(async move {
        let schedules = Schedules { runtime: own.clone(), caller: caller.named("cron"), retention: retention.clone() };
        tokio::join!(
            own.stay_announced(&worker.offer, presence),
            work(&own, &worker, &retention),
            schedules.keep(&worker.offer)
        )
    });
    Ok(runtime)
}

async fn work(runtime: &Runtime, worker: &WorkerState, retention: &Arc<Retention>) {
    let (store, shutdown) = (runtime.store.checkpoints(), &runtime.process.shutdown);
    let (mut offer, mut widened_at) = (worker.offer.clone(), None::<Instant>);
    while let Some(Ok(permit)) = shutdown.interrupts(worker.permits.clone().acquire_owned()).await {
        // Its own leases may have run out with the store away, and it must not take its own executions from itself.
        if runtime.process.missed_heartbeat.lock().is_some_and(|at| at.elapsed() < PAUSE_AFTER_FAULT) {
            shutdown.sleep(PAUSE_AFTER_FAULT / 4).await;
            continue;
        }
        if widened_at.is_none_or(|at| at.elapsed() >= WIDEN_INTERVAL) {
            (offer, widened_at) = (runtime.widened(&worker.offer).await.unwrap_or(offer), Some(Instant::now()));
        }
        // A claim is never given up half-way, since nobody would then let it go.
        let looked = match store.claim_due(&offer, runtime.lease()).await {
            Ok(Some(claim)) => {
                let own = Runtime { store: runtime.store.in_namespace(&claim.key.namespace), ..runtime.clone() };
                runtime.process.tasks.spawn(adopt(own, claim, permit, retention.clone()));
                continue;
            }
            Ok(None) => {
                drop(permit);
                shutdown
                    .interrupts(timeout(WIDEN_INTERVAL, store.wait_for_work(&offer)))
                    .await
                    .and_then(Result::ok)
                    .unwrap_or(Ok(()))
            }
            Err(fault) => Err(fault),
        };
        if let Err(fault) = looked {
            tracing::warn!(%fault, "the worker cannot look for work; trying again");
            shutdown.sleep(PAUSE_AFTER_FAULT).await;
        }
    }
}

async fn adopt(runtime: Runtime, claim: Claim, _permit: OwnedSemaphorePermit, retention: Arc<Retention>) {
    let (id, lease) = (claim.key.id.clone(), Lease::new(&runtime, claim));
    if runtime.process.shutdown.has_begun() {
        return;
    }
    retention.apply(&runtime);
    let driven = async {
        let session = runtime.session(&id, lease, None).await?;
        // By a store's clock that is ahead, it would fall due again as soon as it was put down.
        let early = time::between(time::now(), session.state.wake_at().unwrap_or_default());
        if !early.is_zero() && !runtime.store.entry(&id).await?.has_messages {
            sleep(early.min(PAUSE_AFTER_FAULT)).await;
        }
        runtime.drive(session, None).wait().await
    };
    let Err(error) = driven.await else { return };
    match error.kind() {
        ErrorKind::Conflict | ErrorKind::NotFound => {}
        ErrorKind::StoreUnavailable => runtime.process.shutdown.sleep(PAUSE_AFTER_FAULT).await,
        ErrorKind::ComponentNotAllowed => {
            tracing::warn!(%id, cause = error.message(), "this execution is left to another worker");
            let left = async {
                let state = replay::definition(&runtime.store, &runtime.store.entry(&id).await?).await?;
                let refused = runtime.list_refused(&state.program).await?;
                change_needs(&runtime, &id, |needs| [needs, refused].concat()).await
            };
            let _ = left.await;
        }
        // Its needs cannot tell of a newer message in its inbox, or of a newer child that a template chose.
        ErrorKind::NewerFormat => {
            tracing::warn!(%id, cause = error.message(), "this execution is left to a newer worker");
            let _ = change_needs(&runtime, &id, |needs| Format::NEXT.replace_in(needs)).await;
        }
        _ => {
            tracing::error!(%id, cause = error.message(), "workers leave this execution until it is resumed by hand");
            let _ = change_needs(&runtime, &id, |_| vec![SET_ASIDE.into()]).await;
        }
    }
}

/// An execution that cannot be driven would fall due again at once, and keep the worker busy. Other needs prevent that.
async fn change_needs(runtime: &Runtime, id: &str, change: impl FnOnce(Vec<String>) -> Vec<String>) -> Result<()> {
    let Some(lease) = runtime.claim(id).await? else { return Ok(()) };
    let entry = runtime.store.entry(id).await?;
    Ok(lease.commit(Commit::with_needs(&entry, change(entry.needs.clone().unwrap_or_default()))).await?)
}
