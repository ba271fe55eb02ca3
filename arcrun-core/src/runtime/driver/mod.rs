//! The resume loop: the one place where the scheduler meets the store, the components and the clock.
//!
//! Each turn it lets the scheduler decide, stores the journal entries, and only then starts the calls that have an effect.
//! Starting an execution is resuming a journal in which nothing has happened yet.

mod admission;
mod announcer;
mod cache;
mod child;
mod child_ends;
mod coordination;
mod functions;
mod hook;
mod in_flight;
mod invoke;
mod pause_hook;
mod pending_commit;
mod takeover;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, try_join_all};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout_at};

pub(crate) use child_ends::{child_launch, child_outcome};
pub(crate) use functions::Functions;
pub(crate) use in_flight::read_journal;
pub(crate) use invoke::{Wiring, invoke, run_checks, standalone_step};
pub(crate) use pending_commit::commit_of;

use crate::base::budget::Share;
use crate::base::cores::{self, HEAVY_BYTES};
use crate::base::time::{self, Millis};
use crate::journal::{Event, InboxMessage, Reader, Seq};
use crate::model::{Error, FileValue, Format, Progress, Result, Status, StepPath};
use crate::replay::snapshots;
use crate::runtime::spans::OpenSpans;
use crate::runtime::{Lease, Runtime, Within};
use crate::scheduler::{Call, Command, Outcome, PreviousResults, Scheduler, call_bytes};
use crate::state::State;
use crate::store::StoreError;
use crate::store::block_kinds::CACHED_RESULT;
use admission::Admission;
use announcer::Announcer;
use in_flight::{Completion, InFlightCalls};
use pending_commit::PendingCommit;
use watches::Watches;

/// A worker gives up an execution that has nothing to do for longer than this, so that sleeping takes no permit.
const LONGEST_IDLE: Duration = Duration::from_secs(1);
/// The same while its permits are scarce. To claim the execution again takes a while too.
const LONGEST_IDLE_IF_BUSY: Duration = Duration::from_millis(20);
/// After a turn of the scheduler that took this long, the next one leaves the threads that serve.
const LONG_TURN: Duration = Duration::from_millis(5);
/// Deadlines are on the wall clock, which can jump, so no sleep towards one is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// An execution that is claimed and replayed.
pub(crate) struct Session {
    pub lease: Lease,
    pub state: State,
    /// After a retry: what the earlier generations left, and the journal to read it from.
    pub previous: Option<(PreviousResults, Reader)>,
    pub past: Past,
    /// What its state takes.
    pub memory: Share,
}

/// Who had an execution before a session.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Past {
    /// Nobody else can have known of it.
    None,
    /// This process, which has kept its state.
    Own,
    Unknown,
}

pub(crate) struct Driver {
    runtime: Arc<Runtime>,
    lease: Lease,
    scheduler: Scheduler,
    pending: PendingCommit,
    in_flight: InFlightCalls,
    /// `None` if the workflow has no limit.
    admission: Option<Box<Admission>>,
    watches: Watches,
    // In a mutex only to make the driver `Sync`.
    functions: parking_lot::Mutex<Functions>,
    live_notes: mpsc::UnboundedReceiver<(StepPath, Vec<String>)>,
    progress: watch::Sender<Progress>,
    /// The execution's format as of the last commit.
    stored_format: Format,
    /// The same for its `wake_at`, if that was this driver's commit.
    stored_wake_at: Option<Option<Millis>>,
    /// The journal's length at this driver's start, or at its last snapshot.
    snapshot_at: Seq,
    /// `None` with no sink to hear.
    announcer: Option<Announcer>,
    /// `None` unless the execution is traced.
    spans: Option<Box<OpenSpans>>,
    memory: Share,
    /// For the call that the scheduler had no room for. It is empty until the budget has that room.
    next_call: Option<Share>,
    /// Those of the calls that have just returned. They count as working until the steps after them have started.
    returned: Vec<Share>,
    was_turn_long: bool,
    /// Whether this turn cancels children, which no retry may take up before it has looked at them again.
    gives_up_children: bool,
}

