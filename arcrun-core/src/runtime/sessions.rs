//! The three ways to become an execution's owner: create it, acquire its lease, or give it a new generation.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tracing::Instrument;

use super::dispatch::Dispatch;
use super::driver::{Driver, Session, commit_of};
use super::{Handle, Initiator, Lease, Runtime};
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::base::{digest, schema};
use crate::catalog::Compiled;
use crate::journal::{Began, Defined, Ending, Origin, Program, Writer};
use crate::model::{Error, ErrorKind, NextAction, Result, Status};
use crate::plan::Graph;
use crate::replay;
use crate::report::{self, Execution};
use crate::state::State;
use crate::store::{Commit, Entry, NewExecution, StoreError};

/// An execution to create.
pub(crate) struct Launch {
    pub id: String,
    pub compiled: Compiled,
    pub input: Option<Value>,
    pub began: Began,
    pub defined: Defined,
}

impl Launch {
    /// The state in which it starts, once its input is checked.
    pub fn first_state(self, clock: Millis) -> Result<State> {
        let input = checked_input(&self.compiled.plan.0, self.input)?;
        let origin = Origin::new(&self.id, &digest::random_id(), clock, self.began, input);
        Ok(State::new(origin.into(), self.compiled.into_program(self.defined).into(), vec![1]))
    }
}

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

    pub(crate) async fn launch(&self, launch: Launch, initiator: Initiator) -> Result<Handle> {
        self.create(launch.first_state(time::now())?, initiator).await
    }

    pub(crate) async fn create(&self, state: State, initiator: Initiator) -> Result<Handle> {
        self.catalog().check_components(&state.origin.id, &state.program).await?;
        let Dispatch { needs, is_queued, permit } = self.dispatch(&state, None, initiator).await?;
        if is_queued {
            self.check_room_in_queue(initiator).await?;
        }
        let (origin, mut writer) = (&state.origin, Writer::default());
        let records = [origin.to_entry(), state.program.to_entry(1, origin.clock)]
            .iter()
            .map(|entry| writer.encode(entry))
            .collect();
        let new = NewExecution {
            key: self.store.key(&origin.id),
            incarnation: origin.incarnation.to_string(),
            workflow: state.graph().name.clone(),
            lease: if is_queued { Duration::ZERO } else { self.lease() },
            first: Commit { needs, ..commit_of(&state, 0, records) },
        };
        let claim = self
            .store
            .retrying(|| self.store.checkpoints().create(new.clone()))
            .await
            .map_err(|fault| Error::in_execution(&origin.id, fault))?;
        if is_queued {
            return self.queued(state, initiator).await;
        }
        Ok(self.drive(Session { lease: Lease::new(self, claim), state, previous: None, is_resumed: false }, permit))
    }

    /// Acquires a stored execution and drives it, or leaves that to a worker. `None` if a live owner has it.
    ///
    /// `seen` is a replay from before the claim. It spares another, unless the journal has grown since.
    pub(crate) async fn acquire(&self, id: &str, seen: Option<State>, initiator: Initiator) -> Result<Option<Handle>> {
        let Some(lease) = self.claim(id).await? else { return Ok(None) };
        let mut session = self.session(id, lease, seen).await?;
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
        self.drive_or_queue(session, dispatch, initiator).await.map(Some)
    }

    /// Replays a claimed execution, if this process has its components.
    pub(crate) async fn session(&self, id: &str, lease: Lease, seen: Option<State>) -> Result<Session> {
        let mut session = self.session_to_cancel(id, lease, seen).await?;
        if session.state.ended.is_none() {
            let checked = self.catalog().check_components(id, &session.state.program).await;
            session.lease.or_abandon(checked).await?;
        }
        Ok(session)
    }

    /// A driver reads a cancel before it calls anything, so it needs none of the components.
    pub(crate) async fn session_to_cancel(&self, id: &str, mut lease: Lease, seen: Option<State>) -> Result<Session> {
        let replayed = async {
            let entry = self.store.entry(id).await?;
            let state = match seen {
                Some(state) if *state.origin.incarnation == entry.incarnation && state.length == entry.length => state,
                _ => replay::state(&self.store, &entry).await?,
            };
            Ok((replay::previous_results(&self.store, &entry, &state).await?, state))
        };
        let replayed: Result<_> = replayed.await;
        let (previous, state) = lease.or_abandon(replayed).await?;
        Ok(Session { lease, state, previous, is_resumed: true })
    }

    /// The state in which the next generation of a finished execution starts.
    pub(crate) async fn next_state(
        &self,
        entry: &Entry,
        compiled: Option<Compiled>,
        defined: Defined,
    ) -> Result<State> {
        let (id, last) = (&entry.key.id, replay::definition(&self.store, entry).await?);
        let Program { plan, sources, defined: Defined { generation, parent_try, .. } } = &*last.program;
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
                children: sources.children.clone(),
                vars: self.catalog().vars_of(&plan.0).chain(sources.vars.clone()).collect(),
            },
        };
        let mut origin = replay::origin(&self.store, entry).await?;
        origin.input = checked_input(&compiled.plan.0, Some(origin.input.value().clone()))?;
        let defined = Defined { generation: generation + 1, parent_try: defined.parent_try.or(*parent_try), ..defined };
        let mut program = compiled.into_program(defined);
        program.sources.revision = revision;
        self.catalog().check_components(id, &program).await?;
        Ok(State::new(origin.into(), program.into(), [&last.definitions[..], &[entry.length]].concat())
            .after_format(last.format))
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
            let state = self.next_state(&entry, compiled, defined).await?;
            let record = Writer::default().encode(&state.program.to_entry(entry.length, time::now()));
            let dispatch = self.dispatch(&state, entry.needs.as_deref(), initiator).await?;
            let commit = Commit { needs: dispatch.needs.clone(), ..commit_of(&state, entry.length, vec![record]) };
            let previous = replay::previous_results(&self.store, &entry, &state).await?;
            lease.commit(commit).await.map_err(|fault| Error::in_execution(id, fault))?;
            Ok((previous, state, dispatch))
        };
        let redefined = redefined.await;
        let (previous, state, dispatch) = lease.or_abandon(redefined).await?;
        self.drive_or_queue(Session { lease, state, previous, is_resumed: true }, dispatch, initiator).await
    }

    async fn drive_or_queue(&self, mut session: Session, dispatch: Dispatch, initiator: Initiator) -> Result<Handle> {
        if !dispatch.is_queued {
            return Ok(self.drive(session, dispatch.permit));
        }
        session.lease.abandon().await;
        self.queued(session.state, initiator).await
    }

    pub(crate) fn drive(&self, session: Session, permit: Option<OwnedSemaphorePermit>) -> Handle {
        let id = session.state.origin.id.clone();
        let (progress, updates) = watch::channel(session.state.progress());
        let (runtime, span) = (
            self.clone(),
            tracing::info_span!("execution", namespace = &**self.store.namespace(), %id, workflow = %session.state.graph().name),
        );
        // Boxed, since a driver may start the driver of a child.
        let driven: BoxFuture<'static, Result<Execution>> = async move {
            let had_ended = session.state.ended.is_some();
            let driven = Driver::run(&runtime, session, progress).await;
            drop(permit);
            let state =
                driven.inspect_err(|error| tracing::error!(cause = error.message(), "the driver has stopped"))?;
            if let Some((ending, _)) = state.ended.as_ref().filter(|_| !had_ended) {
                log_ending(ending);
                runtime.count_execution(ending.status);
                runtime.record_run(&state, ending);
            }
            report::of_state(&runtime.store, state).await
        }
        .boxed();
        let task = self.process.tasks.spawn(driven.instrument(span));
        Handle::new(&id.clone(), Some(updates), async move {
            task.await.unwrap_or_else(|failed| {
                let message = format!("the driver of execution `{id}` stopped: {failed}");
                Err(Error::new(ErrorKind::Internal, message, NextAction::Resume(id.to_string())))
            })
        })
    }
}

