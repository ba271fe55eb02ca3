//! The components that workflows can name: those of the builder, and those that were published to the store.
//!
//! Each published version is a block that stays, for the executions that started with it. One more block for each id
//! holds the latest.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::base::{digest, json, limits, text};
use crate::component::{
    Binding, CHILD, Component, Contract, Definition, ENDPOINT, QUESTION, Registry, StoredComponent,
};
use crate::documents::rank;
use crate::engine::Engine;
use crate::journal::Program;
use crate::model::{Error, ErrorKind, NextAction, Result};
use crate::runtime::driver;
use crate::store::block_kinds::{ATTACHMENT, COMPONENT, COMPONENT_VERSION};
use crate::store::{Block, BlockQuery};

impl Engine {
    /// The contracts of the components that workflows can name, by id.
    pub async fn components(&self) -> Result<Vec<Contract>> {
        Ok(self.registry().await?.contracts().into_iter().cloned().collect())
    }

    /// The components that fit a need in plain language, best first.
    pub async fn search_components(&self, need: &str) -> Result<Vec<Contract>> {
        Ok(rank(need, self.components().await?, |contract| {
            (format!("{} {}", contract.id(), contract.tags().join(" ")), contract.description().into())
        }))
    }

    /// The contract of the component with this id or alias.
    pub async fn contract(&self, id: &str) -> Result<Contract> {
        let registry = self.registry().await?;
        registry.contract(id).cloned().ok_or_else(|| {
            let fix = text::suggest(id, registry.contracts().into_iter().map(Contract::id));
            Error::new(ErrorKind::ComponentNotFound, format!("there is no component `{id}`"), fix)
        })
    }

