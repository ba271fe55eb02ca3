//! The components that an engine knows, by name and version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use super::{Binding, CHILD, Component, Contract, ENDPOINT, Effect};
use crate::model::{Author, Error, ErrorKind, NextAction, Result};

static CHILD_CONTRACT: LazyLock<Contract> = LazyLock::new(|| {
    crate::yaml::from_yaml("a contract", include_str!("trigger_workflow.yaml"))
        .unwrap_or_else(|_| Contract::new(CHILD, "1", Effect::Write))
});

/// Keeps every version, since an unfinished execution keeps the one that it started with.
#[derive(Default, Clone)]
pub(crate) struct Registry {
    versions: BTreeMap<String, Vec<Arc<dyn Component>>>,
    aliases: BTreeMap<String, String>,
    /// The operator's allow-list, if there is one.
    pub allowed: Option<BTreeSet<String>>,
    /// The programs that the operator lets workflows run.
    pub programs: BTreeSet<String>,
    /// The ids of those that every arcrun has, and no worker needs to publish.
    pub built_in: BTreeSet<String>,
}

impl Registry {
    pub fn add(&mut self, component: Arc<dyn Component>) {
        let contract = component.contract();
        self.aliases.extend(contract.aliases().iter().map(|alias| (alias.clone(), contract.id().into())));
        self.versions.entry(contract.id().into()).or_default().push(component);
    }

    /// The contract that a new execution gets for a `component` as written.
    pub fn contract(&self, written: &str) -> Option<&Contract> {
        let id = match written {
            CHILD => return Some(&CHILD_CONTRACT),
            ENDPOINT => return None,
            _ if is_url(written) => ENDPOINT,
            _ if self.versions.contains_key(written) => written,
            _ => self.aliases.get(written)?,
        };
        self.versions.get(id)?.last().map(|component| component.contract())
    }

    /// The contracts that workflows can name, by id.
    pub fn contracts(&self) -> Vec<&Contract> {
        let mut ids: Vec<_> = self.versions.keys().map(String::as_str).chain([CHILD]).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| self.allows(id));
        ids.into_iter().filter_map(|id| self.contract(id)).collect()
    }

    pub fn every_version(&self) -> impl Iterator<Item = &Contract> {
        self.versions.values().flatten().map(|component| component.contract())
    }

    pub fn allows(&self, name: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(name))
    }

    pub fn allows_binding(&self, written: &str, binding: &Binding) -> bool {
        self.allows(&binding.id) || self.allows(written)
    }

    pub fn check_program(&self, name: &str, trust: Author) -> Result<()> {
        if trust == Author::Agent {
            let message = format!("a workflow that an agent wrote can run no program, and this one runs `{name}`");
            let next = "ask a person to read the workflow and push it with `arcrun push`, then run it by its name";
            return Err(Error::new(ErrorKind::Forbidden, message, next));
        }
        if !self.programs.contains(name) {
            let next = NextAction::AllowProgram(name.into());
            return Err(Error::new(
                ErrorKind::ComponentNotAllowed,
                format!("the program `{name}` is not allowed to run"),
                next,
            ));
        }
        Ok(())
    }

    pub fn bound(&self, binding: &Binding) -> Option<&Arc<dyn Component>> {
        self.versions.get(&*binding.id)?.iter().rfind(|component| component.contract().version() == binding.version)
    }
}

/// Whether a `component` is written as a URL.
pub(crate) fn is_url(written: &str) -> bool {
    written.starts_with("http://") || written.starts_with("https://")
}