impl Driver {
    /// Drives until the execution ends or pauses, a worker lets it sleep, or the engine shuts down.
    pub async fn run(runtime: &Runtime, session: Session, progress: watch::Sender<Progress>) -> Result<Arc<State>> {
        let Session { lease, state, previous, past, memory } = session;
        let (starter, workflow) = (runtime, Some(state.graph().name.as_str().into()));
        let within = Within { workflow, call: None, claim: None, ..runtime.within.clone() };
        let (runtime, (previous, reader)) = (Arc::new(Runtime { within, ..runtime.with_retries() }), previous.unzip());
        let (notes_sender, live_notes) = mpsc::unbounded_channel();
        let announces = pause_hook::of(&runtime, &state.origin, &state.program).is_some();
        let mut driver = Self {
            spans: OpenSpans::new(&runtime, &state),
            admission: Admission::new(&runtime, &state, lease.token())?,
            watches: Watches::default(),
            functions: Default::default(),
            stored_format: state.format,
            stored_wake_at: None,
            snapshot_at: state.length,
            announcer: (!runtime.process.sinks.is_empty()).then(|| Announcer::new(&state)),
            pending: PendingCommit::new(state.length),
            in_flight: InFlightCalls::new(runtime.clone(), reader, notes_sender),
            live_notes,
            was_turn_long: past != Past::Own && state.held_bytes() >= HEAVY_BYTES,
            scheduler: Scheduler::new(
                state,
                previous.unwrap_or_default(),
                runtime.process.budget.ceiling(),
                runtime.process.on_failure.clone(),
            )
            .announcing(announces),
            gives_up_children: false,
            next_call: None,
            returned: Vec::new(),
            lease,
            runtime,
            progress,
            memory,
        };
        let driven = driver.drive(past, starter).await;
        drop(driver.in_flight);
        let (state, previous) = driver.scheduler.into_parts();
        let driven =
            driven.map(|()| Arc::new(state)).inspect(|state| driver.runtime.process.kept.put_down(state, previous));
        driver.lease.abandon().await;
        driven
    }

    async fn drive(&mut self, past: Past, starter: &Runtime) -> Result<()> {
        if self.lease.is_unstored() {
            self.pending.force();
        } else {
            Box::pin(self.take_over(past, starter)).await?;
        }
        while !self.runtime.process.shutdown.has_begun() {
            self.advance().await?;
            if self.scheduler.state().graph().has_functions {
                Box::pin(self.functions.get_mut().run(&self.runtime, self.scheduler.at(time::now()), |_, _| true))
                    .await?;
            }
            self.coordinate().await?;
            self.act().await?;
            let is_awake = self.scheduler.has_work() || self.functions.get_mut().are_busy();
            if is_awake || (self.scheduler.state().status() == Status::Running && !self.may_sleep()) {
                self.wait().await?;
                continue;
            }
            self.come_to_rest().await?;
            match self.lease.release().await {
                Err(StoreError::MessagesWaiting) => self.read_inbox().await?,
                released => return released.map_err(|fault| self.fault(fault)),
            }
        }
        Box::pin(self.suspend()).await
    }

