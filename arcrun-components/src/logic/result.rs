//! What the components that only compute give back.

use arcrun_core::StepError;
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::refuse;

pub(super) type Computed = Result<Value, StepError>;

/// The `data` of the `*_ops` components.
pub(super) fn operation_result(operation: impl Serialize, result: impl Into<Value>) -> Computed {
    let mut data = json!({"operation": operation});
    data["result"] = result.into();
    Ok(data)
}

pub(super) fn required<T>(argument: Option<T>, name: &str) -> Result<T, StepError> {
    argument.ok_or_else(|| {
        refuse(format!("this operation needs `{name}`; write it, or check that its template has a value"))
    })
}
