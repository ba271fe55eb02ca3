//! Runs in which operators interfere: they cancel, retry, prune and start again, while ticks fire and questions expire.
//!
//! Such a run has no one right result. Whatever happens, no effect may happen twice, and every execution must end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::process::Process;
use super::sagas::Sagas;
use super::scenario::{Driving, Scenario};
use super::shop::{self, Service};
use super::store::at_once;
use super::world::{self, Outcome, World};
use super::{Checked, trial};
use crate::catalog::Workflow;
use crate::engine::Engine;
use crate::journal::{Event, Parent, PauseHead, Reader, Seq, Summary};
use crate::model::{ErrorKind, Result, Status};
use crate::replay;
use crate::runtime::{self, Resume, Retry, Run};
use crate::state::StepState;
use crate::store::{CheckpointStore, Entry, EntryQuery};

/// About as many as a run makes, so that blows fall all over it.
const WRITES: usize = 120;
const ACTIONS: usize = 14;

#[derive(Default)]
pub(super) struct Operations {
    pub service: Mutex<Service>,
    /// In a run of those in place of the shop.
    pub sagas: Option<Sagas>,
    /// By incarnation: how much of its journal has been seen.
    seen: Mutex<BTreeMap<String, Seq>>,
    /// By incarnation and step: the questions whose hook has yet to start.
    unannounced: Mutex<BTreeMap<(String, String), PauseHead>>,
    /// The operator, and the requests that are being repeated.
    pub busy: AtomicUsize,
    /// The requests that a process is working on.
    in_progress: AtomicUsize,
}

#[derive(Debug, Clone)]
pub(super) enum Action {
    Order(u8),
    Saga { id: String, customer: u8 },
    Send { name: String, id: String },
    Answer { id: String, pause: String },
    Cancel(String),
    Retry(String),
    Prune,
    Remove(String),
}

/// Gives the run of a seed, or the report of the promise that it breaks.
pub(super) fn judge(seed: u64) -> Checked<Outcome> {
    let mut rng = Rng::with_seed(seed);
    let texts = shop::workflows(&mut rng);
    let driving = Driving::Workers { permits: rng.choice([2, 64]).unwrap() };
    let scenario = Scenario { driving, ..Scenario::with_random_faults(&mut rng, WRITES) };
    let run = |keeps_history| {
        let world = || World::new(shop::push(&texts), &scenario, keeps_history).with_operations(Operations::default());
        world::run_in(world, operate)
    };
    let outcome = run(false);
    match &outcome.broken_promise {
        Some(broken) => Err(trial::report(seed, &run(true).history, &texts, &scenario, broken)),
        None => Ok(outcome),
    }
}

async fn operate(world: Arc<World>) {
    world.operations().busy.fetch_add(1, Relaxed);
    for _ in 0..ACTIONS {
        let any = |fits| any_execution(&world, fits);
        let action = match world.roll(10) {
            0..=2 => any(|entry| !entry.status.is_finished()).map(Action::Cancel),
            3..=5 => any(|entry| entry.status.is_finished()).map(Action::Retry),
            6 => Some(Action::Prune),
            7 => any(|entry| Summary::of(entry).unwrap().parent.is_some()).map(Action::Remove),
            _ => None,
        };
        // An operator who gets an error may well walk away.
        let repeats = world.roll(3) > 0;
        request(&world, action.unwrap_or_else(|| Action::Order(world.roll(3))), repeats);
        world.pause_up_to(900).await;
    }
    world.operations().busy.fetch_sub(1, Relaxed);
}

pub(super) fn request(world: &Arc<World>, action: Action, repeats: bool) {
    let world = world.clone();
    world.operations().busy.fetch_add(1, Relaxed);
    tokio::spawn(async move {
        world.pause_up_to(if matches!(action, Action::Answer { .. } | Action::Send { .. }) { 3_000 } else { 0 }).await;
        while !is_answered(&world, action.clone()).await && repeats {
            sleep(Duration::from_millis(200)).await;
        }
        world.operations().busy.fetch_sub(1, Relaxed);
    });
}

/// Whether the request got an answer other than a fault. A stalled process still has it in hand after its client has left.
async fn is_answered(world: &Arc<World>, action: Action) -> bool {
    let (process, engine) = world.any_process().await;
    let given_up = process.given_up.clone();
    let served = tokio::spawn(async move {
        let (world, number) = (&process.world, process.number);
        world.note(|| format!("process {number} gets {action:?}"));
        let done = perform(&engine, action.clone()).await.inspect_err(|error| world.see_error(error));
        world.note(|| format!("process {number} replies {done:?} to {action:?}"));
        !done.is_err_and(|error| error.kind().code() == ErrorKind::StoreUnavailable.code())
    });
    world.operations().in_progress.fetch_add(1, Relaxed);
    let served = given_up.run_until_cancelled(served).await;
    world.operations().in_progress.fetch_sub(1, Relaxed);
    served.is_some_and(Result::unwrap)
}

async fn perform(engine: &Engine, action: Action) -> Result<()> {
    match action {
        Action::Order(number) => {
            let name = format!("order{number}");
            let run = Run::new(Workflow::named(shop::ORDER)).input(json!({"id": name, "lines": ["a", "b"]}));
            engine.start(if number == 0 { run.id(name).once(true) } else { run.idempotency_key(name) }).await.map(drop)
        }
        Action::Saga { id, customer } => {
            let run =
                Run::new(Workflow::named("saga")).input(json!({"id": id, "customer": customer, "lines": ["a", "b"]}));
            engine.start(run.id(id).once(true).detached(customer == 0)).await.map(drop)
        }
        Action::Send { name, id } => engine.send_event(runtime::Event::new(name).id(id)).await.map(drop),
        Action::Answer { id, pause } => engine.start(Resume::new(id).pause(pause).data(true)).await.map(drop),
        Action::Cancel(id) => engine.cancel(&id).await.map(drop),
        Action::Retry(id) => engine.start(Retry::new(id)).await.map(drop),
        Action::Prune => engine.prune(Duration::ZERO).await.map(drop),
        Action::Remove(id) => engine.delete_execution(&id).await,
    }
}

