//! What a node runs: the [`Component`] trait, its contract, and what goes in and out of a call.

mod closure;
mod context;
mod contract;
mod function;
mod host;
mod output;
mod registry;
mod reserved;
mod stored;
#[cfg(feature = "schemars")]
mod typed;
mod unparsed;

use async_trait::async_trait;
use serde_json::Value;

use crate::model::{Result, StepError};

pub use closure::{component_fn, output_fn};
pub use context::StepContext;
pub(crate) use context::{LiveNotes, StepIdentity};
pub(crate) use contract::{Binding, FORMAT_KEYWORD, ParameterKind};
pub use contract::{Contract, Effect, Example};
pub use function::{DurableFunction, Flow, Step, durable_fn};
pub(crate) use function::{FunctionRun, Request, StepRequest, Target};
pub(crate) use host::StepHost;
pub use output::{Output, Question};
pub(crate) use output::{OutputKind, Turned, failure, failure_of, reports_failure, success};
pub(crate) use registry::{Registry, is_url};
pub use reserved::HISTORY;
pub(crate) use reserved::{CHILD, CRON, ENDPOINT, QUESTION};
pub(crate) use stored::StoredComponent;
pub use stored::{ComponentKind, Definition};
#[cfg(feature = "schemars")]
pub use typed::typed_component_fn;
pub use unparsed::UnparsedComponent;

/// Something that a node can run. [`component_fn`] makes one from an async closure.
#[async_trait]
pub trait Component: Send + Sync + 'static {
    /// What the component is called, takes and gives.
    fn contract(&self) -> &Contract;

    /// Makes one attempt with a node's rendered parameters.
    ///
    /// A panic fails this step only. The future is dropped when the step times out or is cancelled.
    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError>;

    /// The same component, if it can take its parameters as text. The engine then calls that instead.
    #[doc(hidden)]
    fn as_unparsed(&self) -> Option<&UnparsedComponent> {
        None
    }

    /// The same component, if it only stands for one that is built at its first call.
    #[doc(hidden)]
    fn as_stored(&self) -> Option<&StoredComponent> {
        None
    }

    /// The same component, if it is a durable function. The engine then runs that instead.
    #[doc(hidden)]
    fn as_function(&self) -> Option<&DurableFunction> {
        None
    }
}

#[async_trait]
impl Component for Box<dyn Component> {
    fn contract(&self) -> &Contract {
        (**self).contract()
    }

    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError> {
        (**self).call(parameters, step).await
    }

    fn as_unparsed(&self) -> Option<&UnparsedComponent> {
        (**self).as_unparsed()
    }

    fn as_function(&self) -> Option<&DurableFunction> {
        (**self).as_function()
    }
}