    /// Stores a component of a [kind](crate::ComponentKind) that the engine has, once it has passed its contract's checks.
    ///
    /// New executions get it in place of any other of its id. An agent can replace only what an agent wrote.
    pub async fn publish(&self, kind: &str, body: Value, attachment: Option<Vec<u8>>) -> Result<Contract> {
        if attachment.as_ref().is_some_and(|bytes| bytes.len() > limits::VALUE_BYTES) {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("the module {}", json::too_large()),
                "build it smaller",
            ));
        }
        let definition = Definition {
            kind: kind.into(),
            body,
            author: self.author(),
            attachment: attachment.as_deref().map(digest::sha256_hex),
        };
        let mut component = self.stored_component(definition.clone())?;
        self.check_may_replace(&component.contract).await?;
        let encoded = attachment.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        component.built = component.kind.build(&definition, attachment).await?.into();
        self.run_checks(&component).await?;

        let (blocks, namespace, contract) = (&self.0.blocks, self.namespace(), component.contract.clone());
        if let Some((hash, encoded)) = definition.attachment.as_ref().zip(encoded) {
            blocks.put_block(namespace, Block::new(ATTACHMENT, hash, encoded)).await?;
        }
        let text = String::from_utf8_lossy(&json::to_bytes(&definition)).into_owned();
        blocks.put_block(namespace, Block::new(COMPONENT_VERSION, contract.version(), &text)).await?;
        blocks.put_block(namespace, Block::new(COMPONENT, contract.id(), text)).await?;
        self.0.stored_components.lock().insert(contract.version().into(), component.into());
        Ok(contract)
    }

    /// Takes a published component from new executions. A built-in one that it replaced is back.
    pub async fn unpublish(&self, id: &str) -> Result<()> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("no component `{id}` was added to this store"),
                NextAction::ListComponents,
            )
        };
        if self.definition(id).await?.ok_or_else(missing)?.author > self.author() {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("a person wrote `{id}`, so an agent cannot remove it"),
                "ask a person to",
            ));
        }
        self.0.blocks.delete_block(self.namespace(), COMPONENT, id).await?;
        Ok(())
    }

    /// The latest definition that was published under an id.
    pub async fn definition(&self, id: &str) -> Result<Option<Definition>> {
        Ok(self.0.blocks.block(self.namespace(), COMPONENT, id).await?.and_then(|block| read(&block)))
    }

    async fn check_may_replace(&self, contract: &Contract) -> Result<()> {
        let registry = self.registry().await?;
        for name in contract.aliases().iter().map(String::as_str).chain([contract.id()]) {
            let refuse = |kind, why: &str| Err(Error::new(kind, format!("`{name}` {why}"), "choose another id"));
            match registry.contract(name) {
                _ if !text::is_name(&name.replace('.', "")) => {
                    return refuse(ErrorKind::Invalid, "has more than letters, digits, `.`, `_` and `-`");
                }
                _ if [CHILD, QUESTION, ENDPOINT].contains(&name) => {
                    return refuse(ErrorKind::Forbidden, "is part of the engine");
                }
                Some(standing) if standing.author() > self.author() => {
                    return refuse(
                        ErrorKind::Forbidden,
                        "is built in or was written by a person, so an agent cannot replace it",
                    );
                }
                _ => {}
            }
        }
        if !registry.allows(contract.id()) {
            let message = format!("`{}` is not on the operator's list of allowed components", contract.id());
            return Err(Error::new(
                ErrorKind::ComponentNotAllowed,
                message,
                "add it to `allow_components` in the config file",
            ));
        }
        Ok(())
    }

    async fn run_checks(&self, component: &StoredComponent) -> Result<()> {
        for check in &component.contract.checks {
            let output = driver::call_standalone(self, component, check.parameters.clone()).await;
            if !output.contains(&check.output_contains) {
                let (scenario, wanted, output) = (&check.scenario, &check.output_contains, text::cut(&output, 1_000));
                let message =
                    format!("the test `{scenario}` fails: the output should contain {wanted}, and is {output}");
                return Err(Error::new(ErrorKind::Invalid, message, "mend the module or the test; nothing was stored"));
            }
        }
        Ok(())
    }

    /// The builder's components, under the latest that the store has now.
    pub(crate) async fn registry(&self) -> Result<Arc<Registry>> {
        let mut registry = self.0.registry.clone();
        if !self.0.kinds.is_empty() {
            let blocks = self.0.blocks.blocks(self.namespace(), &BlockQuery::new(COMPONENT, usize::MAX)).await?;
            let mut stored: Vec<_> = blocks.iter().filter_map(|block| self.loaded(block)).collect();
            // Of two that claim an alias, the later wins, so a person's come last.
            stored.sort_by_key(|component| component.definition.author);
            stored.into_iter().for_each(|component| Arc::make_mut(&mut registry).add(component));
        }
        Ok(registry)
    }

    /// `None` for one that this engine cannot use, such as one of a kind that it lacks.
    fn loaded(&self, block: &Block) -> Option<Arc<StoredComponent>> {
        let (definition, mut loaded) = (read(block)?, self.0.stored_components.lock());
        let version = digest::hex(&definition);
        if !loaded.contains_key(&version) {
            loaded.insert(version.clone(), self.stored_component(definition).ok()?.into());
        }
        loaded.get(&version).cloned()
    }

    fn stored_component(&self, definition: Definition) -> Result<StoredComponent> {
        let Some(kind) = self.0.kinds.iter().find(|kind| kind.name() == definition.kind).cloned() else {
            let message = format!("this engine runs no component of the kind `{}`", definition.kind);
            return Err(Error::new(ErrorKind::ComponentNotFound, message, "build it with the feature for that kind"));
        };
        let contract = kind.contract(&definition)?.published(digest::hex(&definition), definition.author);
        Ok(StoredComponent { contract, definition, kind, built: Default::default() })
    }

    /// An execution goes on only with the component versions that it started with.
    pub(crate) async fn check_components(&self, id: &str, program: &Program) -> Result<()> {
        for (written, binding) in program.bindings() {
            self.component(id, binding).await?;
            if !self.0.registry.allows(&binding.id) && !self.0.registry.allows(written) {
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
        Ok(())
    }

    pub(crate) async fn published(&self, version: &str) -> Result<Option<Arc<StoredComponent>>> {
        if let Some(loaded) = self.0.stored_components.lock().get(version) {
            return Ok(Some(loaded.clone()));
        }
        let block = self.retrying(|| self.0.blocks.block(self.namespace(), COMPONENT_VERSION, version)).await?;
        Ok(block.and_then(|block| self.loaded(&block)))
    }

    pub(crate) async fn component(&self, id: &str, binding: &Binding) -> Result<Arc<dyn Component>> {
        if let Some(component) = self.0.registry.bound(binding) {
            return Ok(component.clone());
        }
        // Boxed, since every call passes here, and few need it.
        let stored = Box::pin(self.published(&binding.version)).await?;
        stored.map(|stored| stored as _).ok_or_else(|| {
            let message = format!(
                "execution `{id}` needs version {} of the component `{}`, which is not here",
                binding.version, binding.id
            );
            Error::new(ErrorKind::ComponentNotFound, message, "go on in a program that has that version")
                .or("or cancel it if it has not finished, and retry it with its workflow given anew")
        })
    }
}

fn read(block: &Block) -> Option<Definition> {
    serde_json::from_value(json::parse_unchecked(block.content.as_bytes()).ok()?).ok()
}
