//! The components that workflows can name: those of the builder, and those that were published to the store.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Catalog;
use crate::base::json::{self, Json};
use crate::base::{digest, text};
use crate::component::{
    Binding, Component, Contract, Definition, Effect, FORMAT_KEYWORD, Registry, StoredComponent, component_fn,
};
use crate::documents::rank_fitting;
use crate::journal::Program;
use crate::model::{Error, ErrorKind, Format, Result, StepError};
use crate::store::block_kinds::{COMPONENT, COMPONENT_VERSION};
use crate::store::{Block, BlockQuery, StoreError};

/// What a search that finds no component says.
pub const NOTHING_FITS: &str = "no component fits that; `http_request` calls any API, `code` runs JavaScript, \
    `exec` runs a program that the operator allows, and `mcp_tool` calls a tool of an MCP server";

impl Catalog<'_> {
    pub async fn components(&self) -> Result<Vec<Contract>> {
        Ok(self.with_remote(self.registry().await?).await?.contracts().into_iter().cloned().collect())
    }

    pub async fn search_components(&self, need: &str) -> Result<Vec<Contract>> {
        Ok(rank_fitting(need, self.components().await?, |contract| {
            (format!("{} {}", contract.id(), contract.tags().join(" ")), contract.description().into())
        }))
    }

    pub async fn contract(&self, id: &str) -> Result<Contract> {
        contract_in(&*self.with_remote(self.registry().await?).await?, id).cloned()
    }

    /// Of a component that an inner step names. The compiler never sees such a step, so its `parameters` are checked here.
    pub async fn binding(&self, id: &str, parameters: &Json) -> Result<Binding> {
        let own = &self.local.registry;
        // Only a built-in one gives way to what the store has, so most steps need no look there.
        let is_final = |contract: &Contract| self.local.kinds.is_empty() || !own.built_in.contains(contract.id());
        let registry = if own.contract(id).is_some_and(is_final) { own.clone() } else { self.registry().await? };
        let contract = contract_in(&registry, id)?;
        let binding = contract.binding();
        if !registry.allows(&binding.id) {
            let message = format!("`{id}` is not on the operator's list of allowed components");
            return Err(Error::new(ErrorKind::ComponentNotAllowed, message, "add it to `allow_components`"));
        }
        let schema = contract.input_schema();
        let is_closed = schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
        if let Some(known) = schema["properties"].as_object().filter(|_| is_closed)
            && let Some((name, _)) = parameters.members().find(|(name, _)| !known.contains_key(&**name))
        {
            let fix = text::suggest(&name, known.keys().map(String::as_str));
            return Err(Error::new(ErrorKind::Invalid, format!("`{id}` has no parameter `{name}`"), fix));
        }
        Ok(binding)
    }

    pub async fn definition(&self, id: &str) -> Result<Option<Definition>> {
        Ok(self.store.block(COMPONENT, id).await?.and_then(|block| read(&block)))
    }

    /// The builder's components, under the latest that the store has now.
    pub(super) async fn registry(&self) -> Result<Arc<Registry>> {
        let mut registry = self.local.registry.clone();
        if !self.local.kinds.is_empty() {
            let blocks = self.store.blocks(&BlockQuery::new(COMPONENT, usize::MAX)).await?;
            let (blocks, newer): (Vec<_>, Vec<_>) =
                blocks.into_iter().partition(|block| format_of(block) <= Format::NEWEST);
            let mut stored: Vec<_> = blocks.iter().filter_map(|block| self.loaded(block)).collect();
            // Of two that claim an alias, the later wins, so a person's come last.
            stored.sort_by_key(|component| component.definition.author);
            stored.into_iter().for_each(|component| Arc::make_mut(&mut registry).add(component));
            newer.iter().for_each(|block| Arc::make_mut(&mut registry).add(Arc::new(stand_in(block))));
        }
        Ok(registry)
    }

    /// `None` for one that this engine cannot use, such as one of a kind that it lacks.
    fn loaded(&self, block: &Block) -> Option<Arc<StoredComponent>> {
        let (definition, mut loaded) = (read(block)?, self.local.stored_components.lock());
        let version = digest::hex(&definition);
        if !loaded.contains_key(&version) {
            loaded.insert(version.clone(), self.stored_component(definition).ok()?.into());
        }
        loaded.get(&version).cloned()
    }

    pub(super) fn stored_component(&self, definition: Definition) -> Result<StoredComponent> {
        let Some(kind) = self.local.kinds.iter().find(|kind| kind.name() == definition.kind).cloned() else {
            let message = format!("this engine runs no component of the kind `{}`", definition.kind);
            return Err(Error::new(ErrorKind::ComponentNotFound, message, "build it with the feature for that kind"));
        };
        let contract = kind.contract(&definition)?.published(digest::hex(&definition), definition.author);
        Ok(StoredComponent { contract, definition, kind, built: Default::default() })
    }

    /// An execution runs only with the component versions that it started with, here or in a worker, and on a store that has all
    /// they need.
    pub async fn check_components(&self, id: &str, program: &Program) -> Result<()> {
        for (written, binding) in program.bindings() {
            match self.component(id, binding).await {
                Err(error) if error.kind() == ErrorKind::ComponentNotFound && self.is_remote(binding).await? => {}
                found => drop(found?),
            }
            if let Some(lacking) =
                binding.store_abilities.iter().find(|ability| !self.store.checkpoints().supports(ability))
            {
                let message = format!("`{written}` needs a store with the ability `{lacking}`, which this store lacks");
                return Err(Error::new(ErrorKind::Invalid, message, "use a store that has it, or remove that node"));
            }
            if !self.local.registry.allows_binding(written, binding) {
                let message = format!(
                    "execution `{id}` needs `{written}`, which is not on the operator's list of allowed components"
                );
                return Err(Error::new(
                    ErrorKind::ComponentNotAllowed,
                    message,
                    "add it to `allow_components` in the config file",
                ));
            }
        }
        program.programs().try_for_each(|(name, trust)| self.local.registry.check_program(name, trust))
    }

    pub async fn published(&self, version: &str) -> Result<Option<Arc<StoredComponent>>> {
        if let Some(loaded) = self.local.stored_components.lock().get(version) {
            return Ok(Some(loaded.clone()));
        }
        let Some(block) = self.store.block(COMPONENT_VERSION, version).await? else { return Ok(None) };
        format_of(&block).check(|| "a published component".into()).map_err(StoreError::NewerFormat)?;
        Ok(self.loaded(&block))
    }

    pub async fn component(&self, id: &str, binding: &Binding) -> Result<Arc<dyn Component>> {
        if let Some(component) = self.local.registry.bound(binding) {
            return Ok(component.clone());
        }
        // Boxed, since every call passes here, and few need it.
        let stored = Box::pin(self.published(&binding.version)).await?;
        stored.map(|stored| stored as _).ok_or_else(|| {
            let message = format!(
                "execution `{id}` needs version {} of the component `{}`, which is not here",
                binding.version, binding.id
            );
            Error::new(ErrorKind::ComponentNotFound, message, "resume it in a program that has that version")
                .or("or cancel it if it has not finished, and retry it with its workflow given anew")
        })
    }
}

fn contract_in<'a>(registry: &'a Registry, id: &str) -> Result<&'a Contract> {
    registry.contract(id).ok_or_else(|| {
        let fix = text::suggest(id, registry.contracts().into_iter().map(Contract::id));
        Error::new(ErrorKind::ComponentNotFound, format!("there is no component `{id}`"), fix)
    })
}

fn format_of(block: &Block) -> Format {
    block.metadata.get("format").and_then(|format| Format::deserialize(format).ok()).unwrap_or_default()
}

/// For a component that a newer arcrun published. A workflow that names it is too new, and so is never run with it.
fn stand_in(block: &Block) -> impl Component + use<> {
    const NEEDS_UPGRADE: &str = "A newer arcrun published it; upgrade to use it.";
    let contract = Contract::new(&block.id, "newer", Effect::Write)
        .with_description(NEEDS_UPGRADE)
        .with_input_schema(json!({FORMAT_KEYWORD: format_of(block)}));
    component_fn(contract, async |_: Value, _| Err::<(), _>(StepError::new(NEEDS_UPGRADE).permanent()))
}

fn read(block: &Block) -> Option<Definition> {
    serde_json::from_value(json::parse_unchecked(block.content.as_bytes()).ok()?).ok()
}
