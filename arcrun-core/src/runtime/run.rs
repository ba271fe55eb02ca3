//! What `run` does with an id that is new, unfinished or finished.

use std::path::PathBuf;

use super::creation::with_defaults;
use super::{Handle, Initiator, Launch, Run, Runtime};
use crate::base::json::Json;
use crate::base::{digest, time};
use crate::journal::{Began, Defined};
use crate::model::{Author, Caller, Error, ErrorKind, NextAction, Result, Status, TraceParent, Warning, check_id};
use crate::replay;
use crate::state::State;
use crate::store::Entry;
use crate::yaml::{self, Findings};

impl Runtime {
    pub(crate) async fn start_run(&self, mut run: Run, caller: &Caller) -> Result<Handle> {
        let mut warnings: Vec<_> = self.check_durability()?.into_iter().collect();
        let input = run.take_input()?;
        let stored = match &run.id {
            Some(id) => self.store.find(id).await?,
            None if run.once => {
                return Err(Error::new(
                    ErrorKind::Invalid,
                    "`once` needs an id to go by",
                    "choose an id, or give an idempotency key instead",
                ));
            }
            None => None,
        };
        if let Some(entry) = stored.as_ref().filter(|_| run.once) {
            return Ok(Box::pin(self.repeat(entry, &run, input)).await?.warn(warnings));
        }
        if let Some(entry) =
            stored.as_ref().filter(|entry| !entry.status.is_finished() && run.idempotency_key.is_none())
        {
            warnings.extend(self.compare_with_stored(entry, &run, input).await?);
            return Ok(Box::pin(self.resume_unfinished(entry, run.initiator())).await?.warn(warnings));
        }
        let state = self.prepare(&run, input, caller).await?.first_state(time::now(), &self.process.budget)?;
        if stored.is_some() {
            // A run that is refused must not cost the old result.
            self.catalog().check_components(&state.origin.id, &state.program).await?;
        }
        if run.once || run.idempotency_key.is_some() || state.graph().run_key.is_some() {
            return Ok(Box::pin(self.start_once(state, stored, &run, caller.author)).await?.warn(warnings));
        }
        if let Some(entry) = stored {
            warnings.push(self.drop_for_restart(&entry, caller.author).await?);
        }
        let plan = state.program.plan.clone();
        Ok(self.create(state, run.initiator()).await?.compiled_as(plan).warn(warnings))
    }

    pub(crate) fn check_durability(&self) -> Result<Option<Warning>> {
        const LOSS: &str = "no durable store is set, so an execution cannot be resumed after this process ends";
        if self.process.require_resume && !self.store.checkpoints().is_durable() {
            return Err(Error::new(ErrorKind::ResumeUnavailable, LOSS, NextAction::ChooseStore));
        }
        Ok((!self.process.has_store)
            .then(|| Warning::new(Warning::RESUME_DEGRADED, format!("{LOSS}; {}", NextAction::ChooseStore))))
    }

    pub(crate) async fn prepare(&self, run: &Run, input: Option<Json>, caller: &Caller) -> Result<Launch> {
        let id = run.id.clone().unwrap_or_else(|| digest::short_hex(&digest::random_id()));
        check_id("an execution's id", &id)?;
        let folder = std::path::absolute(run.folder.clone().unwrap_or_else(|| ".".into())).unwrap_or_default();
        let compiled = self.catalog().validate(&run.workflow, run.unattended, caller).await?;
        // They may hold secrets, so they are stored only for a workflow that reads them.
        let headers = if compiled.plan.0.reads_headers { run.headers.clone() } else { Default::default() };
        let query = if compiled.plan.0.reads_query { run.query.clone() } else { Default::default() };
        Ok(Launch {
            id,
            compiled,
            input,
            began: Began {
                folder: PathBuf::from(&*folder.to_string_lossy()),
                by: caller.author,

                unattended: run.unattended,

                client_info: caller.client_info.clone(),

                headers,
                query,
                labels: run.labels.clone(),
                trace_parent: run.headers.get("traceparent").and_then(|header| TraceParent::parse(header)),
                ..Began::default()
            },
            defined: Defined { step_mode: run.step, ..Defined::default() },
        })
    }

    /// Drops a finished execution for a fresh start of its id. A parent would take the new one for its child.
    pub(super) async fn drop_for_restart(&self, entry: &Entry, author: Author) -> Result<Warning> {
        let id = &entry.key.id;
        if self.parent_of(entry).await?.is_some() {
            let message = format!("execution `{id}` is the child of another, and cannot be started afresh");
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "if this is other work, choose another id, or give none",
            ));
        }
        if author == Author::Agent && replay::began(&self.store, entry).await?.by == Author::Person {
            let message = format!("a person started execution `{id}`, so an agent cannot drop it");
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "if this is other work, choose another id, or give none",
            ));
        }
        self.drop_finished(entry).await?;
        let message = format!("execution `{id}` had finished ({}), so it was dropped and started afresh", entry.status);
        Ok(Warning::new("started_afresh", message))
    }

    /// An unfinished execution keeps its definition and input. This says so where the request differs.
    async fn compare_with_stored(&self, entry: &Entry, run: &Run, input: Option<Json>) -> Result<Vec<Warning>> {
        let id = &entry.key.id;
        let stored = replay::definition(&self.store, entry).await?;
        let mut warnings = Vec::new();
        if !input.is_none_or(|input| is_input_of(&stored, input)) {
            let message = format!("execution `{id}` has not finished, and it started with a different input");
            if entry.status != Status::Paused {
                let error = Error::new(ErrorKind::Conflict, message, NextAction::Resume(id.clone()));
                return Err(error
                    .or("or, if this input is other work, choose another id for it")
                    .or(NextAction::Cancel(id.clone())));
            }
            warnings.push(Warning::new(
                "input_differs",
                format!("{message}, which it keeps; if this one is other work, choose another id for it"),
            ));
        }
        warnings.extend(compare_definition(&stored, &self.given_text(run).await));
        Ok(warnings)
    }

    /// Empty for a workflow that cannot be found, which is no reason to refuse a stored execution.
    pub(super) async fn given_text(&self, run: &Run) -> String {
        self.catalog().text_of(&run.workflow, Author::Agent).await.unwrap_or_default().0
    }
}

pub(super) fn compare_definition(stored: &State, given: &str) -> Option<Warning> {
    let (id, source) = (&stored.origin.id, stored.graph().source.as_str());
    let read = |text| yaml::load(text, &mut Findings::default());
    (given != source && read(given) != read(source)).then(|| {
        let message = format!(
            "the given workflow differs from the stored definition of execution `{id}`, which the execution keeps; \
                 to use the new one, retry it with that workflow once it has ended or is cancelled"
        );
        Warning::new("definition_differs", message)
    })
}

pub(super) fn is_input_of(stored: &State, input: Json) -> bool {
    with_defaults(stored.graph(), input).within_limits().is_ok_and(|input| input == stored.origin.input)
}

impl Run {
    pub(super) fn initiator(&self) -> Initiator {
        if self.detached { Initiator::DetachedCaller } else { Initiator::Caller }
    }

    pub(crate) fn take_input(&mut self) -> Result<Option<Json>> {
        self.input.take().map(|input| input.into_json("the input")).transpose()
    }
}
