//! Adds components to the store, and removes them.
//!
//! Each published version is a block that stays, for the executions that started with it. One more block for each id
//! holds the latest.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value};

use super::Catalog;
use crate::base::{digest, json, limits, text};
use crate::component::{CHILD, Contract, Definition, ENDPOINT, QUESTION, StoredComponent};
use crate::model::{Author, Error, ErrorKind, NextAction, Result};
use crate::store::Block;
use crate::store::block_kinds::{ATTACHMENT, COMPONENT, COMPONENT_VERSION};

/// A component that is built, and waits for its contract's checks.
pub(crate) struct Candidate {
    pub component: StoredComponent,
    /// Its attachment in Base64.
    encoded: Option<String>,
}

impl Catalog<'_> {
    /// Builds a component that `author` may publish. Nothing is stored yet.
    pub async fn build_candidate(
        &self,
        kind: &str,
        body: Value,
        attachment: Option<Vec<u8>>,
        author: Author,
    ) -> Result<Candidate> {
        if attachment.as_ref().is_some_and(|bytes| bytes.len() > limits::VALUE_BYTES) {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("the module {}", json::too_large()),
                "build it smaller",
            ));
        }
        let definition =
            Definition { kind: kind.into(), body, author, attachment: attachment.as_deref().map(digest::sha256_hex) };
        let mut component = self.stored_component(definition.clone())?;
        self.check_may_replace(&component.contract, author).await?;
        let encoded = attachment.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        component.built = component.kind.build(&definition, attachment).await?.into();
        Ok(Candidate { component, encoded })
    }

    pub async fn publish(&self, Candidate { component, encoded }: Candidate) -> Result<Contract> {
        let (definition, contract) = (&component.definition, component.contract.clone());
        if let Some((hash, encoded)) = definition.attachment.as_ref().zip(encoded) {
            self.store.put_block(Block::new(ATTACHMENT, hash, encoded)).await?;
        }
        let text = String::from_utf8_lossy(&json::to_bytes(definition)).into_owned();
        for (kind, id) in [(COMPONENT_VERSION, contract.version()), (COMPONENT, contract.id())] {
            let mut block = Block::new(kind, id, &text);
            block.metadata.insert("format".into(), contract.format(&Map::new()).0.into());
            self.store.put_block(block).await?;
        }
        self.local.stored_components.lock().insert(contract.version().into(), component.into());
        Ok(contract)
    }

    pub async fn unpublish(&self, id: &str, author: Author) -> Result<()> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("no component `{id}` was added to this store"),
                NextAction::ListComponents,
            )
        };
        if self.definition(id).await?.ok_or_else(missing)?.author > author {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("a person wrote `{id}`, so an agent cannot remove it"),
                "ask a person to",
            ));
        }
        self.store.delete_block(COMPONENT, id).await?;
        Ok(())
    }

    async fn check_may_replace(&self, contract: &Contract, author: Author) -> Result<()> {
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
                Some(standing) if standing.author() > author => {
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
}