    async fn advance(&mut self) -> Result<()> {
        let held = self.scheduler.state().held_bytes();
        let is_heavy = self.was_turn_long || held >= self.memory.bytes() + HEAVY_BYTES;
        self.memory.set(held);
        let now = time::now();
        let state = self.scheduler.state();
        self.watches.look_before_time_outs(state, now);
        let mut due =
            state.activity.timers().take_while(|(at, _)| *at <= now).filter_map(|(_, step)| state.activity.get(step));
        let stops_a_child =
            due.any(|active| active.attempt.child.is_some() && active.deadline().is_some_and(|at| at <= now));
        drop(due);
        if stops_a_child || state.deadline().is_some_and(|at| at <= now) {
            Box::pin(self.look_at_children()).await?;
        }
        self.look_for_events().await?;
        let _renderer =
            OptionFuture::from(is_heavy.then(|| Box::pin(self.runtime.process.cores.renderers.acquire()))).await;
        // No deadline may pass between that look and the turn.
        let now = if is_heavy && !self.scheduler.state().activity.has_pauses() { time::now() } else { now };
        let began = Instant::now();
        let room = self.memory.room().max(self.next_call.as_ref().map_or(0, |share| share.bytes()));
        cores::in_place(is_heavy, || self.scheduler.at(now).advance(room));
        self.was_turn_long = began.elapsed() >= LONG_TURN;
        Ok(())
    }

    fn may_sleep(&self) -> bool {
        let Some(worker) = self.runtime.worker.as_ref().filter(|_| self.scheduler.wanted_bytes().is_none()) else {
            return false;
        };
        let idle = time::between(time::now(), self.wake_at().unwrap_or_default());
        idle > LONGEST_IDLE || (idle > LONGEST_IDLE_IF_BUSY && worker.permits.are_scarce())
    }

    /// Carries out the scheduler's decisions. Only pure calls start before their record is stored.
    async fn act(&mut self) -> Result<()> {
        let decisions = self.scheduler.take_decisions()?;
        self.pending.add(decisions.entries);
        let (mut held, mut children) = (Vec::<(Box<Call>, Share)>::new(), Vec::new());
        for command in decisions.commands {
            match command {
                // It is awake now, which is all that a function needs.
                Command::Call(call) if call.node.is_function() && call.attempt.reuses.is_none() => {}
                Command::Call(call) => {
                    let memory = self.next_call.take().unwrap_or_else(|| self.memory.open());
                    memory.set(call_bytes(&call.parameters));
                    match in_flight::is_pure(&call) {
                        true => self.launch(call, memory),
                        false => held.push((call, memory)),
                    }
                }
                Command::Abandon(step) => {
                    held.retain(|(call, _)| call.step != step);
                    self.functions.get_mut().stop(&step);
                    self.in_flight.abandon(&step).await;
                }
                Command::CancelChild { child, undoes } => children.push((child.id, undoes)),
                Command::Uncache(cached) => {
                    let (state, (node, attempt)) = (self.scheduler.state(), *cached);
                    let key = cache::key(&state.origin, &state.program, &node, &attempt);
                    Box::pin(self.runtime.store.delete_block(CACHED_RESULT, &key)).await?;
                }
                Command::Unwatch(pause) => self.watches.close(pause),
            }
        }
        self.next_call = self.scheduler.wanted_bytes().map(|_| self.memory.open());
        self.returned.clear();
        self.gives_up_children = !children.is_empty();
        // Children end before the record that gives them up, so that no crash leaves one behind.
        try_join_all(children.iter().map(|(id, undoes)| self.runtime.cancel_child(id, *undoes))).await?;
        let is_about_to_idle = !self.in_flight.has_pure() && !self.scheduler.has_work();
        let is_admitted = self.admission.as_ref().is_some_and(|admission| admission.needs_commit());
        let must_commit =
            !held.is_empty() || self.gives_up_children || is_admitted || is_about_to_idle || self.pending.is_due();
        let released = OptionFuture::from(self.admission.as_mut().and_then(|admission| admission.release_spare()));
        let (released, committed) =
            tokio::join!(biased; released, OptionFuture::from(must_commit.then(|| self.commit())));
        committed.into_iter().chain(released).try_for_each(|done| done)?;
        // An owner that lost its lease may have started a child in between. One that it starts from now on is seen as an orphan.
        for (id, undoes) in &children {
            let _ = self.runtime.cancel_child(id, *undoes).await;
        }
        if !self.runtime.process.shutdown.has_begun() {
            held.into_iter().for_each(|(call, memory)| self.launch(call, memory));
        }
        match self.admission.as_mut().filter(|_| !self.functions.get_mut().hold_up_a_call()) {
            Some(admission) => Box::pin(admission.after_start()).await,
            None => Ok(()),
        }
    }

