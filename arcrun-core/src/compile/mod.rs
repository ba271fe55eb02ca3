//! The compiler: a pure function from text and contracts to a [`Plan`], or to every diagnostic.
//!
//! Each pass reports what it finds and leaves a graph that the next can still work on.
//!
//! Every replay compiles its execution's stored text again. So a new check on what compiled before is a warning, never
//! an error, and a pass that meets a feature which an older arcrun lacks raises `Graph::format`.

mod commands;
mod document;
mod flow;
mod interpreters;
mod keys;
mod limit;
mod lints;
mod needed_keys;
mod nodes;
mod parameters;
mod policy;
mod reach;
mod references;
mod relation;
mod results;
mod schedules;
mod scopes;
mod tools;
mod undo;
mod webhook;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use document::workflow_schema;
pub(crate) use flow::place_of_node;
pub(crate) use policy::of_inner_step as inner_policy;
pub use policy::with_policy;

use crate::component::{Binding, Contract, Registry};
use crate::model::{Error, Result};
use crate::plan::{Graph, Plan};
use crate::yaml::{self, Findings};

/// Where the compiler learns about components.
#[derive(Clone, Copy)]
pub(crate) enum Components<'a> {
    Registered(&'a Registry),
    /// What a stored execution began with. Its parameters were checked then, and are not checked again.
    Stored(&'a BTreeMap<Arc<str>, Arc<Binding>>),
}

impl<'a> Components<'a> {
    fn contract(self, written: &str) -> Option<&'a Contract> {
        match self {
            Self::Registered(registry) => registry.contract(written),
            Self::Stored(_) => None,
        }
    }
}

/// A workflow that has been through every pass. The engine may still add what it knows about children.
pub(crate) struct Draft {
    pub graph: Graph,
    pub findings: Findings,
}

pub(crate) fn draft(source: &str, components: Components<'_>, unattended: bool) -> Draft {
    let mut findings = Findings::default();
    let mut graph = Graph::default();
    if let Some(value) = yaml::load(source, &mut findings)
        && let Some(document) = document::read(&value, &mut graph, &mut findings)
        && let Some(order) = flow::read(document.flow, &mut graph, &mut findings)
        && scopes::assign(&mut graph, &order, &mut findings)
    {
        nodes::configure(&mut graph, document.config, components, unattended, &mut findings);
        undo::check(&mut graph, &mut findings);
        tools::check(&mut graph, &mut findings);
        references::resolve(&mut graph, &order, components, &mut findings);
        lints::warn_of_edges(&graph, components, &mut findings);
        lints::warn_of_parameters(&graph, &mut findings);
        results::mark_what_is_read(&mut graph);
        needed_keys::mark(&mut graph);
        if let Components::Registered(_) = components {
            yaml::warn_of_respelled_numbers(source, &mut findings);
            schedules::read(&mut graph, &mut findings);
        }
    }
    graph.source = source.into();
    Draft { graph, findings }
}

impl Draft {
    pub fn finish(self) -> Result<Plan> {
        let Self { mut graph, findings } = self;
        let refused = findings.has_errors();
        graph.warnings = findings.locate(&graph.source);
        if refused { Err(Error::from_diagnostics("the workflow", graph.warnings)) } else { Ok(Plan(graph.into())) }
    }
}
