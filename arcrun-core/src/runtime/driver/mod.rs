//! The resume loop: the one place where the scheduler meets the store, the components and the clock.
//!
//! Each turn it lets the scheduler decide, stores the journal entries, and only then starts the calls that have an effect.
//! Starting an execution is resuming a journal in which nothing has happened yet.

mod announcer;
mod cache;
mod child;
mod in_flight;
mod invoke;
mod pending_commit;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, try_join_all};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

pub(crate) use invoke::{invoke, run_checks, standalone_step};
pub(crate) use pending_commit::commit_of;

use crate::base::time;
use crate::journal::{InboxMessage, Reader};
use crate::model::{Error, ErrorKind, Format, Progress, Result, Status};
use crate::runtime::{Initiator, Lease, Runtime};
use crate::scheduler::{Call, Command, Outcome, PreviousResults, Scheduler};
use crate::state::State;
use crate::store::StoreError;
use announcer::Announcer;
use in_flight::{Completion, InFlightCalls};
use pending_commit::PendingCommit;

/// A worker gives up an execution that has nothing to do for longer than this, so that sleeping takes no permit.
const LONGEST_IDLE: Duration = Duration::from_secs(1);
/// Deadlines are on the wall clock, which can jump, so no sleep towards one is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// An execution that is claimed and replayed.
pub(crate) struct Session {
    pub lease: Lease,
    pub state: State,
    /// After a retry: what the earlier generations left, and the journal to read it from.
    pub previous: Option<(PreviousResults, Reader)>,
    /// Whether anybody else can have known of the execution before this session.
    pub is_resumed: bool,
}

pub(crate) struct Driver {
    runtime: Arc<Runtime>,
    lease: Lease,
    scheduler: Scheduler,
    pending: PendingCommit,
    in_flight: InFlightCalls,
    progress: watch::Sender<Progress>,
    /// The execution's format as of the last commit.
    stored_format: Format,
    /// `None` with no sink to hear.
    announcer: Option<Announcer>,
}

impl Driver {
    /// Drives until the execution ends or pauses, a worker lets it sleep, or the engine shuts down.
    pub async fn run(runtime: &Runtime, session: Session, progress: watch::Sender<Progress>) -> Result<State> {
        let (runtime, (previous, reader)) = (Arc::new(runtime.with_retries()), session.previous.unzip());
        let mut driver = Self {
            stored_format: session.state.format,
            announcer: (!runtime.process.sinks.is_empty()).then(|| Announcer::new(&session.state)),
            pending: PendingCommit::new(session.state.length),
            in_flight: InFlightCalls::new(runtime.clone(), reader),
            scheduler: Scheduler::new(session.state, previous.unwrap_or_default()),
            lease: session.lease,
            runtime,
            progress,
        };
        let driven = driver.drive(session.is_resumed).await;
        drop(driver.in_flight);
        driver.lease.abandon().await;
        driven.map(|()| driver.scheduler.into_state())
    }

