//! One call of a component. Credentials are revealed here, and masked again in whatever comes back.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::functions::Closure;
use crate::base::budget::Account;
use crate::base::cores::HEAVY_BYTES;
use crate::base::json::Json;
use crate::base::{text, time};
use crate::component::{Component, Contract, Effect, HISTORY, LiveNotes, StepContext, StepIdentity};
use crate::credentials::Credential;
use crate::expr::{Rendered, Shape};
use crate::journal::{Origin, Program};
use crate::model::{Author, Caller, Error, ErrorKind, Result, StepError, StepPath};
use crate::plan::Action;
use crate::runtime::Runtime;
use crate::scheduler::{Call, Outcome, StepResult};

/// What ties a call to whoever makes it.
pub(crate) struct Wiring<'a> {
    pub memory: &'a Account,
    pub cancellation: CancellationToken,
    pub live_notes: Option<LiveNotes>,
    /// For an inner step whose function brings the code.
    pub closure: Option<Closure>,
}

/// Gives the call's outcome, and what the component noted.
pub(crate) async fn invoke(
    runtime: &Arc<Runtime>,
    origin: &Origin,
    program: &Program,
    call: Box<Call>,
    Wiring { memory, cancellation, live_notes, closure }: Wiring<'_>,
) -> Result<(Outcome, Vec<String>)> {
    let call = *call;
    let (graph, node) = (&program.plan.0, &*call.node);
    let Action::Call { written, binding } = &node.action else {
        return Ok((StepResult::failed("the node has no component to call").into(), Vec::new()));
    };
    let component = match closure {
        Some(closure) => closure.wait().await.clone(),
        None => runtime.catalog().component(&origin.id, binding).await?,
    };
    let identity = StepIdentity {
        trace_parent: runtime.trace_parent(origin, program, Some((&call.path, &call.attempt))),
        execution_id: origin.id.clone(),
        incarnation: origin.incarnation.clone(),
        folder: origin.folder.clone(),
        component: written.clone(),
        path: call.path,
        attempt: call.attempt.number,
        key: call.attempt.call_key(),
        follows_unknown_outcome: call.attempt.follows_unknown_outcome,
        started_at: call.started_at,
        timeout: node.policy.timeout,
        started_by: origin.began.by,
        client: origin.began.client_info.client.clone(),
        scheduled_at: origin.began.scheduled_at,
        trust: program.sources.workflow.author.min(component.contract().author()),
        left_out: left_out(&node.parameters.shape, &call.parameters),
        needed_keys: node.needed_keys.clone(),
        used_secrets: origin.used_secrets.clone(),
        memory: memory.clone(),
        live_notes,
    };
    let span = tracing::debug_span!("step", path = %identity.path, attempt = identity.attempt);
    let step = StepContext::new(runtime.clone(), identity, cancellation);

    // A service can echo a credential that an earlier step sent it, so a step that reaches out masks them all.
    if !node.is_pure() {
        step.masks().clone_from(&origin.used_secrets.lock());
    }
    let mut credentials = HashMap::new();
    for name in graph.credentials.iter().filter(|_| !node.is_pure() || call.parameters.has_credentials()) {
        let found = match Box::pin(runtime.process.vault.find(&runtime.store, name)).await {
            // That is no fault of the step, which runs once the store is back.
            Err(error) if error.kind() == ErrorKind::StoreUnavailable => return Err(error),
            found => found.map_err(|error| StepError::new(error.to_string())),
        };
        found.iter().flatten().for_each(|credential| step.mask(name, credential.expose()));
        credentials.insert(name.as_str(), found);
    }
    let parameters = match (unseal(call.parameters, &credentials, component.contract(), &step), &origin.began.link) {
        (Ok(parameters), Some(link)) if !node.is_pure() => {
            Box::pin(runtime.fill_in_link(link, parameters, &step)).await?
        }
        (parameters, _) => parameters,
    };
    let parameters = match call.history {
        Some(history) => parameters.map(|parameters| parameters.with(HISTORY, history)),
        None => parameters,
    };
    let outcome = pin!(guarded_call(&*component, parameters, &step)).instrument(span).await;
    Ok((outcome, step.take_notes()))
}

fn unseal(
    parameters: Rendered,
    credentials: &HashMap<&str, Result<Option<Credential>, StepError>>,
    contract: &Contract,
    step: &StepContext,
) -> Result<Json, StepError> {
    parameters.unseal(
        || step.idempotency_key(),
        |name| {
            let found = credentials.get(name).cloned().transpose()?.flatten();
            let credential = step.entrust(found.ok_or_else(|| step.missing_credential(name))?)?;
            if !credential.hosts().is_empty() && !contract.checks_hosts {
                return Err(credential.refusal(&format!(
                    "`{}` would not keep it to those; give it to the node that makes the request",
                    contract.id()
                )));
            }
            step.carry(credential.clone());
            Ok(Some(credential.value))
        },
    )
}

