//! What `run` does with an id that is new, unfinished or finished.

use std::path::PathBuf;

use serde_json::Value;

use super::sessions::checked_input;
use super::{Handle, Initiator, Launch, Run, Runtime};
use crate::base::{digest, time};
use crate::journal::{Began, Defined, Summary};
use crate::model::{Author, Caller, Error, ErrorKind, NextAction, Result, Status, Warning, check_id};
use crate::replay;
use crate::store::block_kinds::RUN_KEY;
use crate::store::{Block, Entry};
use crate::yaml::{self, Findings};

impl Runtime {
    pub(crate) async fn start_run(&self, mut run: Run, caller: &Caller) -> Result<Handle> {
        let mut warnings: Vec<_> = self.check_durability()?.into_iter().collect();
        let input = run.take_input()?;
        if let Some(key) = &run.idempotency_key {
            return Ok(Box::pin(self.run_once(key, &run, input, caller)).await?.warn(warnings));
        }
        let stored = match &run.id {
            Some(id) => self.store.find(id).await?,
            None => None,
        };
        if let Some(entry) = stored.as_ref().filter(|entry| !entry.status.is_finished()) {
            warnings.extend(self.compare_with_stored(entry, &run, input).await?);
            return Ok(Box::pin(self.resume_unfinished(entry, run.initiator())).await?.warn(warnings));
        }
        let state = self.prepare(&run, input, caller).await?.first_state(time::now())?;
        if let Some(entry) = stored {
            self.drop_for_restart(&entry, caller.author).await?;
            let message = format!(
                "execution `{}` had finished ({}), so it was dropped and started afresh",
                entry.key.id, entry.status
            );
            warnings.push(Warning::new("started_afresh", message));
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
            .then(|| Warning::new("resume_degraded", format!("{LOSS}; {}", NextAction::ChooseStore))))
    }

    pub(crate) async fn prepare(&self, run: &Run, input: Option<Value>, caller: &Caller) -> Result<Launch> {
        let id = run.id.clone().unwrap_or_else(|| digest::short_hex(&digest::random_id()));
        check_id("an execution's id", &id)?;
        let folder = std::path::absolute(run.folder.clone().unwrap_or_else(|| ".".into())).unwrap_or_default();
        let compiled = self.catalog().validate(&run.workflow, run.unattended, caller).await?;
        // They may hold secrets, so they are stored only for a workflow that reads them.
        let headers = if compiled.plan.0.reads_headers { run.headers.clone() } else { Default::default() };
        Ok(Launch {
            id,
            compiled,
            input,
            began: Began {
                folder: PathBuf::from(&*folder.to_string_lossy()),
                by: caller.author,
                run_key: None,
                unattended: run.unattended,
                parent: None,
                client_info: caller.client_info.clone(),
                scheduled_at: None,
                headers,
            },
            defined: Defined { step_mode: run.step, ..Defined::default() },
        })
    }