    fn launch(&mut self, call: Box<Call>, memory: Share) {
        let closure = self.functions.get_mut().closure_of(self.scheduler.state(), &call);
        self.in_flight.launch(self.scheduler.state(), self.lease.claim(), call, memory, closure);
    }

    async fn commit(&mut self) -> Result<()> {
        let state = self.scheduler.state();
        let is_heavy = self.pending.bytes() >= 4 * HEAVY_BYTES;
        let Some((mut commit, entries)) = cores::in_place(is_heavy, || self.pending.take(state)) else { return Ok(()) };
        commit.wake_at = *self.stored_wake_at.insert(self.wake_at());
        // In the same commit, so that no older worker claims the execution in between.
        if std::mem::replace(&mut self.stored_format, state.format) < state.format {
            let needs = Box::pin(self.lease.needs()).await?;
            commit.needs = needs.map(|needs| state.format.replace_in(needs));
        }
        let with_files = entries.iter().filter(|entry| match &entry.event {
            Event::Reached { .. } => entry.payload.as_ref().is_some_and(FileValue::is_in),
            event => matches!(event, Event::Finished { has_files: true, .. }),
        });
        let outputs: Vec<_> = with_files.flat_map(|entry| &entry.payload).collect();
        if !outputs.is_empty() {
            self.runtime.hold_files(&state.origin.id, &state.origin.incarnation, &outputs).await?;
        }
        let began = Instant::now();
        self.lease.commit_turn(commit, self.is_done()).await.map_err(|fault| self.fault(fault))?;
        self.runtime.count_commit(&state.graph().name, began.elapsed(), &entries);
        self.progress.send_replace(state.progress());
        self.watches.remove_closed(&self.runtime, state);
        if let Some(announcer) = &mut self.announcer {
            announcer.announce(&self.runtime, state, &entries);
        }
        if let Some(spans) = &mut self.spans {
            // A trace with a gap is no reason to stop.
            let _ = Box::pin(spans.export(&self.runtime, state, &entries)).await;
        }
        if let Some(progress) = self.runtime.within.first_progress.as_ref().filter(|token| !token.is_cancelled())
            && entries.iter().any(|entry| {
                !matches!(
                    entry.event,
                    Event::Started { .. } | Event::Reached { .. } | Event::Queued { .. } | Event::LoopBegan { .. }
                )
            })
            && !state.activity.repeats_a_crashed_call()
        {
            progress.cancel();
        }
        if snapshots::is_due(self.snapshot_at, state) {
            self.snapshot_at = state.length;
            // Without it a read only takes longer, so it is not worth another try.
            let _ = Box::pin(snapshots::write(&self.runtime.store.with_retry(None), state)).await;
        }
        Ok(())
    }

    /// Whether it has no more use for its lease, once what is decided is stored.
    fn is_done(&self) -> bool {
        let state = self.scheduler.state();
        let has_more_to_do = self.scheduler.has_work() || self.gives_up_children || self.admission.is_some();
        state.ended.is_some() && !has_more_to_do && !state.graph().has_functions
    }

