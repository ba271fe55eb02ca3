//! One run: the store, the processes and the clients on a runtime of their own, and the witness of all that they do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::component::{self, Parameters};
use super::effects::{Effects, Permit};
use super::ledger::{Ledger, Stage};
use super::operations::Operations;
use super::process::{self, Process};
use super::scenario::{Blow, Moment, Scenario};
use super::store::at_once;
use super::workflows::WorkflowSet;
use super::{Checked, clients, shortcuts};
use crate::base::simulated::{EPOCH, Tamed};
use crate::base::time;
use crate::component::StepContext;
use crate::engine::Engine;
use crate::journal::{Event, Reader, Summary};
use crate::model::{Error, ErrorKind, Status};
use crate::report::SinkEvent;
use crate::runtime::Run;
use crate::store::block_kinds::{CRASHES, SNAPSHOT};
use crate::store::{BlockQuery, CheckpointStore, Claim, Entry, EntryQuery, Key, MemoryStore, Store};

/// In virtual time. A run that passes either limit is stuck.
const LONGEST_RUN: Duration = Duration::from_secs(1800);
const MOST_OPERATIONS: usize = 500_000;
/// How long a run goes on after the last stall, so that whoever wakes up has time to do harm.
const AFTERMATH: Duration = Duration::from_millis(500);

/// What came of a run.
#[derive(Debug, PartialEq)]
pub(super) struct Outcome {
    pub broken_promise: Option<String>,
    pub results: BTreeMap<String, Value>,
    pub attempts: BTreeSet<String>,
    /// Those of the shop's service.
    pub effects: usize,
    pub writes: usize,
    pub blows: usize,
    /// Empty unless it was asked for.
    pub history: Vec<String>,
}

pub(super) struct World {
    pub scenario: Scenario,
    pub store: MemoryStore,
    pub blocks: Arc<MemoryStore>,
    /// Told of each message that is posted.
    pub posted_to: Notify,
    /// Reads the store past all faults.
    pub witness: Store,
    /// In a run with operators, which this judges in place of the ledger.
    pub operations: Option<Operations>,
    rng: Mutex<Rng>,
    counts: Mutex<Counts>,
    serving: Mutex<Vec<(Arc<Process>, Engine)>>,
    /// By execution: the latest claim, and the process that got it.
    owners: Mutex<BTreeMap<String, (usize, Claim)>>,
    sinks: Mutex<Vec<Receiver<SinkEvent>>>,
    checked_states: Mutex<BTreeSet<(Arc<str>, u64, bool)>>,
    ledger: Mutex<Ledger>,
    effects: Mutex<Effects>,
    broken_promise: Mutex<Option<String>>,
    lasts_until: Mutex<Instant>,
    history: Option<Mutex<Vec<String>>>,
}

#[derive(Default)]
struct Counts {
    processes: usize,
    operations: usize,
    writes: usize,
    blows: usize,
}

pub(super) fn run(workflows: &WorkflowSet, scenario: &Scenario, keeps_history: bool) -> Outcome {
    let run = Run::new(&workflows.plan).step(workflows.has_breakpoints);
    run_in(|| World::new(workflows.blocks.clone(), scenario, keeps_history), |world| clients::call(world, run))
}

pub(super) fn run_in<F>(world: impl FnOnce() -> World, client: impl FnOnce(Arc<World>) -> F) -> Outcome
where
    F: Future<Output = ()> + Send + 'static,
{
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let _tamed = Tamed::start();
        let world = Arc::new(world());
        (0..world.scenario.processes).for_each(|_| _ = tokio::spawn(process::supervise(world.clone())));
        tokio::spawn(client(world.clone()));
        world.until_finished().await;
        world.outcome()
    })
}

