//! The components that only workers have. Each worker publishes their contracts, so that any process can check and start
//! their workflows, and leave the running to the workers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Catalog;
use crate::base::json;
use crate::component::{Binding, Contract, Registry, component_fn};
use crate::journal::Program;
use crate::model::{Result, StepError};
use crate::store::block_kinds::WORKER_COMPONENT;
use crate::store::{Block, BlockQuery};

#[derive(Serialize, Deserialize)]
struct Published {
    contract: Value,
    binding: Binding,
}

impl Catalog<'_> {
    pub async fn publish_own_contracts(&self, in_every_namespace: bool) -> Result<()> {
        let registry = &self.local.registry;
        let own = registry
            .every_version()
            .filter(|contract| !registry.built_in.contains(contract.id()) && registry.allows(contract.id()));
        let blocks = own.map(|contract| {
            let published = Published { contract: contract.described(), binding: contract.binding() };
            Block {
                page_name: contract.id().into(),
                ..Block::new(WORKER_COMPONENT, name_of(&published.binding), json!(published).to_string())
            }
        });
        let store = if in_every_namespace { self.store.shared() } else { self.store.clone() };
        Ok(store.put_blocks(blocks.collect()).await?)
    }

    /// Adds those that this process lacks. Of several versions, that of the worker which started last counts.
    pub(super) async fn with_remote(&self, own: Arc<Registry>) -> Result<Arc<Registry>> {
        let (query, mut registry) = (BlockQuery::new(WORKER_COMPONENT, usize::MAX), own.clone());
        let mut blocks = [self.store.shared().blocks(&query).await?, self.store.blocks(&query).await?].concat();
        blocks.sort_by_key(|block| block.created_at);
        for contract in blocks.iter().filter(|block| own.contract(&block.page_name).is_none()).filter_map(read) {
            let message = format!("only a worker has `{}`; in a test give it a mock", contract.id());
            let stand_in = component_fn(contract, move |_: Value, _| {
                std::future::ready(Err::<(), _>(StepError::new(&message).permanent()))
            });
            Arc::make_mut(&mut registry).add(Arc::new(stand_in));
        }
        Ok(registry)
    }

    pub(super) async fn is_remote(&self, binding: &Binding) -> Result<bool> {
        let name = name_of(binding);
        Ok(self.store.block(WORKER_COMPONENT, &name).await?.is_some()
            || self.store.shared().block(WORKER_COMPONENT, &name).await?.is_some())
    }

    pub async fn lacks(&self, binding: &Binding) -> Result<bool> {
        Ok(self.local.registry.bound(binding).is_none() && Box::pin(self.published(&binding.version)).await?.is_none())
    }

    pub async fn lacks_a_component(&self, program: &Program) -> Result<bool> {
        for (_, binding) in program.bindings() {
            if self.lacks(binding).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The workflow that runs the durable function of this id alone, if there is such a function.
    pub(super) async fn workflow_of_function(&self, id: &str) -> Result<Option<String>> {
        let own = &self.local.registry;
        let registry = if own.contract(id).is_some() { own.clone() } else { self.with_remote(own.clone()).await? };
        Ok(registry.contract(id).filter(|contract| contract.binding().is_function).map(|contract| {
            let mut workflow = json!({"name": id, "flow": [format!("input >> ON_SUCCESS >> {id}")], "output": format!("{{{{{id}.data}}}}")});
            if contract.input_schema().as_object().is_some_and(|schema| !schema.is_empty()) {
                workflow["input_schema"] = contract.input_schema().clone();
            }
            workflow.to_string()
        }))
    }
}

fn name_of(binding: &Binding) -> String {
    format!("{}@{}", binding.id, binding.version)
}

fn read(block: &Block) -> Option<Contract> {
    let Published { contract, binding } = json::parse_unchecked(block.content.as_bytes()).ok()?;
    Some(Contract::deserialize(contract).ok()?.with_binding(binding))
}
