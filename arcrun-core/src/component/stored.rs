//! Components that are kept in the store as data, such as recipes and WASM modules.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Component, Contract, Output, StepContext};
use crate::base::digest;
use crate::model::{Author, Result, StepError};
use crate::store::block_kinds::ATTACHMENT;

/// Makes components of one kind of [published](crate::Engine::publish) definition.
#[async_trait]
pub trait ComponentKind: Send + Sync + 'static {
    /// What stored definitions call this kind.
    fn name(&self) -> &str;

    /// The contract of a definition, or what is wrong with it. The engine sets its version.
    fn contract(&self, definition: &Definition) -> Result<Contract>;

    /// Makes the component. That happens when it is published, and at its first call in a process.
    async fn build(&self, definition: &Definition, attachment: Option<Vec<u8>>) -> Result<Box<dyn Component>>;
}

/// What was published for a component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definition {
    /// The [name](ComponentKind::name) of its kind.
    pub kind: String,
    /// What its kind makes a component of.
    pub body: Value,
    /// Who wrote it.
    pub author: Author,
    /// The hash of the bytes that go with it.
    pub(crate) attachment: Option<String>,
}

/// Fetches its attachment and is built at its first call, so that a workflow which does not use it pays nothing.
pub struct StoredComponent {
    pub(crate) contract: Contract,
    pub(crate) definition: Definition,
    pub(crate) kind: Arc<dyn ComponentKind>,
    pub(crate) built: OnceCell<Box<dyn Component>>,
}

impl StoredComponent {
    pub(crate) async fn built(&self, step: &StepContext) -> Result<&dyn Component, StepError> {
        let build = async || -> Result<_, StepError> {
            let mut attachment = None;
            if let Some(hash) = &self.definition.attachment {
                let block = step.host().store().block(ATTACHMENT, hash).await?;
                let bytes = block.and_then(|block| BASE64_STANDARD.decode(block.content).ok());
                let damaged = || {
                    StepError::new(format!("the stored module of `{}` is damaged; add it again", self.contract.id()))
                };
                attachment = Some(bytes.filter(|bytes| digest::sha256_hex(bytes) == *hash).ok_or_else(damaged)?);
            }
            Ok(self.kind.build(&self.definition, attachment).await?)
        };
        Ok(&**self.built.get_or_try_init(build).await?)
    }
}

#[async_trait]
impl Component for StoredComponent {
    fn contract(&self) -> &Contract {
        &self.contract
    }

    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError> {
        self.built(&step).await?.call(parameters, step.clone()).await
    }

    fn as_stored(&self) -> Option<&Self> {
        Some(self)
    }
}

impl std::fmt::Debug for StoredComponent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("StoredComponent").field(&self.contract.id()).finish()
    }
}
