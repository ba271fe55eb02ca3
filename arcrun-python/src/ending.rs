//! How the call of a Python function ended.

use arcrun_core::internal::Json;
use arcrun_core::{Output, StepError};
use serde::Deserialize;

#[derive(Deserialize)]
struct Raised {
    message: String,
    detail: Option<String>,
    is_permanent: bool,
    is_outcome_unknown: bool,
}

/// `text` is `{returned}` or `{raised}`.
pub fn read(text: &str) -> Result<Output, StepError> {
    let refuse = |problem| StepError::new(format!("its result {problem}")).permanent().outcome_unknown();
    let ending = Json::parse(text).map_err(|problem| refuse(format!("is not JSON: {problem}")))?;
    let Some(raised) = ending.get("raised") else {
        return Ok(Output::json_data(ending.get_or_null("returned").within_limits().map_err(refuse)?));
    };
    let Raised { message, detail, is_permanent, is_outcome_unknown } = serde_json::from_slice(raised.text())?;
    let error = detail.into_iter().fold(StepError::new(message), StepError::with_traceback);
    let error = if is_permanent { error.permanent() } else { error };
    Err(if is_outcome_unknown { error.outcome_unknown() } else { error })
}
