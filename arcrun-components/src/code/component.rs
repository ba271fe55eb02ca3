//! Makes a script of the parameters, and an output of what the script returns.
//!
//! QuickJS looks at the clock only between instructions, so a script is also stopped from outside at its deadline.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{Json, cut};
use arcrun_core::{Component, StepContext, StepError};
use serde::Deserialize;

use super::limits::{AskedLimits, Limits};
use super::sandbox::Script;
use crate::shared::Shared;
use crate::support::{NUMBER_ROUNDED, contract, refuse, unparsed};

/// How long past its deadline a script gets to stop by itself.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Code {
    code: String,
    #[serde(default)]
    limits: AskedLimits,
    integers: Option<Integers>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Integers {
    Number,
    BigInt,
}

pub(crate) fn component(shared: &Arc<Shared>) -> Box<dyn Component> {
    let shared = shared.clone();
    unparsed(
        contract!("code"),
        |name| name == "input",
        move |code, parameters, step| call(shared.clone(), code, parameters, step),
    )
}

async fn call(
    shared: Arc<Shared>,
    Code { code, limits, integers }: Code,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    let limits = Limits::new(limits, &shared.settings.ceilings)?;
    let input = parameters.get("input").filter(|input| !input.is_null());
    let has_big_integers = integers == Some(Integers::BigInt);
    if let Some(digits) = input.as_ref().filter(|_| !has_big_integers).and_then(Json::rounded_as_a_double) {
        let message =
            format!("JavaScript rounds the input's {}; if every digit counts, set `integers: bigint`", cut(digits, 50));
        step.warn(NUMBER_ROUNDED, &message);
    }
    let script = Script { code, input: input.map_or("{}".into(), |input| input.to_string()), has_big_integers, limits };
    let text =
        shared.isolation.run(script, limits.time + GRACE, &step).await?.unwrap_or_else(|| Err(limits.out_of_time()))?;

    let data =
        Json::parse(&text).map_err(|problem| refuse(format!("what the code returned cannot be used: {problem}")))?;
    if data.get_or_null("success").as_bool() != Some(false) {
        return Ok(data);
    }
    let error = data.get("error").filter(|error| !error.is_null());
    let message = error.as_ref().map_or("the code returned `success: false`".into(), Json::as_text);
    Err(StepError::new(message).json_beside("data", data))
}