impl World {
    pub fn new(blocks: Arc<MemoryStore>, scenario: &Scenario, keeps_history: bool) -> Self {
        let store = MemoryStore::new();
        let witness = Store::new(Arc::new(store.clone()), blocks.clone(), "default");
        // The runs of one seed share their blocks, and have the same ids.
        for kind in [CRASHES, SNAPSHOT] {
            at_once(witness.replace_blocks(&BlockQuery::new(kind, 1), Vec::new())).unwrap();
        }
        Self {
            scenario: scenario.clone(),
            witness,
            store,
            blocks,
            operations: None,
            posted_to: Notify::new(),
            rng: Rng::with_seed(scenario.timing).into(),
            counts: Mutex::default(),
            serving: Mutex::default(),
            owners: Mutex::default(),
            sinks: Mutex::default(),
            checked_states: Mutex::default(),
            ledger: Ledger::new().into(),
            effects: Mutex::default(),
            broken_promise: Mutex::default(),
            lasts_until: Instant::now().into(),
            history: keeps_history.then(Mutex::default),
        }
    }

    pub fn with_operations(self, operations: Operations) -> Self {
        Self { operations: Some(operations), ..self }
    }

    pub fn operations(&self) -> &Operations {
        self.operations.as_ref().unwrap()
    }

    async fn until_finished(&self) {
        let began = Instant::now();
        while self.broken_promise.lock().is_none() {
            sleep(AFTERMATH).await;
            self.check_kept_states();
            let has_finished = match &self.operations {
                Some(operations) => {
                    operations.check_wake_ups(self).unwrap_or_else(|broken| self.fail(broken));
                    operations.has_finished(self)
                }
                None => self.ledger.lock().has_finished(),
            };
            if has_finished && Instant::now() > *self.lasts_until.lock() {
                break;
            }
            if began.elapsed() > LONGEST_RUN {
                self.fail("the run never finishes".into());
            }
        }
        self.check_sinks();
        if let Some(sagas) = self.operations.as_ref().and_then(|operations| operations.sagas.as_ref()) {
            sagas.check_end(self, began.elapsed()).unwrap_or_else(|broken| self.fail(broken));
        }
        for entry in at_once(self.witness.list(EntryQuery { limit: usize::MAX, ..EntryQuery::default() })).unwrap() {
            shortcuts::check_reads(&self.witness, &entry).unwrap_or_else(|broken| self.fail(broken));
        }
    }

    fn check_kept_states(&self) {
        let kept: Vec<_> = self.serving.lock().iter().flat_map(|(_, engine)| engine.kept_states()).collect();
        let mut checked = self.checked_states.lock();
        for state in kept
            .iter()
            .filter(|state| checked.insert((state.origin.incarnation.clone(), state.length, state.is_partial)))
        {
            shortcuts::check_kept(&self.witness, state).unwrap_or_else(|broken| self.fail(broken));
        }
    }

    fn outcome(&self) -> Outcome {
        // The engines hold the world, which must let go of them to be freed.
        self.serving.lock().clear();
        let Counts { writes, blows, .. } = *self.counts.lock();
        Outcome {
            broken_promise: self.broken_promise.lock().take(),
            results: std::mem::take(&mut self.ledger.lock().results),
            attempts: std::mem::take(&mut self.effects.lock().attempts),
            history: self.history.iter().flat_map(|history| std::mem::take(&mut *history.lock())).collect(),
            effects: self.operations.as_ref().map_or(0, |operations| operations.effects()),
            writes,
            blows,
        }
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        if let Some(history) = self.history.as_ref().filter(|_| self.broken_promise.lock().is_none()) {
            history.lock().push(format!("{:>7} ms  {}", time::now() - EPOCH, line()));
        }
    }

    pub fn fail(&self, broken_promise: String) {
        self.broken_promise.lock().get_or_insert(broken_promise);
    }

    pub fn check(&self, promise: impl FnOnce(&mut Ledger) -> Checked) {
        let checked = promise(&mut self.ledger.lock());
        checked.unwrap_or_else(|broken| self.fail(broken));
    }

    pub fn last_until(&self, woken: Instant) {
        let mut lasts_until = self.lasts_until.lock();
        *lasts_until = lasts_until.max(woken + AFTERMATH);
    }

