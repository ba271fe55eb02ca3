//! What an execution needs of a worker, and what a worker offers. A store matches the two as plain texts.
//!
//! No worker can list every URL and published component that it may run. So a worker whose allow-list lacks one adds the
//! need `allowed NAME` to the execution, and lists the name in the store. Each worker that allows a listed name offers it.

use std::collections::BTreeSet;

use super::Runtime;
use crate::base::digest;
use crate::component::{Binding, ENDPOINT, is_url};
use crate::journal::Program;
use crate::model::{Format, Result};
use crate::state::State;
use crate::store::block_kinds::ALLOW_LISTED;
use crate::store::{Block, BlockQuery, Offer, StoreResult};

/// A need that no worker offers.
pub(crate) const SET_ASIDE: &str = "a resume by hand";

const ALLOWS: &str = "allowed ";
/// Stands in the offer of a worker that has no allow-list.
const ALLOWS_ALL: &str = "allowed *";

impl Runtime {
    /// Of the `standing` needs it keeps those that a worker added, or that worker would be given the execution again.
    pub(super) async fn needs(&self, state: &State, standing: &[String]) -> Result<Vec<String>> {
        let mut needs =
            BTreeSet::from([
                if standing.contains(&Format::NEXT.as_need()) { Format::NEXT } else { state.format }.as_need()
            ]);
        for (written, binding) in state.program.bindings() {
            needs.insert(self.need_of(binding).await?);
            needs.extend(Some(allowance(written, binding)).filter(|need| standing.contains(need)));
        }
        needs.extend(state.program.programs().map(|(name, _)| program_ability(name)));
        Ok(needs.into_iter().collect())
    }

    /// A published component comes from the store, so a worker needs only its kind.
    async fn need_of(&self, binding: &Binding) -> Result<String> {
        let published = match self.process.catalog.registry.bound(binding) {
            Some(_) => None,
            None => self.catalog().published(&binding.version).await?,
        };
        Ok(published.map_or_else(
            || version_ability(&binding.id, &binding.version),
            |found| kind_ability(&found.definition.kind),
        ))
    }

    pub(crate) fn abilities(&self) -> Vec<String> {
        let registry = &self.process.catalog.registry;
        let is_allowed = |id: &str| {
            registry.allows(id) || (id == ENDPOINT && registry.allowed.iter().flatten().any(|name| is_url(name)))
        };
        let is_supported = |ability: &String| self.store.checkpoints().supports(ability);
        let contracts = registry
            .every_version()
            .filter(|contract| is_allowed(contract.id()) && contract.store_abilities.iter().all(is_supported));
        let versions = contracts.map(|contract| version_ability(contract.id(), contract.version()));
        let kinds = self.process.catalog.kinds.iter().map(|kind| kind_ability(kind.name()));
        let allowed = registry
            .allowed
            .as_ref()
            .map_or(vec![ALLOWS_ALL.into()], |names| names.iter().map(|name| format!("{ALLOWS}{name}")).collect());
        let programs = registry.programs.iter().map(|name| program_ability(name));
        versions.chain(kinds).chain(programs).chain(allowed).chain(Format::readable().map(Format::as_need)).collect()
    }

    /// The needs that keep this worker, and no other, from an execution that it is not allowed to run.
    pub(crate) async fn list_refused(&self, program: &Program) -> Result<Vec<String>> {
        let bindings = program.bindings().into_iter();
        let refused =
            bindings.filter(|(written, binding)| !self.process.catalog.registry.allows_binding(written, binding));
        let needs: BTreeSet<_> = refused.map(|(written, binding)| allowance(written, binding)).collect();
        for need in &needs {
            self.store.shared().insert_block(Block::new(ALLOW_LISTED, digest::hex(need), need)).await?;
        }
        Ok(needs.into_iter().collect())
    }

    /// An offer, with the listed names that it allows.
    pub(crate) async fn widened(&self, offer: &Offer) -> StoreResult<Offer> {
        let listed = self.store.shared().blocks(&BlockQuery::new(ALLOW_LISTED, usize::MAX)).await?;
        let allowed = listed
            .into_iter()
            .map(|block| block.content)
            .filter(|need| meets(offer, need) && !offer.abilities.contains(need));
        Ok(Offer { abilities: offer.abilities.iter().cloned().chain(allowed).collect(), ..offer.clone() })
    }
}

pub(super) fn meets(offer: &Offer, need: &str) -> bool {
    let has = |ability: &str| offer.abilities.iter().any(|own| own == ability);
    let is_allowed = |name| has(ALLOWS_ALL) || (is_url(name) && has(&format!("{ALLOWS}{ENDPOINT}")));
    has(need) || need.strip_prefix(ALLOWS).is_some_and(is_allowed)
}

fn allowance(written: &str, binding: &Binding) -> String {
    format!("{ALLOWS}{}", if is_url(written) { written } else { &binding.id })
}

fn version_ability(id: &str, version: &str) -> String {
    format!("{id}@{version}")
}

fn kind_ability(kind: &str) -> String {
    format!("kind {kind}")
}

/// Worded as the flag, since a person reads what the closest worker lacks.
fn program_ability(name: &str) -> String {
    format!("--allow-exec {name}")
}