    /// Waits for anything that gives the scheduler more to decide.
    async fn wait(&mut self) -> Result<()> {
        let next_look = self.admission.as_ref().and_then(|admission| admission.next_look());
        let timer = self.scheduler.next_deadline().into_iter().chain(next_look).min();
        let (has_pauses, commit_by) = (self.scheduler.state().activity.has_pauses(), self.pending.commit_by());
        let wanted = self.next_call.as_deref().cloned().zip(self.scheduler.wanted_bytes());
        let room = OptionFuture::from(wanted.map(async |(memory, bytes)| memory.wait_for(bytes).await));
        let until_timer = timer.map(|at| Instant::now() + time::between(time::now(), at).min(LONGEST_SLEEP));
        let alarm = OptionFuture::from(until_timer.into_iter().chain(commit_by).min().map(sleep_until));
        let (state, mut has_messages) = (self.scheduler.state(), false);
        let woken = OptionFuture::from(state.graph().has_functions.then(|| self.functions.get_mut().woken(state)));
        tokio::select! {
            biased;
            () = self.lease.notified() => has_messages = true,
            Some(completion) = self.in_flight.next() => self.complete(completion)?,
            () = tokio::task::yield_now(), if self.scheduler.has_work() => {}
            () = self.runtime.process.shutdown.begun() => {}
            Some(()) = alarm => {}
            Some(()) = room => {}
            Some(()) = woken => {}
            Some((step, notes)) = self.live_notes.recv() => self.scheduler.at(time::now()).noted(step, notes),
        }
        while let Some(completion) = self.in_flight.try_next() {
            self.complete(completion)?;
        }
        // An answer that was posted in time counts, even if nobody has looked at the inbox since.
        if has_messages || (has_pauses && timer.is_some_and(|at| at <= time::now())) {
            self.read_inbox().await?;
        }
        Ok(())
    }

    fn complete(&mut self, completion: Completion) -> Result<()> {
        completion.memory.set(0);
        self.returned.push(completion.memory);
        let Some((outcome, notes)) = completion.returned? else { return Ok(()) };
        if !completion.was_pure {
            self.pending.mark_urgent();
        }
        let is_outdated = matches!(outcome, Outcome::ChildPaused { .. });
        let is_heavy = matches!(&outcome, Outcome::Result(result) if result.output.text().len() >= 4 * HEAVY_BYTES);
        cores::in_place(is_heavy, || self.scheduler.at(time::now()).returned(&completion.step, outcome, notes));
        if let Some(child) = completion.woken_child.filter(|_| is_outdated) {
            self.scheduler.receive(InboxMessage::Wake { child });
        }
        Ok(())
    }

    async fn messages(&mut self) -> Result<Vec<InboxMessage>> {
        let unread = self.lease.inbox().await.map_err(|fault| self.fault(fault))?;
        let messages: Vec<_> =
            unread.iter().map(InboxMessage::read).collect::<Result<_, _>>().map_err(|fault| self.fault(fault))?;
        self.pending.consume(unread);
        if messages.iter().any(|message| matches!(message, InboxMessage::Cancel { .. })) {
            self.look_at_children().await?;
        }
        for message in &messages {
            match (message, &mut self.admission) {
                (InboxMessage::Sent { name }, _) => self.watches.look_for(name.clone()),
                (InboxMessage::Freed(key), Some(admission)) => admission.look_at_once(key.clone()),
                _ => {}
            }
        }
        Ok(messages)
    }

    async fn read_inbox(&mut self) -> Result<()> {
        for message in self.messages().await? {
            if let InboxMessage::Wake { child } = &message {
                self.in_flight.note_wake(child);
            }
            self.scheduler.at(time::now()).receive(message);
        }
        Ok(())
    }

    /// Stores what the calls in flight return within the grace, and starts nothing new.
    async fn suspend(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.runtime.grace();
        self.open_waits().await?;
        self.act().await?;
        while let Ok(Some(completion)) = timeout_at(deadline, self.in_flight.next()).await {
            self.complete(completion)?;
        }
        self.open_waits().await?;
        self.scheduler.at(time::now()).suspend();
        self.pending.add(self.scheduler.take_decisions()?.entries);
        self.commit().await
    }

    fn fault(&self, fault: StoreError) -> Error {
        Error::in_execution(&self.scheduler.state().origin.id, fault)
    }
}