    async fn drive(&mut self, is_resumed: bool) -> Result<()> {
        let state = self.scheduler.state();
        if state.is_unstarted() && Box::pin(self.runtime.is_obsolete(&state.origin)).await? {
            self.lease.delete().await.map_err(|fault| self.fault(fault))?;
            let message =
                format!("execution `{}` was created too late, and was removed before any step ran", state.origin.id);
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "repeat the request to learn what became of the first",
            ));
        }
        if is_resumed {
            Box::pin(self.recover()).await?;
        }
        while !self.runtime.process.shutdown.has_begun() {
            self.scheduler.at(time::now()).advance();
            self.act().await?;
            if self.scheduler.has_work() || (self.scheduler.state().status() == Status::Running && !self.may_sleep()) {
                self.wait().await?;
                continue;
            }
            self.commit().await?;
            match self.lease.release().await {
                Err(StoreError::MessagesWaiting) => self.read_inbox().await?,
                released => return released.map_err(|fault| self.fault(fault)),
            }
        }
        Box::pin(self.suspend()).await
    }

    fn may_sleep(&self) -> bool {
        let is_far_off = |at| time::between(time::now(), at) > LONGEST_IDLE;
        self.runtime.is_worker() && self.scheduler.state().wake_at().is_some_and(is_far_off)
    }

    /// Looks at what an earlier owner left pending. A cancel comes first, so that it repeats no step.
    async fn recover(&mut self) -> Result<()> {
        let messages = self.messages().await?;
        let (cancels, others): (Vec<_>, _) =
            messages.into_iter().partition(|message| matches!(message, InboxMessage::Cancel { .. }));
        let scheduler = self.scheduler.at(time::now());
        cancels.into_iter().for_each(|message| scheduler.receive(message));
        scheduler.recover();
        others.into_iter().for_each(|message| scheduler.receive(message));
        self.runtime.acquire_detached(self.scheduler.state(), Initiator::Engine).await
    }

    /// Carries out the scheduler's decisions. Only pure calls start before their record is stored.
    async fn act(&mut self) -> Result<()> {
        let decisions = self.scheduler.take_decisions()?;
        self.pending.add(decisions.entries);
        let (mut held, mut children) = (Vec::<Box<Call>>::new(), Vec::new());
        for command in decisions.commands {
            match command {
                Command::Call(call) if in_flight::is_pure(self.scheduler.state(), &call) => {
                    self.in_flight.launch(self.scheduler.state(), call);
                }
                Command::Call(call) => held.push(call),
                Command::Abandon(step) => {
                    held.retain(|call| call.step != step);
                    self.in_flight.abandon(&step).await;
                }
                Command::CancelChild(child) => children.push(child),
            }
        }
        // Children end before the record that gives them up, so that no crash leaves one behind.
        try_join_all(children.iter().map(|child| self.runtime.cancel_child(&child.id))).await?;
        let is_about_to_idle = !self.in_flight.has_pure() && !self.scheduler.has_work();
        if !held.is_empty() || is_about_to_idle || self.pending.is_due() {
            self.commit().await?;
        }
        // An owner that lost its lease may have created a child in between. One that it creates from now on sees this end.
        for child in children.iter().filter(|_| self.scheduler.state().ended.is_some()) {
            let _ = self.runtime.cancel_child(&child.id).await;
        }
        held.into_iter()
            .filter(|_| !self.runtime.process.shutdown.has_begun())
            .for_each(|call| self.in_flight.launch(self.scheduler.state(), call));
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let state = self.scheduler.state();
        let Some((mut commit, entries)) = self.pending.take(state) else { return Ok(()) };
        // In the same commit, so that no older worker claims the execution in between.
        if std::mem::replace(&mut self.stored_format, state.format) < state.format {
            let needs = Box::pin(self.runtime.store.entry(&state.origin.id)).await?.needs;
            commit.needs = needs.map(|needs| state.format.replace_in(needs));
        }
        let began = Instant::now();
        self.lease.commit(commit).await.map_err(|fault| self.fault(fault))?;
        self.runtime.count_commit(began.elapsed(), &entries);
        self.progress.send_replace(state.progress());
        if let Some(announcer) = &mut self.announcer {
            announcer.announce(&self.runtime, state, &entries);
        }
        Ok(())
    }

    /// Waits for anything that gives the scheduler more to decide.
    async fn wait(&mut self) -> Result<()> {
        let activity = &self.scheduler.state().activity;
        let timer = activity.next_timer().map(|(at, _)| at);
        let (has_pauses, commit_by) = (activity.has_pauses(), self.pending.commit_by());
        let until_timer = timer.map(|at| Instant::now() + time::between(time::now(), at).min(LONGEST_SLEEP));
        let alarm = OptionFuture::from(until_timer.into_iter().chain(commit_by).min().map(sleep_until));
        let mut has_messages = false;
        tokio::select! {
            biased;
            () = self.lease.notified() => has_messages = true,
            Some(completion) = self.in_flight.next() => self.complete(completion)?,
            () = tokio::task::yield_now(), if self.scheduler.has_work() => {}
            () = self.runtime.process.shutdown.begun() => {}
            Some(()) = alarm => {}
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
        let Some((outcome, notes)) = completion.returned? else { return Ok(()) };
        if !completion.was_pure {
            self.pending.mark_urgent();
        }
        let is_outdated = matches!(outcome, Outcome::ChildPaused { .. });
        self.scheduler.at(time::now()).returned(&completion.step, outcome, notes);
        if let Some(child) = completion.woken_child.filter(|_| is_outdated) {
            self.scheduler.receive(InboxMessage::Wake { child });
        }
        Ok(())
    }

    async fn messages(&mut self) -> Result<Vec<InboxMessage>> {
        let unread = self.lease.inbox().await.map_err(|fault| self.fault(fault))?;
        let messages =
            unread.iter().map(InboxMessage::read).collect::<Result<_, _>>().map_err(|fault| self.fault(fault))?;
        self.pending.consume(unread);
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
        self.act().await?;
        while let Ok(Some(completion)) = timeout_at(deadline, self.in_flight.next()).await {
            self.complete(completion)?;
        }
        self.scheduler.at(time::now()).suspend();
        self.pending.add(self.scheduler.take_decisions()?.entries);
        self.commit().await
    }

    fn fault(&self, fault: StoreError) -> Error {
        Error::in_execution(&self.scheduler.state().origin.id, fault)
    }
}
