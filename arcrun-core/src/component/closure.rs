//! Components made from async closures, with typed parameters.

use std::marker::PhantomData;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Component, Contract, Output, StepContext};
use crate::model::StepError;

/// Makes a component of an async closure. What the closure returns becomes the node's `data`.
///
/// Parameters that do not deserialize as `P` fail the step, and are not retried.
pub fn component_fn<P, D, F, Call>(contract: Contract, call: F) -> impl Component
where
    P: DeserializeOwned + 'static,
    D: Serialize,
    F: Fn(P, StepContext) -> Call + Send + Sync + 'static,
    Call: Future<Output = Result<D, StepError>> + Send,
{
    output_fn(contract, move |parameters, step| {
        let called = call(parameters, step);
        async {
            Ok(Output::data(serde_json::to_value(called.await?).map_err(|error| StepError::from(error).permanent())?))
        }
    })
}

/// Like [`component_fn`], for a closure that builds its own [`Output`], for instance to pause.
pub fn output_fn<P, F, Call>(contract: Contract, call: F) -> impl Component
where
    P: DeserializeOwned + 'static,
    F: Fn(P, StepContext) -> Call + Send + Sync + 'static,
    Call: Future<Output = Result<Output, StepError>> + Send,
{
    Closure { contract, call, parameters: PhantomData }
}

struct Closure<P, F> {
    contract: Contract,
    call: F,
    parameters: PhantomData<fn(P)>,
}

#[async_trait]
impl<P, F, Call> Component for Closure<P, F>
where
    P: DeserializeOwned + 'static,
    F: Fn(P, StepContext) -> Call + Send + Sync + 'static,
    Call: Future<Output = Result<Output, StepError>> + Send,
{
    fn contract(&self) -> &Contract {
        &self.contract
    }

    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError> {
        let called = (self.call)(read_parameters(self.contract.id(), parameters)?, step);
        called.await
    }
}

pub(super) fn read_parameters<P: DeserializeOwned>(id: &str, parameters: Value) -> Result<P, StepError> {
    serde_path_to_error::deserialize(parameters).map_err(|error| {
        // Not cut short here, since the start of a credential would then escape its mask.
        let problem = error.inner().to_string();
        let message = match error.path().to_string().as_str() {
            "." if problem.starts_with("missing field") => {
                format!("`{id}` got bad parameters: {problem}; write it, or check that its template has a value")
            }
            "." => format!("`{id}` got bad parameters: {problem}"),
            path => format!("`{id}` got a bad parameter `{path}`: {problem}"),
        };
        StepError::new(message).permanent()
    })
}
