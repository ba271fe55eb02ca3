//! Becoming the owner of a stored execution, as it is or for a new generation, and starting its driver.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tracing::Instrument;

use super::creation::checked_input;
use super::dispatch::Dispatch;
use super::driver::{Driver, Past, Session, commit_of};
use super::{Handle, Initiator, Lease, Permit, Runtime};
use crate::base::time;
use crate::catalog::Compiled;
use crate::journal::{Defined, Ending, Event, JournalEntry, Program, Reader, Writer};
use crate::model::{Error, ErrorKind, Failure, NextAction, Progress, Result, Status};
use crate::replay::{self, Purpose};
use crate::scheduler::PreviousResults;
use crate::state::State;
use crate::store::{Commit, Entry, StoreError};

impl Runtime {
    /// `None` if a live owner has it.
    pub(crate) async fn claim(&self, id: &str) -> Result<Option<Lease>> {
        let key = self.store.key(id);
        match self.store.retrying(|| self.store.checkpoints().claim(&key, self.lease())).await {
            Err(StoreError::Owned) => Ok(None),
            claimed => {
                claimed.map(|claim| Some(Lease::new(self, claim))).map_err(|fault| Error::in_execution(id, fault))
            }
        }
    }

    pub(crate) async fn claim_or_refuse(&self, id: &str) -> Result<Lease> {
        match self.claim(id).await? {
            Some(lease) => Ok(lease),
            None => Err(self.owned(id).await),
        }
    }

    /// The refusal for an execution that has an owner. Where the store cannot see an owner die, it says how long to wait.
    pub(crate) async fn owned(&self, id: &str) -> Error {
        let lease_until = self.store.entry(id).await.ok().and_then(|entry| entry.lease_until);
        lease_until.into_iter().fold(Error::owned(id), |error, until| {
            let (at, seconds) = (time::rfc3339(until), time::between(time::now(), until).as_secs() + 1);
            error.or(format!("if that process has died, try again when its lease ends, at {at} (in {seconds}s)"))
        })
    }

    /// Acquires a stored execution and drives it, or leaves that to a worker. `None` if a live owner has it.
    pub(crate) async fn acquire(&self, id: &str, initiator: Initiator) -> Result<Option<Handle>> {
        let Some(lease) = self.claim(id).await? else { return Ok(None) };
        self.take_on(id, self.session(id, lease).await?, initiator).await.map(Some)
    }

    /// Drives a claimed execution, or leaves that to a worker.
    pub(super) async fn take_on(&self, id: &str, mut session: Session, initiator: Initiator) -> Result<Handle> {
        let dispatch = async {
            let entry = self.store.entry(id).await?;
            let dispatch = self.dispatch(&session.state, entry.needs.as_deref(), initiator).await?;
            if let Some(needs) = dispatch.needs.clone().filter(|needs| Some(needs) != entry.needs.as_ref()) {
                let with_needs = session.lease.commit(Commit::with_needs(&entry, needs));
                with_needs.await.map_err(|fault| Error::in_execution(id, fault))?;
            }
            Ok(dispatch)
        };
        let dispatch: Result<_> = dispatch.await;
        let dispatch = session.lease.or_abandon(dispatch).await?;
        self.drive_or_queue(session, dispatch, initiator).await
    }

    /// Replays a claimed execution, if this process has its components.
    pub(crate) async fn session(&self, id: &str, lease: Lease) -> Result<Session> {
        let mut session = self.session_to_cancel(id, lease).await?;
        if session.state.ended.is_none() {
            let checked = self.catalog().check_components(id, &session.state.program).await;
            session.lease.or_abandon(checked).await?;
        }
        Ok(session)
    }

    /// A driver reads a cancel before it calls anything, so it needs none of the components.
    pub(crate) async fn session_to_cancel(&self, id: &str, mut lease: Lease) -> Result<Session> {
        let replayed = async { self.process.kept.for_driving(&self.store, &self.store.entry(id).await?).await };
        let (state, previous, is_own) = lease.or_abandon(replayed.await).await?;
        Ok(self.new_session(lease, state, previous, if is_own { Past::Own } else { Past::Unknown }))
    }

