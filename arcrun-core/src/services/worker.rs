//! The worker loop: it claims the executions that were dispatched to workers, as they fall due.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Retention;
use super::schedules::Schedules;
use crate::base::time;
use crate::journal::Summary;
use crate::model::{Caller, ErrorKind, Format, Result};
use crate::replay;
use crate::runtime::driver::Session;
use crate::runtime::{Lane, Lease, Permit, Runtime, SET_ASIDE, Suspect, Worker, WorkerState};
use crate::store::{Claim, Commit, Offer, StoreResult};

/// How often to look for components that another worker has found itself not allowed to run.
const WIDEN_INTERVAL: Duration = Duration::from_secs(2);
/// How often to look for the work of other workflows, while what is due has to wait for a permit.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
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
    runtime.catalog().publish_own_contracts(worker.offer.namespace.is_none()).await?;
    let (presence, own) = (runtime.announce(&worker.offer).await?, runtime.with_retries());
    runtime.process.worker_loops.spawn(async move {
        let schedules = Schedules {
            runtime: own.clone(),
            caller: caller.named("cron").known_as("schedule"),
            retention: retention.clone(),
        };
        tokio::join!(
            own.stay_announced(&worker.offer, presence),
            work(&own, &worker, &retention),
            schedules.keep(&worker.offer)
        )
    });
    Ok(runtime)
}

/// What came of one look for work.
enum Look {
    Claimed(Claim, Permit),
    /// What is due cannot have a permit now.
    Busy,
    Idle,
}

async fn work(runtime: &Runtime, worker: &Arc<WorkerState>, retention: &Arc<Retention>) {
    let (store, shutdown) = (runtime.store.checkpoints(), &runtime.process.shutdown);
    let (mut offer, mut widened_at, mut unanswered) = (worker.offer.clone(), None::<Instant>, None);
    while !shutdown.has_begun() {
        let freed = worker.permits.freed();
        if worker.permits.free() == 0 {
            shutdown.interrupts(freed).await;
            continue;
        }
        // Its own leases may have run out with the store away, and it must not take its own executions from itself.
        if runtime.process.missed_heartbeat.lock().is_some_and(|at| at.elapsed() < PAUSE_AFTER_FAULT) {
            shutdown.sleep(PAUSE_AFTER_FAULT / 4).await;
            continue;
        }
        if widened_at.is_none_or(|at| at.elapsed() >= WIDEN_INTERVAL) {
            (offer, widened_at) = (runtime.widened(&worker.offer).await.unwrap_or(offer), Some(Instant::now()));
        }
        // A claim is never given up half-way, since nobody would then let it go.
        let waited = match claim_in_turn(runtime, worker, &offer, &mut unanswered).await {
            Ok(Look::Claimed(claim, permit)) => {
                let own = Runtime { store: runtime.store.in_namespace(&claim.key.namespace), ..runtime.clone() };
                runtime.process.tasks.spawn(adopt(own, worker.clone(), claim, permit, retention.clone()));
                continue;
            }
            Ok(Look::Busy) => shutdown.interrupts(timeout(BUSY_INTERVAL, freed)).await.and(None),
            Ok(Look::Idle) => {
                shutdown.interrupts(timeout(WIDEN_INTERVAL, store.wait_for_work(&offer))).await.and_then(Result::ok)
            }
            Err(fault) => Some(Err(fault)),
        };
        if let Some(Err(fault)) = waited {
            tracing::warn!(%fault, "the worker cannot look for work; trying again");
            shutdown.sleep(PAUSE_AFTER_FAULT).await;
        }
    }
}

/// A claim whose reply was lost is no longer due, and only the same call recovers it. So `unanswered` comes first.
async fn claim_in_turn(
    runtime: &Runtime,
    worker: &WorkerState,
    offer: &Offer,
    unanswered: &mut Option<Lane>,
) -> StoreResult<Look> {
    let (store, mut look) = (runtime.store.checkpoints(), Look::Idle);
    let lanes = match store.due_workflows(offer).await? {
        Some(mut lanes) => {
            worker.permits.sort(&mut lanes);
            unanswered.clone().into_iter().chain(lanes).map(Some).collect()
        }
        None => vec![None],
    };
    for lane in lanes {
        let Some(permit) = worker.permits.take(lane.clone()) else {
            look = Look::Busy;
            continue;
        };
        let (namespace, workflow) = lane.clone().unzip();
        let offer = Offer { namespace: namespace.or(offer.namespace.clone()), workflow, ..offer.clone() };
        let claim = store.claim_due(&offer, runtime.lease()).await.inspect_err(|_| unanswered.clone_from(&lane))?;
        unanswered.take_if(|earlier| Some(&*earlier) == lane.as_ref());
        if let Some(claim) = claim {
            return Ok(Look::Claimed(claim, permit));
        }
    }
    Ok(look)
}

async fn drive_claimed(mut runtime: Runtime, worker: &WorkerState, claim: Claim) -> Result<()> {
    let (id, mut lease) = (claim.key.id.clone(), Lease::new(&runtime, claim.clone()));
    let memory = runtime.process.budget.open(None);
    let admitted = async {
        let entry = runtime.store.entry(&id).await?;
        let suspect = OptionFuture::from(claim.follows_crash.then(|| Suspect::admit(&runtime, worker, &lease, &entry)))
            .await
            .transpose()?;
        // A replay holds each large record twice for a moment.
        memory.wait_for(2 * Summary::of(&entry).ok().and_then(|summary| summary.held_bytes).unwrap_or(0)).await;
        Ok((entry, suspect))
    };
    let Some(admitted): Option<Result<_>> = runtime.process.shutdown.interrupts(admitted).await else { return Ok(()) };
    let (entry, suspect) = lease.or_abandon(admitted).await?;
    let first_progress = CancellationToken::new();
    runtime.within.first_progress = suspect.as_ref().map(|_| first_progress.clone());
    let driven = async {
        let _ends_suspicion = first_progress.drop_guard_ref();
        let session = runtime.session(&id, lease).await?;
        memory.set(session.memory.bytes());
        let session = Session { memory, ..session };
        // By a store's clock that is ahead, it would fall due again as soon as it was put down.
        let early = time::between(time::now(), session.state.wake_at(entry.wake_at.unwrap_or(0)).unwrap_or_default());
        if !early.is_zero() && !entry.has_messages {
            sleep(early.min(PAUSE_AFTER_FAULT)).await;
        }
        runtime.drive_to_rest(session).await
    };
    let cleared = OptionFuture::from(suspect.map(|suspect| suspect.clear_after(&first_progress, &runtime)));
    tokio::join!(biased; driven, cleared).0
}

async fn adopt(runtime: Runtime, worker: Arc<WorkerState>, claim: Claim, _permit: Permit, retention: Arc<Retention>) {
    let id = claim.key.id.clone();
    retention.apply(&runtime);
    let Err(error) = drive_claimed(runtime.clone(), &worker, claim).await else { return };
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