pub(super) fn executions(world: &World) -> Vec<Entry> {
    at_once(world.store.list(&EntryQuery { namespace: "default".into(), limit: 1_000, ..EntryQuery::default() }))
        .unwrap()
}

impl Operations {
    pub fn of_sagas() -> Self {
        Self { sagas: Some(Sagas::default()), ..Self::default() }
    }

    pub fn effects(&self) -> usize {
        self.sagas.as_ref().map_or_else(|| self.service.lock().effects(), Sagas::undos)
    }

    pub fn has_finished(&self, world: &World) -> bool {
        self.busy.load(Relaxed) == 0
            && executions(world).iter().all(|entry| entry.status.is_finished() || is_left_unstarted(world, entry))
    }

    /// A later request may well wake a parent by chance, so a lost wake-up would seldom show as a run that never ends.
    pub fn check_wake_ups(&self, world: &World) -> Checked {
        let is_due =
            |entry: &Entry| entry.has_messages || entry.wake_at.is_some_and(|at| at <= crate::base::time::now());
        let is_asleep = |entry: &Entry| entry.status == Status::Paused && !entry.owned && !is_due(entry);
        for parent in
            executions(world).into_iter().filter(|entry| is_asleep(entry) && self.in_progress.load(Relaxed) == 0)
        {
            let state = at_once(replay::state(&world.witness, &parent)).unwrap();
            let has_ended = |id: &str| world.entry(id).is_some_and(|child| child.status.is_finished());
            let paused =
                state.activity.iter().filter(|(_, active)| matches!(active.state, StepState::ChildPaused { .. }));
            if let Some(child) =
                paused.filter_map(|(_, active)| Some(&active.attempt.child.as_ref()?.id)).find(|child| has_ended(child))
            {
                return Err(format!("{child} has ended, and nothing will wake its parent"));
            }
        }
        Ok(())
    }

    /// Has each new question answered, but for some of those that expire.
    pub fn see_commit(&self, world: &Arc<World>, execution: Entry) {
        let from = self.seen.lock().insert(execution.incarnation.clone(), execution.length).unwrap_or(0);
        let (id, mut entries) = (execution.key.id.clone(), Reader::new(&world.witness, execution.clone()).heads(from));
        while let Some(entry) = at_once(entries.next()).unwrap() {
            world.note(|| format!("{id} {}: {}", entry.seq, serde_json::to_string(&entry.event).unwrap()));
            if let Some(sagas) = &self.sagas {
                sagas.see(world, &execution, &entry).unwrap_or_else(|broken| world.fail(format!("{id}: {broken}")));
            } else if let Some(pause) = self.heard_of(&execution, entry.event)
                && (pause.expires_at.is_none() || world.roll(2) == 0)
            {
                request(world, Action::Answer { id: id.clone(), pause: pause.id }, true);
            }
        }
    }

    /// Nobody hears of a question that has a hook until that has started, so a lost hook leaves the run unfinished.
    fn heard_of(&self, execution: &Entry, event: Event) -> Option<PauseHead> {
        let (mut unannounced, incarnation) = (self.unannounced.lock(), execution.incarnation.clone());
        match event {
            Event::Paused { step, pause, .. } if pause.is_unannounced => {
                unannounced.insert((incarnation, step.to_string()), pause);
                None
            }
            Event::Paused { pause, .. } => Some(pause),
            Event::Announced { step, hook_id: Some(_), .. } => unannounced.remove(&(incarnation, step.to_string())),
            _ => None,
        }
    }

    pub fn see_delete(&self, remover: &Process, execution: &Entry) -> Checked {
        let world = &remover.world;
        let parent = Summary::of(execution)
            .unwrap()
            .parent
            .and_then(|parent| world.entry(&parent.id).filter(|found| found.incarnation == parent.incarnation));
        // One in which nothing has happened is started again if it is needed.
        let Some(parent) = parent.filter(|_| execution.length > 2) else { return Ok(()) };
        // A remover that stalls at the last moment is fenced only if the retry of the parent comes to that child.
        if !parent.status.is_finished() && !remover.has_stalled() {
            return Err(format!("{} is removed while its parent is unfinished", execution.key.id));
        }
        let input = at_once(replay::origin(&world.witness, &parent)).unwrap().input.to_value();
        let forgotten =
            if execution.workflow == shop::NOTIFY { &execution.key.id } else { input["id"].as_str().unwrap() };
        self.service.lock().forgotten.insert(forgotten.into());
        Ok(())
    }
}

/// A child that a process created after a stall, just before it died. Nobody else knows of it, and it never runs a step.
fn is_left_unstarted(world: &World, entry: &Entry) -> bool {
    let has_ended = |parent: Parent| world.entry(&parent.id).is_none_or(|found| found.status.is_finished());
    entry.length == 2
        && entry.needs.is_none()
        && !entry.owned
        && world.scenario.has_stall()
        && world.scenario.has_crash()
        && Summary::of(entry).unwrap().parent.is_some_and(has_ended)
}

/// The id of a random execution that fits.
pub(super) fn any_execution(world: &World, fits: fn(&Entry) -> bool) -> Option<String> {
    let fitting: Vec<_> = executions(world).into_iter().filter(fits).collect();
    fitting.get(usize::from(world.roll(255)) % fitting.len().max(1)).map(|entry| entry.key.id.clone())
}
