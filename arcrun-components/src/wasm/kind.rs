//! Modules as a kind of component: publishing one, and building its component.

use std::sync::Arc;

use arcrun_core::internal::{UnparsedComponent, checked_yaml};
use arcrun_core::{Component, ComponentKind, Contract, Definition, Engine, Error, ErrorKind, Result, async_trait};
use serde::de::IgnoredAny;

use super::contract::ContractFile;
use super::instance::Program;
use crate::shared::Shared;
use crate::support::blocking;

const KIND: &str = "wasm";

/// Publishes a WASM module under the text of its contract file, once it has passed the contract's tests.
pub async fn add_wasm(engine: &Engine, contract: &str, module: Vec<u8>) -> Result<Contract> {
    engine.publish(KIND, checked_yaml::<ContractFile>("the contract", contract)?, Some(module)).await
}

pub(crate) struct WasmKind(pub Arc<Shared>);

#[async_trait]
impl ComponentKind for WasmKind {
    fn name(&self) -> &str {
        KIND
    }

    fn contract(&self, definition: &Definition) -> Result<Contract> {
        ContractFile::of(definition)?.into_contract(definition.author)
    }

    async fn build(&self, definition: &Definition, module: Option<Vec<u8>>) -> Result<Box<dyn Component>> {
        let (shared, file) = (self.0.clone(), ContractFile::of(definition)?);
        let compiled = blocking(move || Program::compile(shared, &file, &module.unwrap_or_default())).await;
        let refused = |problem| {
            Error::new(
                ErrorKind::Invalid,
                format!("the module cannot be used: {problem}"),
                "fix the module or its contract, and add it again",
            )
        };
        let program = Arc::new(compiled.map_err(refused)?);
        Ok(Box::new(UnparsedComponent::new(
            self.contract(definition)?,
            |_| true,
            move |IgnoredAny, parameters, step| {
                let program = program.clone();
                blocking(move || program.run(&parameters, &step))
            },
        )))
    }
}
