//! The call of a step that runs a child workflow.
//!
//! A child is an execution of its own, under an id that follows from the step. The call takes it from wherever it
//! stands, so it is the same for a first start, after a crash, after an answer, and in a retry.

use std::time::Duration;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::child_ends::{child_launch, child_outcome, compile};
use super::in_flight::{CallResult, Links};
use super::pause_hook;
use crate::base::json::Json;
use crate::catalog::Compiled;
use crate::journal::{Child, ChildPauses, Defined, Event, Origin, PauseHook, Program, Reader, Summary};
use crate::model::{Error, ErrorKind, Result, Status, TraceParent, step_key};
use crate::report::Report;
use crate::runtime::cancel::cancel_of;
use crate::runtime::{Handle, Initiator, Launch, Runtime, Within};
use crate::scheduler::{Call, Outcome, StepResult};
use crate::store::Entry;

/// How often to look at a child that another process is driving.
const POLL: Duration = Duration::from_millis(50);

struct ChildCall<'a> {
    runtime: &'a Runtime,
    parent: &'a Origin,
    program: &'a Program,
    child: Child,
    parameters: Json,
    name: String,
    defined: Defined,
    is_cancelled: bool,
    trace_parent: Option<TraceParent>,
    on_pause: Option<PauseHook>,
}

pub(super) async fn run(
    runtime: &Runtime,
    parent: &Origin,
    program: &Program,
    call: Call,
    child: Child,
    Links { memory, claim, cancellation, .. }: &Links,
) -> CallResult {
    let defined = Defined {
        parent_try: Some((program.defined.generation, call.attempt.number)),
        is_automatic: call.attempt.number > 1 || program.defined.is_automatic,
        new_keys: call.attempt.number == 1 && program.defined.new_keys,
        ..Defined::default()
    };
    // Its input keeps each credential as a name, which is data there and is never revealed.
    let parameters = match call.parameters.unseal(|| step_key(&parent.incarnation, call.attempt.key), |_| Ok(None)) {
        Ok(parameters) => parameters,
        Err(error) => return Ok(Some((StepResult::failed(error.message()).into(), Vec::new()))),
    };
    let name = parameters.get_or_null("workflow_name").as_str().unwrap_or_default().into();
    let within = if child.detached {
        Within::default()
    } else {
        Within { call: Some(memory.clone()), claim: claim.clone(), ..runtime.within.clone() }
    };
    let runtime = &Runtime { within, ..runtime.clone() };
    let trace_parent = runtime.trace_parent(parent, program, Some((&call.path, &call.attempt)));
    let on_pause = pause_hook::of(runtime, parent, program).filter(|_| !child.detached);
    let on_pause = on_pause.map(|hook| PauseHook { prefix: format!("{}{}/", hook.prefix, call.path), ..hook });
    let call = ChildCall {
        trace_parent,
        on_pause,
        runtime,
        parent,
        program,
        child,
        parameters,
        name,
        defined,
        is_cancelled: call.cancels_child,
    };
    while !cancellation.is_cancelled() && !runtime.process.shutdown.has_begun() {
        match call.attend(cancellation).await {
            Ok(Some(outcome)) => return Ok(Some((outcome, Vec::new()))),
            Ok(None) => {}
            Err(error) => match error.kind() {
                ErrorKind::Conflict => tokio::time::sleep(POLL).await,
                ErrorKind::StoreUnavailable | ErrorKind::Damaged | ErrorKind::NewerFormat | ErrorKind::Internal => {
                    return Err(error);
                }
                kind => {
                    // Nobody else would drive or end a child that this process lacks a component of.
                    if matches!(kind, ErrorKind::ComponentNotFound | ErrorKind::ComponentNotAllowed)
                        && !call.child.detached
                    {
                        runtime.cancel_child(&call.child.id, true).await?;
                    }
                    return Ok(Some((StepResult::failed(&call.refusal(&error)).into(), Vec::new())));
                }
            },
        }
    }
    Ok(None)
}

