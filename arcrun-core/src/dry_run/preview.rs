//! Previews of a run and of a retry. Pure steps run, and on request those that read; the output of any other is unknown.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use super::{DryRunResult, Interception, Stubs, simulate};
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::component::Turned;
use crate::journal::Child;
use crate::model::{Author, Caller, Failure, Result, StepPath, Warning};
use crate::plan::{Graph, Relation};
use crate::replay;
use crate::report::{Report, StepStatus};
use crate::runtime::{Retry, Run, Runtime, driver};
use crate::scheduler::{Call, Outcome, StepResult};
use crate::state::State;

const MAY_NOT_FAIL: &str = "whether a run comes to this step depends on a result that is not known yet";

/// What a run or a retry would do, as far as that is known without doing it.
///
/// Where an edge depends on an unknown output, it is shown as taken; a loop over an unknown list shows one item, and
/// its `results` are unknown.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The workflow's name.
    pub workflow: String,
    /// What the workflow's own `idempotency_key` gives for this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The labels that it would have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its steps, in order of start.
    pub steps: Vec<PreviewStep>,
    /// Its output; `null` if that is unknown.
    pub output: Value,
    /// The failures that can be told already. One on a way that a run may not take has a note in its step.
    pub failures: Vec<Failure>,
    /// The warnings that can be told already.
    pub warnings: Vec<Warning>,
}

/// One step of a [`Preview`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PreviewStep {
    /// The node's name and item indices.
    pub path: String,
    /// The node's component.
    pub component: String,
    /// What would become of it.
    pub status: Prospect,
    /// Its parameters. A template that depends on an unknown output stands as it is written.
    pub input: Value,
    /// Its output, if that is known.
    pub output: Value,
    /// Why it would fail, if that is known.
    pub error: Option<String>,
    /// What its row in a trace would note, such as a key that is left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// In a retry: the key that it would give to services, if its parameters are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// In a retry: whether that is the key which it had, since an earlier call may have had its effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub key_kept: bool,
    /// The step that it would take back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
}

/// What would become of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prospect {
    /// It changes nothing, so the preview ran it, and it succeeded.
    Succeeded,
    /// It would fail.
    Failed,
    /// It would run. The preview did not run it.
    WouldRun,
    /// In a retry: it runs if its parameters turn out to have changed, and is reused otherwise.
    MayRun,
    /// In a retry: its earlier result would be kept.
    Reused,
    /// No edge to it would be taken.
    Skipped,
    /// It stands behind a failure.
    Blocked,
}

#[derive(Default)]
struct Previewer {
    /// Whether steps that only read are run, and children that do no more.
    reads: bool,
    /// The steps that were not run, each with whether its parameters are only partly known.
    not_run: HashMap<String, bool>,
}

impl Previewer {
    /// `None` for a child that would write or wait, or that cannot start.
    async fn run_child(runtime: &Runtime, state: &State, child: &Child, parameters: &Json) -> Result<Option<Outcome>> {
        let launch = driver::child_launch(runtime, &state.origin, &state.program, child, parameters).await;
        let Ok(first) = launch.and_then(|launch| launch.first_state(time::now(), &runtime.process.budget)) else {
            return Ok(None);
        };
        let mut previewer = Self { reads: true, ..Self::default() };
        let DryRunResult { execution, output, .. } = simulate(runtime, first, None, &mut previewer).await?;
        let is_whole = previewer.not_run.is_empty() && execution.status.is_finished();
        Ok(is_whole.then(|| driver::child_outcome(&execution.workflow.clone(), Report { output, ..execution.into() })))
    }

    fn note(&mut self, path: &StepPath, partial: bool) -> Outcome {
        self.not_run.insert(path.to_string(), partial);
        StepResult::succeeded(Json::unknown()).into()
    }

