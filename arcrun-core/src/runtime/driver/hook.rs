//! Starts the workflow that `on_failure` names, as a child that nobody waits for.
//!
//! It is stored before its parent's end, under an id that follows from the parent. So no crash loses it or starts it twice.

use serde_json::json;

use crate::base::json::Json;
use crate::base::{digest, time};
use crate::catalog::{Compiled, Workflow};
use crate::journal::{Began, Defined, Ending, Hook};
use crate::model::{Author, ErrorKind, Result, Warning};
use crate::runtime::sessions::Created;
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
            let first = launch(&runtime, state, &scheduler.outcome().0, &hook, &id)
                .await?
                .first_state(time::now(), &runtime.process.budget)?;
            runtime.store_new(first, Initiator::Engine, true).await.map(Some)
        };
        let (stored, warning) = match created.await {
            Ok(created) => (Some(Self { runtime, id, created }), None),
            Err(error)
                if matches!(error.kind(), ErrorKind::StoreUnavailable | ErrorKind::Conflict | ErrorKind::Internal) =>
            {
                return Err(error);
            }
            Err(error) => {
                let next = if error.kind() == ErrorKind::NotFound { "push it" } else { "fix that" };
                let message = format!(
                    "the hook `{}` did not run: {}; {next} before the next failure",
                    hook.workflow,
                    error.message()
                );
                tracing::error!(cause = message, "the hook cannot start");
                (None, Some(Warning::new("hook_not_run", message)))
            }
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

async fn launch(runtime: &Runtime, state: &State, ending: &Ending, hook: &Hook, id: &str) -> Result<Launch> {
    let compiled = runtime.catalog().compile_for_run(&Workflow::named(&hook.workflow), false, Author::Agent).await?;
    let author =
        if hook.is_default { compiled.author } else { compiled.author.min(state.program.sources.workflow.author) };
    let Ending { status, error, failures, .. } = ending;
    let input = json!({
        "execution_id": state.origin.id, "workflow": state.graph().name, "status": status, "error": error, "failures": failures, "labels": {},
    });
    let began = Began { unattended: false, ..state.origin.began_of_child(true) };
    Ok(Launch {
        id: id.into(),
        compiled: Compiled { author, ..compiled },
        input: Some(Json::of(&input)),
        began,
        defined: Defined::default(),
    })
}