fn log_ending(ending: &Ending) {
    let (status, first) = (ending.status, ending.failures.first());
    match ending.error.as_ref().or(first.map(|failure| &failure.error)).filter(|_| status != Status::Cancelled) {
        Some(error) => {
            let (step, detail) =
                (first.map(|failure| &failure.path), first.and_then(|failure| failure.detail.as_ref()));
            tracing::warn!(%status, failures = ending.failure_count, step, error, detail, "the execution has ended");
        }
        None => tracing::info!(%status, "the execution has ended"),
    }
}

/// The input with its defaults filled in, if it fits the workflow's schema and the limits.
pub(crate) fn checked_input(graph: &Graph, input: Option<Value>) -> Result<Json> {
    let mut input = input.unwrap_or_else(|| Map::new().into());
    if let Some((schema, _)) = &graph.input_schema {
        schema::fill_defaults(schema, &mut input);
    }
    let input = Json::limited(input, 0).map_err(|problem| {
        Error::new(
            ErrorKind::LimitExceeded,
            format!("the input {problem}"),
            "pass a path or a URL, and read the data in a step",
        )
    })?;
    if let Some(Err(problem)) = graph.input_schema.as_ref().map(|(_, schema)| schema.check(input.value())) {
        let message = format!("the input does not fit the `input_schema` of `{}`: {problem}", graph.name);
        return Err(Error::new(ErrorKind::Invalid, message, "correct the input; nothing has run"));
    }
    Ok(input)
}