    /// The nodes behind an edge that was taken only because the result that decides it is unknown.
    fn behind_a_guess<'a>(&self, graph: &'a Graph) -> HashSet<&'a str> {
        let unknown: HashSet<_> = self.not_run.keys().map(|path| node_of(path)).collect();
        let guessed = graph.edges.iter().filter(|edge| {
            matches!(edge.relation, Relation::If(_) | Relation::Branch(_))
                && unknown.contains(&*graph.nodes[edge.source].name)
        });
        let (mut unread, mut behind) = (Vec::from_iter(guessed), HashSet::new());
        while let Some(node) = unread.pop().map(|edge| &graph.nodes[edge.target]) {
            if behind.insert(&*node.name) {
                unread.extend(node.outgoing.iter().map(|&edge| &graph.edges[edge]));
            }
        }
        behind
    }

    fn into_preview(self, mut result: DryRunResult, graph: &Graph, is_retry: bool) -> Preview {
        let uncertain = self.behind_a_guess(graph);
        for step in result.steps.iter_mut().filter(|step| step.status == StepStatus::Failed) {
            step.notes.extend(uncertain.contains(node_of(&step.path)).then(|| MAY_NOT_FAIL.into()));
        }
        let functions: HashSet<_> =
            self.not_run.keys().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at])).collect();
        let steps = result.steps.into_iter().map(|step| PreviewStep {
            status: match (self.not_run.get(&step.path), step.status) {
                _ if step.reused => Prospect::Reused,
                (None, StepStatus::Succeeded) if functions.contains(&*step.path) => Prospect::WouldRun,
                (Some(true), _) if is_retry => Prospect::MayRun,
                (None, StepStatus::Succeeded) => Prospect::Succeeded,
                (None, StepStatus::Failed) => Prospect::Failed,
                (None, StepStatus::Skipped) => Prospect::Skipped,
                (None, StepStatus::Blocked) => Prospect::Blocked,
                _ => Prospect::WouldRun,
            },
            idempotency_key: step.idempotency_key.filter(|_| is_retry && self.not_run.get(&step.path) == Some(&false)),
            key_kept: step.key_kept,
            path: step.path,
            component: step.component,
            input: step.input,
            output: step.output,
            error: step.error,
            notes: step.notes,
            undoes: step.undoes,
        });
        let crate::report::Execution { workflow, output, failures, warnings, .. } = result.execution;
        Preview {
            workflow,
            idempotency_key: None,
            labels: result.labels,
            steps: steps.collect(),
            output,
            failures,
            warnings,
        }
    }
}

fn node_of(path: &str) -> &str {
    path.split(['[', '/']).next().unwrap_or(path)
}

impl Stubs for Previewer {
    fn intercept<'a>(
        &'a mut self,
        runtime: &'a Runtime,
        state: &'a State,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<Interception>> {
        Box::pin(async move {
            let parameters = &call.parameters;
            if !self.reads || parameters.partial || parameters.has_step_key() {
                return Ok(Interception::None);
            }
            Ok(match (&call.attempt.child, call.node.binding()) {
                (Some(child), _) if child.detached => Interception::None,
                (Some(child), _) => {
                    let outcome = Self::run_child(runtime, state, child, &parameters.value).await?;
                    outcome.map_or(Interception::None, Interception::Outcome)
                }
                (None, Some(binding))
                    if binding.only_reads(&parameters.value)
                        && !call.node.is_pure()
                        && !runtime.catalog().lacks(binding).await? =>
                {
                    Interception::Call
                }
                (None, _) => Interception::None,
            })
        })
    }

    fn stub(&mut self, state: &State, call: &Call) -> Option<(Millis, Outcome)> {
        // One call of each tool stands for any.
        let tools = state.graph().tools(call.step.node).filter(|_| call.attempt.turn == 0 && !call.step.is_inner());
        let calls: Vec<_> = tools.map(|(_, tool)| (tool.into(), String::new())).collect();
        if !calls.is_empty() {
            return Some((0, Outcome::Turn(Turned { message: Json::unknown(), calls }, Default::default())));
        }
        (!call.node.is_pure() || call.parameters.partial || call.parameters.has_step_key())
            .then(|| (0, self.lacks(call)))
    }

    fn lacks(&mut self, call: &Call) -> Outcome {
        self.note(&call.path, call.parameters.partial)
    }

    fn review(&mut self, path: &StepPath, outcome: Outcome) -> Outcome {
        match outcome {
            Outcome::Question(_) | Outcome::Pending { .. } | Outcome::Event { .. } => self.note(path, false),
            outcome => outcome,
        }
    }
}

pub(crate) async fn preview(runtime: &Runtime, mut run: Run, reads: bool, caller: &Caller) -> Result<Preview> {
    let input = run.take_input()?;
    let has_own_key = run.idempotency_key.is_some();
    let state =
        runtime.prepare(&run.step(false), input, caller).await?.first_state(time::now(), &runtime.process.budget)?;
    let (idempotency_key, mut previewer) =
        (if has_own_key { None } else { state.run_key()? }, Previewer { reads, ..Previewer::default() });
    let plan = state.program.plan.clone();
    let result = simulate(runtime, state, None, &mut previewer).await?;
    Ok(Preview { idempotency_key, ..previewer.into_preview(result, &plan.0, false) })
}

pub(crate) async fn preview_retry(runtime: &Runtime, retry: Retry, author: Author) -> Result<Preview> {
    let (entry, compiled) = runtime.check_retry(&retry, author).await?;
    let (state, _) = runtime.next_state(&entry, compiled, retry.defined()).await?;
    let (previous, mut previewer) =
        (replay::previous_results(&runtime.store, &entry, &state).await?, Previewer::default());
    let plan = state.program.plan.clone();
    let result = simulate(runtime, state, previous, &mut previewer).await?;
    Ok(previewer.into_preview(result, &plan.0, true))
}
