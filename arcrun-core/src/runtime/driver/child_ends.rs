//! What a child starts with, and what its end gives to its parent. A real run and a preview share both.

use serde_json::json;

use crate::base::json::Json;
use crate::base::{budget, limits, text};
use crate::catalog::{Compiled, Workflow};
use crate::journal::{Child, Defined, Origin, Program};
use crate::model::{Author, Error, ErrorKind, Result, Status, Warning};
use crate::report::Report;
use crate::runtime::{Launch, Runtime};
use crate::scheduler::{Outcome, StepResult};

/// Of a child's error. The cause is at its end, behind the names of any further children.
const CAUSE_CHARS: usize = 1_500;

/// The version that the parent started with, or the latest if a template chose the name.
pub(super) async fn compile(runtime: &Runtime, parent: &Origin, program: &Program, name: &str) -> Result<Compiled> {
    let sources = &program.sources;
    let compiled = match sources.children.get(name) {
        Some(source) => Ok(Compiled {
            plan: source.compile()?,
            author: source.author,
            version: source.version,
            children: sources
                .reached_from(source.children.iter().map(String::as_str))
                .into_iter()
                .map(|(name, source)| (name.into(), source.clone()))
                .collect(),
            vars: sources.vars.clone(),
        }),
        None if name.is_empty() => {
            Err(Error::new(ErrorKind::Invalid, "`workflow_name` is not a name", "check that its template gives text"))
        }
        None => runtime.catalog().compile_for_run(&Workflow::named(name), parent.began.unattended, Author::Agent).await,
    }?;
    Ok(Compiled { author: compiled.author.min(program.sources.workflow.author), ..compiled })
}

/// `parameters` are those of the parent's step.
pub(crate) async fn child_launch(
    runtime: &Runtime,
    parent: &Origin,
    program: &Program,
    child: &Child,
    parameters: &Json,
) -> Result<Launch> {
    let name = parameters.get_or_null("workflow_name");
    let began = parent.began_of_child(child.detached);
    if began.parent.as_ref().is_some_and(|link| link.depth > limits::CHILD_DEPTH) {
        let message = format!("child workflows nest deeper than the limit of {}", limits::CHILD_DEPTH);
        return Err(Error::new(ErrorKind::LimitExceeded, message, "end the recursion, or use `REPEAT`"));
    }
    if let Some(Err(problem)) = runtime.within.call.as_ref().map(|memory| memory.check(0)) {
        return Err(Error::new(ErrorKind::LimitExceeded, format!("with its parents, it {problem}"), budget::ADVICE));
    }
    Ok(Launch {
        id: child.id.clone(),
        compiled: compile(runtime, parent, program, &name.as_str().unwrap_or_default()).await?,
        input: parameters.get("input").filter(|input| !input.is_null()),
        began,
        defined: Defined::default(),
    })
}

/// What a child that has ended gives to its parent's step.
pub(crate) fn child_outcome(
    name: &str,
    Report { execution: child, output: data, recent_usage, may_have_written }: Report,
) -> Outcome {
    let success = child.status == Status::Succeeded;
    let mut output = json!({
        "success": success,
        "triggered_workflow": child.workflow,
        "status": child.status,
        "execution_id": child.execution_id,
        "sub_result": {"success": success, "data": null},
    });
    if !success {
        let cause = child.error.map_or_else(
            || "was cancelled".into(),
            |error| format!("failed: {}", text::cut_middle(&error, CAUSE_CHARS)),
        );
        output["error"] = format!("the child `{name}` {cause}").into();
        output["sub_result"]["error"] = output["error"].clone();
    }
    let sub_result = Json::of(&output["sub_result"]).with("data", data);
    let mut result = StepResult::of(Json::of(&output).with("sub_result", sub_result));
    (result.usage, result.outcome_unknown) = (recent_usage, may_have_written);
    result.detail = child.failures.iter().find_map(|failure| failure.detail.clone()).filter(|_| !success);
    if let Some(failure) = child.failures.first().filter(|_| success) {
        let (id, count) = (&child.execution_id, child.failure_count);
        let message = format!(
            "the child `{name}` ({id}) has {count} failed items, the first at `{}`: {}; a retry redoes them",
            failure.path, failure.error
        );
        result.warning = Some(Warning::new(Warning::CHILD_FAILED_ITEMS, message));
    }
    let (incomplete, others): (Vec<_>, Vec<_>) =
        child.warnings.into_iter().partition(|warning| warning.code == Warning::CHILD_FAILED_ITEMS);
    result.warning = result.warning.or_else(|| incomplete.into_iter().find(|_| success));
    let in_child =
        |warning: Warning| Warning::new(&warning.code, format!("in the child `{name}`, {}", warning.message));
    result.data_warnings = others.into_iter().map(in_child).collect();
    // Whoever cancelled a child does not want it tried again.
    if child.status == Status::Failed { result.retryable() } else { result }.into()
}
