//! What the components that only compute give back.

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use serde::Serialize;

use crate::support::refuse;

pub(super) type Computed = Result<Json, StepError>;

/// The warning for an argument that does nothing.
pub(super) const IGNORED_ARGUMENT: &str = "ignored_argument";

/// The `data` of the `*_ops` components.
pub(super) fn operation_result(operation: impl Serialize, result: Json) -> Computed {
    Ok(Json::mapping([("operation", Json::of(&operation)), ("result", result)]))
}

/// The items of a list, until the step is cancelled. What is made of them must go through [`unless_cancelled`].
pub(super) fn items<'a>(list: &'a Json, step: &'a StepContext) -> impl Iterator<Item = Json> + 'a {
    list.items().take_while(|_| !step.is_cancelled())
}

/// Or a result of only some items could get into the cache.
pub(super) fn unless_cancelled(computed: Computed, step: &StepContext) -> Computed {
    if step.is_cancelled() { Err(refuse("the step was cancelled")) } else { computed }
}

pub(super) fn required<T>(argument: Option<T>, name: &str) -> Result<T, StepError> {
    argument.ok_or_else(|| {
        refuse(format!("this operation needs `{name}`; write it, or check that its template has a value"))
    })
}
