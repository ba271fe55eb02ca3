//! What every built-in component is made with.

use std::sync::Arc;

use arcrun_core::internal::{Json, Path, UnparsedComponent, VALUE_BYTES};
use arcrun_core::{Component, Contract, Error, ErrorKind, Output, StepContext, StepError, output_fn};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The warning for an integer that has lost digits.
pub(crate) const NUMBER_ROUNDED: &str = "number_rounded";

pub(crate) type Components = Vec<Box<dyn Component>>;

/// The contract in `contracts/<id>.json`. Each start reads them all, which as YAML would take longer than a short run.
macro_rules! contract {
    ($id:literal) => {
        serde_json::from_str::<arcrun_core::Contract>(include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/contracts/",
            $id,
            ".json"
        )))
        .expect("built-in contracts are fixed, and a test reads them all")
    };
}
pub(crate) use contract;

/// A component whose calls need what is in `shared`.
pub(crate) fn with_state<S, P, Call>(
    contract: Contract,
    shared: &Arc<S>,
    call: impl Fn(Arc<S>, P, StepContext) -> Call + Send + Sync + 'static,
) -> Box<dyn Component>
where
    S: Send + Sync + 'static,
    P: DeserializeOwned + 'static,
    Call: Future<Output = Result<Value, StepError>> + Send + 'static,
{
    let shared = shared.clone();
    Box::new(output_fn(contract, move |parameters, step| {
        let called = call(shared.clone(), parameters, step);
        async { called.await.map(Output::data) }
    }))
}

/// A component that reads the parameters whose name `stays_text` from their text. See [`UnparsedComponent::new`].
pub(crate) fn unparsed<P: DeserializeOwned, Call>(
    contract: Contract,
    stays_text: fn(&str) -> bool,
    call: impl Fn(P, Json, StepContext) -> Call + Send + Sync + 'static,
) -> Box<dyn Component>
where
    Call: Future<Output = Result<Json, StepError>> + Send + 'static,
{
    Box::new(UnparsedComponent::new(contract, stays_text, move |parsed, text, step| {
        let called = call(parsed, text, step);
        async { called.await.map(Output::json_data) }
    }))
}

/// A failure that another attempt would only repeat.
pub(crate) fn refuse(message: impl Into<String>) -> StepError {
    StepError::new(message).permanent()
}

/// An error of the engine as a step's failure.
pub(crate) fn engine_failure(error: Error) -> StepError {
    let message = format!("{}; {}", error.message(), error.next_actions()[0]);
    match error.kind() {
        ErrorKind::StoreUnavailable => StepError::new(message).outcome_unknown(),
        ErrorKind::ModelUnavailable => StepError::new(message),
        _ => refuse(message),
    }
}

/// Refuses a result while it is being built, since small parameters can ask for a huge one.
pub(crate) fn check_result_size(bytes: usize) -> Result<(), StepError> {
    if bytes > VALUE_BYTES {
        let limit = VALUE_BYTES >> 20;
        return Err(refuse(format!("the result would be past the limit of {limit} MiB for one value; work on less")));
    }
    Ok(())
}

/// The value at a path such as `errors.0.message`, or `null`.
pub(crate) fn at(value: &Json, path: &str) -> Json {
    Path::parse(path).ok().and_then(|path| path.read(value)).unwrap_or_default()
}

/// Runs work that would hold up other tasks on a thread that may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StepError> + Send + 'static,
) -> Result<T, StepError> {
    tokio::task::spawn_blocking(work).await?
}

/// The bytes that a text gains as JSON, where most control characters take six.
pub(crate) fn growth_as_json(text: &[u8]) -> usize {
    5 * text.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count()
}