    /// Often it takes no time, so that things also happen in the same instant.
    pub async fn pause_up_to(&self, longest_ms: u64) {
        let ms = self.rng.lock().u64(..=longest_ms * 3 / 2).saturating_sub(longest_ms / 2);
        if ms > 0 {
            sleep(Duration::from_millis(ms)).await;
        }
    }

    /// A number below `sides`.
    pub fn roll(&self, sides: u8) -> u8 {
        self.rng.lock().u8(..sides)
    }

    pub fn passing_fault(&self) -> Option<Moment> {
        let mut rng = self.rng.lock();
        let moment = if rng.bool() { Moment::BeforeItLands } else { Moment::BeforeItsReply };
        (rng.u8(..100) < self.scenario.passing_fault_percent).then_some(moment)
    }

    pub fn blow_at(&self, write: usize, moment: Moment) -> Option<Blow> {
        let found = self.scenario.interruptions.iter().find(|due| due.write == write && due.moment == moment)?;
        self.counts.lock().blows += 1;
        Some(found.blow)
    }

    pub fn next_write(&self) -> usize {
        let mut counts = self.counts.lock();
        counts.writes += 1;
        counts.writes - 1
    }

    pub fn next_process_number(&self) -> usize {
        let mut counts = self.counts.lock();
        counts.processes += 1;
        counts.processes
    }

    /// A loop that never sleeps would stop virtual time, so past the limit nothing goes on.
    pub async fn count_operation(&self) {
        self.counts.lock().operations += 1;
        if self.counts.lock().operations > MOST_OPERATIONS {
            self.fail("the store is asked without end".into());
            std::future::pending().await
        }
    }

    pub fn serve(&self, process: Arc<Process>, engine: Engine) {
        self.serving.lock().push((process, engine));
    }

    pub async fn any_process(&self) -> (Arc<Process>, Engine) {
        loop {
            self.serving.lock().retain(|(process, _)| !process.given_up.is_cancelled());
            let chosen = self.rng.lock().choice(&*self.serving.lock()).cloned();
            match chosen {
                Some(chosen) => return chosen,
                None => sleep(Duration::from_millis(50)).await,
            }
        }
    }

    pub fn entry(&self, id: &str) -> Option<Entry> {
        at_once(self.store.entry(&Key::new("default", id))).ok()
    }

    /// The executions that nobody waits for and nobody drives, though they have work to do.
    pub fn left_running(&self) -> Vec<String> {
        let ledger = self.ledger.lock();
        let tops = ledger.journals.iter().filter(|(id, journal)| **id == journal.top);
        let has_work = |entry: &Entry| entry.status == Status::Running || entry.has_messages;
        let left = tops.filter_map(|(id, _)| self.entry(id)).filter(|entry| !entry.status.is_finished());
        left.filter(|entry| !entry.owned && has_work(entry)).map(|entry| entry.key.id).collect()
    }

    /// A pause in a child can be answered at either.
    pub fn itself_or_its_top(&self, id: &str) -> String {
        let top = self.ledger.lock().journals.get(id).map(|journal| journal.top.clone());
        top.filter(|_| self.rng.lock().bool()).unwrap_or_else(|| id.into())
    }

    pub fn listen_to(&self, sink: Receiver<SinkEvent>) {
        self.sinks.lock().extend(self.operations.is_none().then_some(sink));
    }

    /// It comes before each commit lands, so an event that is told too soon finds no record.
    pub fn check_sinks(&self) {
        for event in self.sinks.lock().iter().flat_map(Receiver::try_iter) {
            self.check(|ledger| match &event {
                SinkEvent::Attempt(event) => ledger.journal(&event.execution_id)?.check_event(event),
                SinkEvent::Execution(event) => ledger.journal(&event.execution_id)?.check_status(event.status),
            });
        }
    }