    /// The key is bound to an id before the execution is created, so a crash between the two starts no second one.
    async fn run_once(&self, key: &str, run: &Run, input: Option<Value>, caller: &Caller) -> Result<Handle> {
        check_id("an idempotency key", key)?;
        let mut launch = self.prepare(run, input, caller).await?;
        checked_input(&launch.compiled.plan.0, launch.input.clone())?;
        let block = Block::new(RUN_KEY, digest::hex(&(launch.compiled.plan.name(), key)), &launch.id);
        launch.began.run_key = Some(block.id.clone());
        if let Some(entry) = self.store.find(&launch.id).await?
            && self.store.block(RUN_KEY, &block.id).await?.is_none()
        {
            if !entry.status.is_finished() {
                let message =
                    format!("execution `{}` has not finished, and this idempotency key did not start it", launch.id);
                return Err(Error::new(ErrorKind::Conflict, message, "choose another id, or give none")
                    .or(NextAction::Status(launch.id)));
            }
            self.drop_for_restart(&entry, caller.author).await?;
        }
        if let Some(bound) = self.store.insert_block(block).await? {
            launch.id = bound.content;
        }
        let (id, run_key) = (launch.id.clone(), launch.began.run_key.clone());
        let entry = match self.launch(launch, run.initiator()).await {
            Err(error) if error.kind() == ErrorKind::Conflict => self.store.entry(&id).await?,
            // A full queue does not concern a repeat.
            Err(error) if error.kind() == ErrorKind::RateLimited => self.store.find(&id).await?.ok_or(error)?,
            launched => return launched,
        };
        if replay::origin(&self.store, &entry).await?.began.run_key != run_key {
            let message = format!("this idempotency key started execution `{id}`, which has since been started afresh");
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "its result is gone; to run it again, choose another key",
            ));
        }
        let handle = self.resume_if_due(&entry, run.initiator()).await?;
        let message = format!("this idempotency key already started execution `{id}`, so no other was started");
        Ok(handle.warn(vec![Warning::new("already_started", message)]))
    }

    /// Drops a finished execution for a fresh start of its id. A parent would take the new one for its child.
    async fn drop_for_restart(&self, entry: &Entry, author: Author) -> Result<()> {
        let id = &entry.key.id;
        if self.has_parent(entry).await? {
            let message = format!("execution `{id}` is the child of another, and cannot be started afresh");
            return Err(Error::new(ErrorKind::Conflict, message, "choose another id, or give none"));
        }
        if author == Author::Agent && replay::origin(&self.store, entry).await?.began.by == Author::Person {
            let message = format!("a person started execution `{id}`, so an agent cannot drop it");
            return Err(Error::new(ErrorKind::Forbidden, message, "choose another id, or give none"));
        }
        self.drop_finished(entry).await
    }

    pub(crate) async fn drop_finished(&self, seen: &Entry) -> Result<()> {
        Summary::check_format(seen)?;
        let id = &seen.key.id;
        let mut lease = self.claim(id).await?.ok_or_else(|| Error::owned(id))?;
        // A retry, or another fresh start, may have come between the look and the claim.
        let is_unchanged = |entry: &Entry| entry.incarnation == seen.incarnation && entry.length == seen.length;
        let unchanged = self.store.find(id).await?.filter(is_unchanged).ok_or_else(|| Error::owned(id));
        lease.or_abandon(unchanged).await?;
        lease.delete().await.map_err(|fault| Error::in_execution(id, fault))
    }

    /// An unfinished execution keeps its definition and input. This says so where the request differs.
    async fn compare_with_stored(&self, entry: &Entry, run: &Run, input: Option<Value>) -> Result<Vec<Warning>> {
        let id = &entry.key.id;
        let stored = replay::definition(&self.store, entry).await?;
        let is_stored = |input| {
            checked_input(stored.graph(), Some(input)).is_ok_and(|input| input.value() == stored.origin.input.value())
        };
        let mut warnings = Vec::new();
        if !input.is_none_or(is_stored) {
            let message = format!("execution `{id}` has not finished, and it started with a different input");
            if entry.status != Status::Paused {
                let error = Error::new(ErrorKind::Conflict, message, NextAction::Resume(id.clone()));
                return Err(error.or("or choose another id for this input").or(NextAction::Cancel(id.clone())));
            }
            warnings.push(Warning::new(
                "input_differs",
                format!("{message}, which it keeps; choose another id for this one"),
            ));
        }
        let (given, source) =
            (self.catalog().text_of(&run.workflow, Author::Agent).await.unwrap_or_default().0, &stored.graph().source);
        let read = |text| yaml::load(text, &mut Findings::default());
        if given != *source && read(&given) != read(source) {
            let message = format!(
                "the given workflow differs from the stored definition of execution `{id}`, which the execution keeps; \
                 to use the new one, cancel the execution and retry it with that workflow"
            );
            warnings.push(Warning::new("definition_differs", message));
        }
        Ok(warnings)
    }
}

impl Run {
    fn initiator(&self) -> Initiator {
        if self.detached { Initiator::DetachedCaller } else { Initiator::Caller }
    }

    pub(crate) fn take_input(&mut self) -> Result<Option<Value>> {
        self.input.take().map(|input| input.into_value("the input")).transpose()
    }
}