impl ChildCall<'_> {
    /// `None` if it was stopped before the child ended or paused.
    async fn attend(&self, cancellation: &CancellationToken) -> Result<Option<Outcome>> {
        let (runtime, id) = (self.runtime, self.child.id.as_str());
        let never_ran = || Ok(Some(StepResult::failed(&format!("the child `{}` was cancelled", self.name)).into()));
        let handle = match runtime.store.find(id).await? {
            None if self.is_cancelled => return never_ran(),
            None => self.create().await?,
            Some(entry) if !self.is_own(&entry)? => {
                let message = format!("its id `{id}` was taken by another execution");
                return Err(Error::new(ErrorKind::Forbidden, message, "remove that one, then retry"));
            }
            Some(entry) if !entry.status.is_finished() => match self.acquire(&entry).await? {
                Some(handle) => handle,
                None if self.child.detached => return Ok(Some(self.started())),
                None => return Err(Error::owned(id)),
            },
            Some(entry) if self.has_answered_this_try(&entry).await? => {
                Handle::ready(runtime.reports().status(id).await?)
            }
            Some(_) if self.is_cancelled => return never_ran(),
            Some(_) if self.child.definition_changed => {
                self.redefine(Some(compile(runtime, self.parent, self.program, &self.name).await?)).await?
            }
            // It may have been retried or redefined by its own id, and continues from there.
            Some(_) => match runtime.reports().status(id).await? {
                whole if whole.status == Status::Succeeded && !whole.has_failed_items() => Handle::ready(whole),
                _ => self.redefine(None).await?,
            },
        };
        if self.child.detached {
            return Ok(Some(self.started()));
        }
        let Some(report) = cancellation.run_until_cancelled(handle.report()).await.transpose()? else {
            return Ok(None);
        };
        Ok(match report.status {
            Status::Running if runtime.process.shutdown.has_begun() => None,
            Status::Running | Status::Paused => Some(Outcome::ChildPaused {
                wake_at: runtime.store.entry(id).await?.wake_at,
                is_asleep: report.status == Status::Running,
                pauses: pauses_of(&report),
            }),
            _ => Some(child_outcome(&self.name, report)),
        })
    }

    async fn acquire(&self, entry: &Entry) -> Result<Option<Handle>> {
        if self.is_cancelled {
            self.runtime.post(entry, cancel_of(entry, true)?).await?;
        }
        self.runtime.acquire(&self.child.id, Initiator::Engine).await
    }

    /// In a task of its own: this call is dropped if the parent's lease is lost, and nobody else may know of the child.
    async fn create(&self) -> Result<Handle> {
        let mut launch = child_launch(self.runtime, self.parent, self.program, &self.child, &self.parameters).await?;
        (launch.began.trace_parent, launch.began.on_pause) = (self.trace_parent, self.on_pause.clone().map(Box::new));
        let (runtime, launch) = (self.runtime.clone(), Launch { defined: self.defined.clone(), ..launch });
        self.runtime.in_own_task(Box::pin(async move { runtime.launch(launch, Initiator::Engine).await })).await
    }

    /// In a task of its own, for the same reason.
    async fn redefine(&self, compiled: Option<Compiled>) -> Result<Handle> {
        let (runtime, id, defined) = (self.runtime.clone(), self.child.id.clone(), self.defined.clone());
        self.runtime
            .in_own_task(Box::pin(async move { runtime.redefine(&id, compiled, defined, Initiator::Engine).await }))
            .await
    }

    fn is_own(&self, entry: &Entry) -> Result<bool> {
        let parent = Summary::of(entry).map_err(|fault| Error::in_execution(&self.child.id, fault))?.parent;
        Ok(parent.is_some_and(|parent| *parent.incarnation == *self.parent.incarnation))
    }

    async fn has_answered_this_try(&self, entry: &Entry) -> Result<bool> {
        let read = async {
            let start = Summary::of(entry)?.definitions.last().copied().unwrap_or_default();
            Reader::new(&self.runtime.store, entry.clone()).head(start).await
        };
        let first = read.await.map_err(|fault| Error::in_execution(&self.child.id, fault))?;
        let Some(Event::Defined(defined)) = first.map(|first| first.event) else { return Ok(false) };
        // A later try means that this owner was deposed, and must leave the child alone.
        Ok(defined.parent_try >= self.defined.parent_try)
    }

    fn refusal(&self, error: &Error) -> String {
        let next = match error.kind() {
            ErrorKind::NotFound => "push it, then retry".into(),
            _ => error.next_actions().first().map(ToString::to_string).unwrap_or_default(),
        };
        format!("the child `{}` cannot run: {}; {next}", self.name, error.message())
    }

    fn started(&self) -> Outcome {
        let output = json!({"success": true, "triggered_workflow": self.name, "status": "running", "execution_id": self.child.id});
        StepResult::of(Json::of(&output)).into()
    }
}

fn pauses_of(child: &Report) -> ChildPauses {
    let names = child.pauses.iter().flat_map(|pause| [&pause.pause_id].into_iter().chain(&pause.task_id));
    ChildPauses { count: child.pause_count, names: names.cloned().collect(), usage: child.recent_usage }
}
