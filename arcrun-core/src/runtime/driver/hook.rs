//! Starts the workflow that `on_failure` names, as a child that nobody waits for.
//!
//! It is stored before its parent's end, under an id that follows from the parent. So no crash loses it or starts it twice.

use serde_json::{Value, json};

use crate::base::json::Json;
use crate::base::{digest, time};
use crate::catalog::{Compiled, Workflow};
use crate::journal::{Began, Defined, Ending, Hook};
use crate::model::{Author, Error, ErrorKind, Result, Warning};
use crate::runtime::creation::Created;
use crate::runtime::{Initiator, Launch, Runtime, Within};
use crate::scheduler::Scheduler;
use crate::state::State;

/// A hook that is held back until its parent's end is stored, so that it reads that end.
pub(super) struct StoredHook {
    runtime: Runtime,
    id: String,
    /// `None` if an earlier owner created it.
    created: Option<Created>,
}

impl StoredHook {
    /// Ends the execution too. A hook that cannot run becomes a warning.
    pub async fn create(runtime: &Runtime, scheduler: &mut Scheduler, hook: Hook) -> Result<Option<Self>> {
        let (runtime, state) = (Runtime { within: Within::default(), ..runtime.clone() }, scheduler.state());
        let id = digest::hex(&(&state.origin.incarnation, state.program.defined.generation, "hook"));
        let created = async {
            if runtime.store.find(&id).await?.is_some() {
                return Ok(None);
            }
            let Ending { status, error, failures, .. } = scheduler.outcome().0;
            let input = json!({
                "execution_id": state.origin.id,
                "workflow": state.graph().name,
                "status": status,
                "error": error,
                "failures": failures,
                "labels": state.origin.began.labels,
            });
            let author = if hook.is_default { Author::Person } else { state.program.sources.workflow.author };
            let compiled = compile(&runtime, &hook.workflow, author).await?;
            let first =
                launch(&runtime, state, &id, compiled, &input).first_state(time::now(), &runtime.process.budget)?;
            runtime.store_held(first, Initiator::Engine).await.map(Some)
        };
        let (stored, warning) = match created.await {
            Ok(created) => (Some(Self { runtime, id, created }), None),
            Err(error) => (None, Some(as_warning(error, &hook.workflow, "failure")?)),
        };
        scheduler.at(time::now()).end_after_hook(stored.as_ref().map(|stored| stored.id.clone()), warning);
        Ok(stored)
    }

    /// It stays stored if this fails, and the parent's next resume finds it.
    pub async fn start(self) {
        let started = match self.created {
            Some(created) => self.runtime.start_created(created, Initiator::Engine).await.map(drop),
            None => self.runtime.acquire(&self.id, Initiator::Engine).await.map(drop),
        };
        if let Err(error) = started {
            tracing::warn!(hook = self.id, cause = error.message(), "the hook is stored, and waits to be resumed");
        }
    }
}

/// It runs with no more trust than `author` has.
pub(super) async fn compile(runtime: &Runtime, name: &str, author: Author) -> Result<Compiled> {
    let compiled = runtime.catalog().compile_for_run(&Workflow::named(name), false, Author::Agent).await?;
    Ok(Compiled { author: compiled.author.min(author), ..compiled })
}

pub(super) fn launch(runtime: &Runtime, parent: &State, id: &str, compiled: Compiled, input: &Value) -> Launch {
    let trace_parent = runtime.trace_parent(&parent.origin, &parent.program, None);
    let began = Began { unattended: false, is_hook: true, trace_parent, ..parent.origin.began_of_child(true) };
    Launch { id: id.into(), compiled, input: Some(Json::of(input)), began, defined: Defined::default() }
}

/// A hook that cannot run does not stop its parent. A fault that may pass does, so that the hook is tried again.
pub(super) fn as_warning(error: Error, hook: &str, occasion: &str) -> Result<Warning> {
    if matches!(error.kind(), ErrorKind::StoreUnavailable | ErrorKind::Conflict | ErrorKind::Internal) {
        return Err(error);
    }
    let next = if error.kind() == ErrorKind::NotFound { "push it" } else { "fix that" };
    let message = format!("the hook `{hook}` did not run: {}; {next} before the next {occasion}", error.message());
    tracing::error!(cause = message, "the hook cannot start");
    Ok(Warning::new("hook_not_run", message))
}