    pub(super) fn new_session(
        &self,
        lease: Lease,
        state: State,
        previous: Option<(PreviousResults, Reader)>,
        past: Past,
    ) -> Session {
        let memory = self.process.budget.open(self.within.call.as_ref());
        memory.set(state.held_bytes());
        Session { lease, state, previous, past, memory }
    }

    /// The state in which the next generation of a finished execution starts, and the entries that lead to it.
    pub(crate) async fn next_state(
        &self,
        entry: &Entry,
        compiled: Option<Compiled>,
        defined: Defined,
    ) -> Result<(State, Vec<JournalEntry>)> {
        let (id, last) = (&entry.key.id, replay::definition(&self.store, entry).await?);
        let Program { plan, sources, defined: Defined { generation, parent_try, .. }, .. } = &*last.program;
        // Another owner of the parent may have asked for this try, or a later one, since the caller looked.
        if defined.parent_try.is_some() && defined.parent_try <= *parent_try {
            return Err(Error::owned(id));
        }
        let revision = if compiled.is_some() { generation + 1 } else { sources.revision };
        // A name keeps its value unless a new definition brings another. One that had none may have been set since.
        let compiled = match compiled {
            Some(compiled) => {
                Compiled { vars: sources.vars.clone().into_iter().chain(compiled.vars).collect(), ..compiled }
            }
            None => Compiled {
                plan: plan.clone(),
                author: sources.workflow.author,
                version: sources.workflow.version,
                children: sources.children.clone(),
                vars: self.catalog().vars_of(&plan.0).chain(sources.vars.clone()).collect(),
            },
        };
        let origin = replay::origin(&self.store, entry).await?;
        let origin = origin.with_input(checked_input(&compiled.plan.0, origin.input.clone(), &self.process.budget)?);
        let ended = replay::reading(&self.store, entry, async |reader| reader.head(entry.length - 1).await).await?;
        let usage = if let Some(Event::Ended(ending)) = ended.map(|last| last.event) {
            ending.usage
        } else {
            Default::default()
        };
        let (now, has_timeout) = (time::now(), compiled.plan.0.timeout.is_some());
        let defined = Defined {
            generation: generation + 1,
            retried_at: has_timeout.then_some(now),
            usage,
            parent_try: defined.parent_try.or(*parent_try),
            ..defined
        };
        let mut program = compiled.into_program(defined);
        program.sources.revision = revision;
        self.catalog().check_components(id, &program).await?;
        let mut entries = vec![program.to_entry(entry.length, now)];
        let definitions = [&last.definitions[..], &[entry.length]].concat();
        let mut state = State::new(origin.into(), program.into(), definitions).after_format(last.format);
        state.execution_limit_key()?;
        if plan.0.has_undos || plan.0.has_functions {
            entries.extend(Box::pin(replay::repeat_undos(&self.store, entry, &mut state)).await?);
        }
        Ok((state, entries))
    }

    pub(crate) async fn redefine(
        &self,
        id: &str,
        compiled: Option<Compiled>,
        defined: Defined,
        initiator: Initiator,
    ) -> Result<Handle> {
        let mut lease = self.claim_or_refuse(id).await?;
        let redefined = async {
            let entry = self.store.entry(id).await?;
            if !entry.status.is_finished() {
                return Err(Error::owned(id));
            }
            // An owner that stalled may ask on behalf of a parent that another has ended since.
            if defined.parent_try.is_some()
                && self.parent_of(&entry).await?.is_none_or(|parent| parent.status.is_finished())
            {
                return Err(Error::owned(id));
            }
            let ((state, entries), mut writer) = (self.next_state(&entry, compiled, defined).await?, Writer::default());
            let records = entries.iter().map(|entry| writer.encode(entry)).collect();
            let dispatch = self.dispatch(&state, entry.needs.as_deref(), initiator).await?;
            let commit = Commit { needs: dispatch.needs.clone(), ..commit_of(&state, entry.length, records) };
            let previous = replay::previous_results(&self.store, &entry, &state).await?;
            lease.commit(commit).await.map_err(|fault| Error::in_execution(id, fault))?;
            Ok((previous, state, dispatch))
        };
        let redefined = redefined.await;
        let (previous, state, dispatch) = lease.or_abandon(redefined).await?;
        self.drive_or_queue(self.new_session(lease, state, previous, Past::Unknown), dispatch, initiator).await
    }