    pub fn see_error(&self, error: &Error) {
        use ErrorKind::{Conflict, Invalid, NotFound, ShutDown, StoreUnavailable};
        if !matches!(error.kind(), Conflict | Invalid | NotFound | ShutDown | StoreUnavailable) {
            self.fail(format!("a client gets an error that no fault explains: {error}"));
        }
    }

    pub fn see_claim(&self, process: usize, claim: &Claim) {
        self.note(|| format!("process {process} owns {} with token {}", claim.key.id, claim.token));
        self.owners.lock().insert(claim.key.id.clone(), (process, claim.clone()));
    }

    pub fn see_blow(&self, process: usize, blow: Blow) {
        self.note(|| format!("process {process}: {blow:?}"));
        self.ledger.lock().interrupted.insert(process);
        if blow == Blow::Crash && self.scenario.is_like_sqlite {
            for (_, claim) in self.owners.lock().values().filter(|(owner, _)| *owner == process) {
                // The lease runs out at once. One that was released is fenced, and needs nothing.
                let _ = at_once(self.store.renew(claim, Duration::from_nanos(1)));
            }
        }
    }

    pub fn see_commit(self: &Arc<Self>, process: usize, claim: &Claim) {
        if !claim.key.namespace.is_empty() {
            self.follow_journal(process, claim).unwrap_or_else(|broken| self.fail(broken));
        }
    }

    pub fn see_delete(&self, remover: &Process, deleted: &Entry) {
        if let Some(operations) = self.operations.as_ref().filter(|_| !deleted.key.namespace.is_empty()) {
            operations.see_delete(remover, deleted).unwrap_or_else(|broken| self.fail(broken));
        }
    }

    fn follow_journal(self: &Arc<Self>, process: usize, claim: &Claim) -> Checked {
        let id = &claim.key.id;
        if self.owners.lock()[id] != (process, claim.clone()) {
            return Err(format!("process {process} records something in {id} after it was deposed"));
        }
        let entry = self.entry(id).unwrap();
        if let Some(operations) = &self.operations {
            operations.see_commit(self, entry);
            return Ok(());
        }
        let progress = Summary::of(&entry).map_err(|fault| fault.to_string())?.progress;
        let mut entries = Reader::new(&self.witness, entry).entries(self.ledger.lock().journal(id)?.length);
        while let Some(entry) = at_once(entries.next()).map_err(|fault| fault.to_string())? {
            self.note(|| format!("{id} {}: {}", entry.seq, serde_json::to_string(&entry.event).unwrap()));
            self.ledger.lock().record(id, &entry, process)?;
            if let Event::Started { step, attempt, .. } = &entry.event
                && attempt.reuses.is_none()
            {
                let permit =
                    Permit { process, execution_id: id.clone(), path: step.to_string(), attempt: attempt.number };
                self.effects.lock().permit(permit, self.ledger.lock().journal(id)?.generation);
            }
            clients::answer(self, id, &entry);
        }
        self.ledger.lock().journal(id)?.record_progress(progress)
    }

    /// Gives the call's mark and generation.
    pub fn see_call(&self, process: &Process, step: &StepContext, parameters: &Parameters) -> (String, u32) {
        let (ledger, id, path) = (self.ledger.lock(), step.execution_id(), step.path());
        self.note(|| format!("process {} calls {path} of {id}, attempt {}", process.number, step.attempt()));
        let journal = &ledger.journals[id];
        let mark = component::mark_of(&format!("{}/{path}", journal.name), &parameters.reads);
        let is_recorded = journal.steps.get(&path).is_some_and(|step| step.stage == Stage::Finished);
        let checked = match step.component() {
            // Only a stalled process can be late with a call.
            _ if is_recorded && !process.given_up.is_cancelled() => Err(format!("{path} runs after it was recorded")),
            component::PURE => Ok(journal.generation),
            _ => self.effects.lock().check(&ledger, (process.number, step), parameters, &mark),
        };
        (mark, checked.map_err(|broken| self.fail(broken)).unwrap_or_default())
    }
}
