//! `send_event` and `wait_event`. The engine keeps the events and the waits.

use std::time::Duration;

use arcrun_core::internal::{Json, UnparsedComponent, deserialize_duration};
use arcrun_core::{Output, StepContext, StepError};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::support::{Components, contract, engine_failure, unparsed};

pub(crate) fn components() -> Components {
    vec![
        unparsed(contract!("send_event"), |_| true, send),
        Box::new(UnparsedComponent::new(contract!("wait_event"), |name| name == "name", wait)),
    ]
}

#[derive(Deserialize)]
struct Wait {
    #[serde(default, deserialize_with = "deserialize_duration")]
    since: Option<Duration>,
}

async fn send(_: IgnoredAny, parameters: Json, step: StepContext) -> Result<Json, StepError> {
    step.refuse_credentials()?;
    ["data", "id"].into_iter().try_for_each(|name| {
        step.refuse_if_left_out(name).or_else(|error| if parameters.get(name).is_some() { Ok(()) } else { Err(error) })
    })?;
    let id = parameters.get("id").filter(|id| !id.is_null()).map(|id| id.as_text().into());
    step.send_event(name_in(&parameters, &step)?, parameters.get("data"), id).await.map_err(engine_failure)
}

async fn wait(wait: Wait, parameters: Json, step: StepContext) -> Result<Output, StepError> {
    step.refuse_credentials()?;
    Output::event(name_in(&parameters, &step)?, wait.since.unwrap_or_default())
}

/// A template that gives a number names the event of that number.
fn name_in(parameters: &Json, step: &StepContext) -> Result<String, StepError> {
    step.refuse_if_left_out("name")?;
    Ok(parameters.get("name").filter(|name| !name.is_null()).map(|name| name.as_text().into()).unwrap_or_default())
}
