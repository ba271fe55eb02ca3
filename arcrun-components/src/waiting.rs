//! `wait`, `cron` and `user_fill_up`. They only say what to wait for; the engine stores that, and no thread is held.

use std::time::{Duration, SystemTime};

use arcrun_core::internal::{Json, UnparsedComponent, parse_duration};
use arcrun_core::{Output, StepContext, StepError, component_fn};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::logic::parse_moment;
use crate::parameters::{AnyMapping, Count};
use crate::support::{Components, contract, refuse};

pub(crate) fn components() -> Components {
    vec![
        Box::new(UnparsedComponent::new(
            contract!("wait"),
            |name| name == "context",
            |length, parameters: Json, step| async move {
                wait(length, &parameters.get_or_null("context"), step.started_at())
            },
        )),
        Box::new(component_fn(contract!("cron"), cron)),
        Box::new(UnparsedComponent::new(
            contract!("user_fill_up"),
            |_| false,
            |question, _, _| async { Ok(Output::ask(question)) },
        )),
    ]
}

/// The schedule is the engine's work; by the time that the node runs, it has fired.
async fn cron(schedule: Value, step: StepContext) -> Result<Value, StepError> {
    let tick = Timestamp::try_from(step.scheduled_at().unwrap_or(step.started_at()))?;
    let zone = schedule["timezone"].as_str().map_or(Ok(TimeZone::UTC), TimeZone::get)?;
    Ok(json!({"scheduled_at": format!("{tick:.0}"), "local_date": zone.to_datetime(tick).date().to_string()}))
}

#[derive(Deserialize)]
struct Wait {
    ms: Option<Count>,
    duration: Option<String>,
    until: Option<String>,
    #[serde(rename = "context")]
    _context: Option<AnyMapping>,
}

fn wait(wait: Wait, context: &Json, now: SystemTime) -> Result<Output, StepError> {
    let length = match (wait.ms, wait.duration, wait.until) {
        (Some(ms), None, None) => Duration::from_millis(ms.0 as u64),
        (None, Some(duration), None) => parse_duration(&duration).map_err(refuse)?,
        (None, None, Some(until)) => {
            Timestamp::try_from(now)?.duration_until(parse_moment(&until)?.timestamp()).try_into().unwrap_or_default()
        }
        _ => {
            return Err(refuse(
                "`wait` needs exactly one of `ms`, `duration` and `until`; write one, and check that it has a value",
            ));
        }
    };
    let data = context.with("waited_ms", Json::of(&(length.as_millis() as u64)));
    Ok(Output::json_data_at(
        now.checked_add(length).ok_or_else(|| refuse("the wait ends past the last date there is; shorten it"))?,
        data,
    ))
}
