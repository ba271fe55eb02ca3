//! Components that leave their large parameters as text, and so take little memory whatever passes through them.

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::closure::read_parameters;
use super::{Component, Contract, Output, StepContext};
use crate::base::json::{Json, Kind};
use crate::model::StepError;

type Called = BoxFuture<'static, Result<Output, StepError>>;
type Call = dyn Fn(&str, Value, Json, StepContext) -> Result<Called, StepError> + Send + Sync;

/// Like [`output_fn`](super::output_fn), for a closure that reads some of its parameters from their text.
pub struct UnparsedComponent {
    contract: Contract,
    stays_text: fn(&str) -> bool,
    call: Box<Call>,
}

impl UnparsedComponent {
    /// The closure gets all the parameters as text, beside a `P`. In that `P`, a list or a mapping whose name `stays_text`
    /// is empty. So `P` still checks that it is there, and of the right type. An integer past 64 bits is text in `P`.
    pub fn new<P, F, Call>(contract: Contract, stays_text: fn(&str) -> bool, call: F) -> Self
    where
        P: DeserializeOwned,
        F: Fn(P, Json, StepContext) -> Call + Send + Sync + 'static,
        Call: Future<Output = Result<Output, StepError>> + Send + 'static,
    {
        let call = move |id: &str, parsed, text, step| Ok(call(read_parameters(id, parsed)?, text, step).boxed());
        Self { contract, stays_text, call: Box::new(call) }
    }

    /// The parameters as far as they are parsed.
    pub(crate) fn parsed_part(&self, parameters: &Json) -> Json {
        if !parameters.members().any(|(name, _)| (self.stays_text)(&name)) {
            return parameters.with_long_integers_as_text();
        }
        Json::mapping(parameters.members().map(|(name, value)| match value.kind() {
            Kind::List if (self.stays_text)(&name) => (name, Json::list([])),
            Kind::Mapping if (self.stays_text)(&name) => (name, Json::of(&serde_json::Map::new())),
            _ => (name, value),
        }))
        .with_long_integers_as_text()
    }

    pub(crate) async fn call_with(&self, parsed: Value, text: Json, step: StepContext) -> Result<Output, StepError> {
        (self.call)(self.contract.id(), parsed, text, step)?.await
    }
}

#[async_trait]
impl Component for UnparsedComponent {
    fn contract(&self) -> &Contract {
        &self.contract
    }

    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError> {
        let text = Json::of(&parameters);
        self.call_with(self.parsed_part(&text).to_value(), text, step).await
    }

    fn as_unparsed(&self) -> Option<&UnparsedComponent> {
        Some(self)
    }
}

impl std::fmt::Debug for UnparsedComponent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("UnparsedComponent").field(&self.contract.id()).finish()
    }
}