    async fn drive_or_queue(&self, mut session: Session, dispatch: Dispatch, initiator: Initiator) -> Result<Handle> {
        if !dispatch.is_queued {
            return Ok(self.drive(session, dispatch.permit));
        }
        let state = Arc::new(session.state);
        match session.past {
            Past::Own => self.process.kept.put_down(&state, session.previous.unzip().0.unwrap_or_default()),
            // Its next driver must still look at what the last owner left.
            _ => self.process.kept.keep(Purpose::Reading, state.clone(), None),
        }
        session.lease.abandon().await;
        self.queued(&state, dispatch.is_remote, initiator).await
    }

    pub(crate) fn drive(&self, session: Session, permit: Option<Permit>) -> Handle {
        let (id, runtime) = (session.state.origin.id.clone(), self.clone());
        let (progress, updates) = watch::channel(session.state.progress());
        let driven = self.spawn_driver(session, permit, progress);
        Handle::new(&id, Some(updates), async move { runtime.reports().of_state(&*driven.await?).await })
    }

    /// Drives an execution for a caller who wants no report.
    pub(crate) async fn drive_to_rest(&self, session: Session) -> Result<()> {
        let progress = watch::Sender::new(session.state.progress());
        self.spawn_driver(session, None, progress).await.map(drop)
    }

    fn spawn_driver(
        &self,
        session: Session,
        permit: Option<Permit>,
        progress: watch::Sender<Progress>,
    ) -> impl Future<Output = Result<Arc<State>>> + use<> {
        let (id, runtime) = (session.state.origin.id.clone(), self.clone());
        let span = tracing::info_span!("execution", namespace = &**self.store.namespace(), %id, workflow = %session.state.graph().name);
        // Boxed, since a driver may start the driver of a child.
        let driven: BoxFuture<'static, Result<Arc<State>>> = async move {
            let (had_ended, was_stored, commits) =
                (session.state.ended.is_some(), !session.lease.is_unstored(), progress.subscribe());
            let driven = Driver::run(&runtime, session, progress).await;
            drop(permit);
            // A creation that is refused concerns only its caller.
            if let Some(error) = driven.as_ref().err().filter(|_| was_stored || commits.borrow().has_changed()) {
                tracing::error!(cause = error.message(), "the driver has stopped");
            }
            let state = driven?;
            if let Some((ending, _)) = state.ended.as_ref().filter(|_| !had_ended) {
                log_ending(ending);
                runtime.count_execution(&state.graph().name, ending.status);
                runtime.record_run(&state, ending);
            }
            Ok(state)
        }
        .boxed();
        self.process.tasks.spawn(driven.instrument(span)).map(move |joined| {
            joined.unwrap_or_else(|failed| {
                let message = format!("the driver of execution `{id}` stopped: {failed}");
                Err(Error::new(ErrorKind::Internal, message, NextAction::Resume(id.to_string())))
            })
        })
    }
}

fn log_ending(ending: &Ending) {
    // The failed items of a loop may be listed before the failure that ended it.
    let is_the_cause =
        |failure: &&Failure| ending.error.as_ref().is_none_or(|error| error.starts_with(&failure.to_string()));
    let (status, first) = (ending.status, ending.failures.iter().find(is_the_cause));
    match ending.error.as_ref().or(first.map(|failure| &failure.error)).filter(|_| status != Status::Cancelled) {
        Some(error) => {
            let (step, detail) =
                (first.map(|failure| &failure.path), first.and_then(|failure| failure.detail.as_ref()));
            tracing::warn!(%status, failures = ending.failure_count, step, error, detail, "the execution has ended");
        }
        None => tracing::info!(%status, "the execution has ended"),
    }
}
