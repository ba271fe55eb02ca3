//! Makes a script of the parameters, and an output of what the script returns.
//!
//! QuickJS looks at the clock only between instructions, so a script is also stopped from outside at its deadline.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{as_text, parse_json};
use arcrun_core::{Component, StepContext, StepError};
use serde::Deserialize;
use serde_json::Value;

use super::limits::{AskedLimits, Limits};
use super::sandbox::Script;
use crate::shared::Shared;
use crate::support::{contract, refuse, with_state};

/// How long past its deadline a script gets to stop by itself.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Code {
    code: String,
    input: Option<Value>,
    #[serde(default)]
    limits: AskedLimits,
}

pub(crate) fn component(shared: &Arc<Shared>) -> Box<dyn Component> {
    with_state(contract!("code"), shared, call)
}

async fn call(shared: Arc<Shared>, Code { code, input, limits }: Code, step: StepContext) -> Result<Value, StepError> {
    let limits = Limits::new(limits, &shared.settings.ceilings)?;
    let script = Script { code, input: input.map_or("{}".into(), |input| input.to_string()), limits };
    let text =
        shared.isolation.run(script, limits.time + GRACE, &step).await?.unwrap_or_else(|| Err(limits.out_of_time()))?;

    let data =
        parse_json(&text).map_err(|problem| refuse(format!("what the code returned cannot be used: {problem}")))?;
    match (&data["success"], &data["error"]) {
        (Value::Bool(false), Value::Null) => Err(StepError::new("the code returned `success: false`").with_data(data)),
        (Value::Bool(false), error) => Err(StepError::new(as_text(error)).with_data(data.clone())),
        _ => Ok(data),
    }
}
