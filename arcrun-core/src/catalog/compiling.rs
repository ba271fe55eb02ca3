//! The one compile path of validate, push, preview and run: the pure compiler, and the children that it names.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::source::Given;
use super::{Catalog, StoredWorkflow, Workflow};
use crate::base::{text, time};
use crate::compile::{self, Components, Draft};
use crate::component::Registry;
use crate::journal::{Defined, Program, Source, Sources};
use crate::model::{Author, Caller, Error, ErrorKind, NextAction, Result, Severity};
use crate::plan::{Graph, Plan};
use crate::store::StoreError;
use crate::yaml::{Findings, Place};

/// A plan, with the versions that its children have now.
pub(crate) struct Compiled {
    pub plan: Plan,
    pub author: Author,
    /// Its number, if it was pushed.
    pub version: Option<u64>,
    pub children: BTreeMap<String, Source>,
    /// The operator's `vars` that it or a child reads.
    pub vars: Map<String, Value>,
}

impl Compiled {
    pub fn into_program(self, defined: Defined) -> Program {
        let Self { plan, author, version, children, vars } = self;
        let sources =
            Sources { workflow: Source::of(&plan, author, version), children, revision: defined.generation, vars };
        Program::new(plan, sources, defined)
    }
}

impl Catalog<'_> {
    /// For a plan that is not run, so that its trust does not matter.
    pub async fn compile(&self, workflow: &Workflow) -> Result<Plan> {
        Ok(self.compile_for_run(workflow, false, Author::Agent).await?.plan)
    }

    /// Like [`Catalog::compile_for_run`], and tells telemetry of a refusal.
    pub async fn validate(&self, workflow: &Workflow, unattended: bool, caller: &Caller) -> Result<Compiled> {
        let began = time::now();
        let compiled = self.compile_for_run(workflow, unattended, caller.author).await;
        compiled.inspect_err(|error| self.record_invalid(workflow, error, began, caller))
    }

    /// `author` is whoever hands the workflow in. A stored one has the author that pushed it.
    pub async fn compile_for_run(&self, workflow: &Workflow, unattended: bool, author: Author) -> Result<Compiled> {
        if let Given::Plan(plan) = &workflow.0
            && !unattended
            && plan.0.child_names().is_empty()
        {
            return Ok(self.childless(plan.clone(), author, None));
        }
        let ((text, author, version), registry) = (self.text_of(workflow, author).await?, self.registry().await?);
        if let Some(plan) = self.local.recent_plans.get(&text, &registry).filter(|_| !unattended) {
            return Ok(self.childless(plan, author, version));
        }
        let is_unknown = |error: &Error| error.diagnostics().iter().any(|found| found.code == "unknown_component");
        let compiled = match self.compile_text(&text, author, &registry, unattended).await {
            // Only now, since few workflows need what only a worker has.
            Err(error) if is_unknown(&error) => {
                Box::pin(self.compile_text(&text, author, &*self.with_remote(registry).await?, unattended)).await
            }
            compiled => compiled.inspect(|compiled| self.local.recent_plans.keep(&compiled.plan)),
        };
        Ok(Compiled { version, ..compiled? })
    }

    fn childless(&self, plan: Plan, author: Author, version: Option<u64>) -> Compiled {
        Compiled { vars: self.vars_of(&plan.0).collect(), plan, author, version, children: BTreeMap::new() }
    }

    async fn compile_text(
        &self,
        text: &str,
        author: Author,
        registry: &Registry,
        unattended: bool,
    ) -> Result<Compiled> {
        let mut draft = readable_draft(text, registry, unattended)?;
        let mut vars = self.vars_of(&draft.graph).collect();
        let children = self.pin_children(&draft.graph, registry, unattended, &mut draft.findings, &mut vars).await?;
        for (key, hook, when) in
            [("on_failure", &draft.graph.on_failure, "fails"), ("on_pause", &draft.graph.on_pause, "asks")]
        {
            if let Some(hook) = hook.as_ref().filter(|hook| **hook != draft.graph.name)
                && self.latest(hook).await?.is_none()
            {
                let (message, fix) = (
                    format!("`{key}` names `{hook}`, which is not pushed"),
                    format!("push it before this workflow {when}"),
                );
                draft.findings.warning("unknown_workflow", Place::top(key), message, fix);
            }
        }
        Ok(Compiled { plan: draft.finish()?, author, version: None, children, vars })
    }

    /// A workflow's text, who wrote it, and its version. A text that was not pushed is by whoever hands it in.
    pub async fn text_of(&self, workflow: &Workflow, author: Author) -> Result<(String, Author, Option<u64>)> {
        let (function, missing) = match &workflow.0 {
            Given::Yaml(text) => return Ok((text.clone(), author, None)),
            Given::Plan(plan) => return Ok((plan.0.source.clone(), author, None)),
            Given::Stored(stored) => return Ok((stored.yaml.clone(), stored.author, Some(stored.version))),
            Given::Function(id) => {
                (id, Error::new(ErrorKind::NotFound, format!("there is no function `{id}`"), NextAction::ListWorkflows))
            }
            Given::Name(name) => match self.required(name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => (name, error),
                stored => return stored?.checked().map(|stored| (stored.yaml, stored.author, Some(stored.version))),
            },
        };
        Ok((Box::pin(self.workflow_of_function(function)).await?.ok_or(missing)?, Author::Person, None))
    }

    /// Compiles each child that is named outright, and theirs in turn. A problem is reported at the node that leads to it.
    async fn pin_children(
        &self,
        graph: &Graph,
        registry: &Registry,
        unattended: bool,
        findings: &mut Findings,
        vars: &mut Map<String, Value>,
    ) -> Result<BTreeMap<String, Source>> {
        let mut pinned = BTreeMap::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            let mut names: Vec<String> = node.child_name().map(Into::into).into_iter().collect();
            while let Some(name) = names.pop() {
                if pinned.contains_key(&name) {
                    continue;
                }
                let (place, runs) =
                    (compile::place_of_node(graph, id), format!("node `{}` runs the child `{name}`", node.name));
                let Some(stored) = self.latest(&name).await?.map(StoredWorkflow::checked).transpose()? else {
                    if name != graph.name {
                        findings.warning(
                            "unknown_workflow",
                            place,
                            format!("{runs}, which is not pushed"),
                            "push it before this node runs",
                        );
                    }
                    continue;
                };
                match readable_draft(&stored.yaml, registry, unattended)?.finish() {
                    Ok(child) => {
                        names.extend(child.0.child_names().into_iter().map(Into::into));
                        vars.extend(self.vars_of(&child.0));
                        pinned.insert(name, Source::of(&child, stored.author, Some(stored.version)));
                    }
                    Err(error) => {
                        for found in error.diagnostics().iter().filter(|found| found.severity == Severity::Error) {
                            let message = format!("{runs}, in which, on line {}, {}", found.line, found.message);
                            findings.error(found.code, place.clone(), message, format!("in `{name}`, {}", found.fix));
                        }
                    }
                }
            }
        }
        Ok(pinned)
    }

    pub fn vars_of(&self, graph: &Graph) -> impl Iterator<Item = (String, Value)> {
        graph.open_names.iter().filter_map(|name| {
            let from_environment = std::env::var(text::variable_name("ARCRUN_VAR_", name)).ok().map(Value::from);
            Some((name.clone(), from_environment.or_else(|| self.local.vars.get(name).cloned())?))
        })
    }
}

fn readable_draft(text: &str, registry: &Registry, unattended: bool) -> Result<Draft> {
    let draft = compile::draft(text, Components::Registered(registry), unattended);
    let what = || format!("a component of the workflow `{}`", draft.graph.name);
    draft.graph.format.check(what).map_err(StoreError::NewerFormat)?;
    Ok(draft)
}