/// Gives the step's turn at a core back, however its call ends.
struct CallGuard<'a>(&'a StepContext);

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        self.0.give_back_core();
    }
}

async fn guarded_call(component: &dyn Component, parameters: Result<Json, StepError>, step: &StepContext) -> Outcome {
    let _guard = CallGuard(step);
    let called = async {
        let text = parameters?;
        let component = match component.as_stored() {
            Some(stored) => Box::pin(stored.built(step)).await?,
            None => component,
        };
        let unparsed = component.as_unparsed();
        let parsed = step.parse(unparsed.map(|unparsed| unparsed.parsed_part(&text)).as_ref().unwrap_or(&text)).await?;
        if text.text().len() >= HEAVY_BYTES && component.contract().effect() == Effect::Pure {
            step.take_core().await;
        }
        match unparsed {
            Some(unparsed) => unparsed.call_with(parsed, text, step.clone()).await,
            None => component.call(parsed, step.clone()).await,
        }
    };
    let returned = AssertUnwindSafe(called).catch_unwind().await.unwrap_or_else(|panic| {
        Err(StepError::of_panic(&format!("the component `{}`", step.component()), &*panic).outcome_unknown())
    });
    match Outcome::of(returned, &step.masks()) {
        Outcome::Result(result) => StepResult { data_warnings: step.take_warnings(), usage: step.usage(), ..result }
            .outcome_unknown(step.is_outcome_unknown())
            .into(),
        Outcome::Turn(turned, _) => Outcome::Turn(turned, step.usage()),
        waiting => waiting,
    }
}

/// A step of the component `id` that belongs to no execution.
pub(crate) fn standalone_step(
    runtime: Arc<Runtime>,
    id: &str,
    caller: &Caller,
    trust: Author,
    cancellation: CancellationToken,
) -> StepContext {
    let id: Arc<str> = id.into();
    let identity = StepIdentity {
        execution_id: "test".into(),
        incarnation: uuid::Uuid::new_v4().to_string().into(),
        folder: Path::new("").into(),
        component: id.clone(),
        path: StepPath { node: id, items: Default::default() },
        attempt: 1,
        key: 0,
        follows_unknown_outcome: false,
        started_at: time::now(),
        timeout: None,
        started_by: caller.author,
        client: caller.client_info.client.clone(),
        scheduled_at: None,
        trace_parent: None,
        trust,
        left_out: Vec::new(),
        needed_keys: Default::default(),
        used_secrets: Default::default(),
        // Closed at once, so nothing is counted on it.
        memory: runtime.process.budget.open(None).clone(),
        live_notes: None,
    };
    StepContext::new(runtime, identity, cancellation)
}

/// The parameters, and the keys in them, whose templates have no value.
fn left_out(shape: &Shape, rendered: &Rendered) -> Vec<String> {
    let of_parameter = |key: &str| match (shape.at(&[key]), rendered.value.get(key)) {
        (Some(inner), Some(value)) => {
            inner.keys().filter(|name| value.get(name).is_none()).map(|name| format!("{key}.{name}")).collect()
        }
        _ => vec![key.into()],
    };
    shape.keys().filter(|_| !rendered.left_out.is_empty()).flat_map(of_parameter).collect()
}

/// Calls a component outside any execution, and gives its output as compact JSON.
async fn call_standalone(
    runtime: &Arc<Runtime>,
    component: &dyn Component,
    parameters: Json,
    caller: &Caller,
) -> String {
    let cancellation = CancellationToken::new();
    let step = standalone_step(runtime.clone(), component.contract().id(), caller, Author::Agent, cancellation.clone());
    let _cancels_when_dropped = cancellation.drop_guard();
    match guarded_call(component, Ok(parameters), &step).await {
        Outcome::Result(result) => String::from_utf8_lossy(result.output.text()).into(),
        _ => r#"{"pending":true}"#.into(),
    }
}

/// Makes the calls that a contract says must pass before its component is published.
pub(crate) async fn run_checks(runtime: &Arc<Runtime>, component: &dyn Component, caller: &Caller) -> Result<()> {
    for check in &component.contract().checks {
        let output = call_standalone(runtime, component, Json::of(&check.parameters), caller).await;
        if !output.contains(&check.output_contains) {
            let (scenario, wanted, output) = (&check.scenario, &check.output_contains, text::cut(&output, 1_000));
            let message = format!("the test `{scenario}` fails: the output should contain {wanted}, and is {output}");
            return Err(Error::new(ErrorKind::Invalid, message, "fix the module or the test; nothing was stored"));
        }
    }
    Ok(())
}
