//! Reads the ways in which services say that a call failed, and when to try again.

use std::time::{Duration, SystemTime};

use arcrun_core::internal::{Json, parse_duration};
use arcrun_core::{Output, StepContext, StepError};
use serde_json::{Value, json};

use crate::http::{Reply, reason, reported_error};
use crate::support::at;

const BESIDE: [&str; 3] = ["status", "headers", "links"];

pub(super) fn schema() -> Value {
    let data = "The reply, parsed if it is JSON, or `{body}` if it is a file.";
    json!({"description": format!("{data} The output has the reply's `status`, `headers` and `links` beside `data`.")})
}

/// The data of a reply that is no failure.
pub(super) fn of(reply: &Reply, step: &StepContext) -> Result<Json, StepError> {
    if let Some(file) = &reply.file {
        return Ok(Json::mapping([("body", Json::of(file))]));
    }
    let (status, text) = (reply.status.as_u16(), reply.text(step));
    let is_needed = step.needed_keys().iter().any(|key| !BESIDE.contains(&key.as_str()));
    let data = match reply.json(&text, is_needed, step).map_err(|invalid| invalid.with_data(&*text))? {
        Some(json) => json,
        None if text.is_empty() => Json::default(),
        None => Json::of(&text),
    };
    let is_false = |key| data.get_or_null(key).as_bool() == Some(false);
    let error = match (status, reason(&data)) {
        (400.., reason) => {
            let message =
                reason.into_iter().fold(format!("HTTP {status}"), |status, reason| format!("{status}: {reason}"));
            match rate_limit(reply, &data) {
                Some(delay) => reply.error(message).retry_after(delay),
                None => reply.failure_saying(message.clone()).unwrap_or_else(|| reply.error(message)),
            }
        }
        (_, reason) if is_false("ok") || is_false("success") || reported_error(&data).is_some() => {
            reply.error(reason.unwrap_or_else(|| "the service reports a failure; see `data`".into()))
        }
        _ => match graphql_failure(reply, &data) {
            Some(error) => error,
            None => return Ok(data),
        },
    };
    let beside = beside(reply, &data);
    Err(beside.into_iter().fold(error.json_beside("data", data), |error, (key, value)| error.json_beside(key, value)))
}

/// `data`, with what else the reply says beside it.
pub(super) fn output(reply: &Reply, data: &Json) -> Output {
    beside(reply, data)
        .into_iter()
        .fold(Output::json_data(data.clone()), |output, (key, value)| output.json_beside(key, value))
}

/// A key beside `data` hides the same key within it, so the service's own `headers` or `links` win.
fn beside(reply: &Reply, data: &Json) -> Vec<(&'static str, Json)> {
    let of_headers =
        reply.header_values().into_iter().filter(|(key, _)| BESIDE.contains(key) && data.get(key).is_none());
    [("status", Json::of(&reply.status.as_u16()))].into_iter().chain(of_headers).collect()
}

/// GraphQL answers 200 whatever went wrong. Its reply has no other keys than these three.
fn graphql_failure(reply: &Reply, data: &Json) -> Option<StepError> {
    let message = at(data, "errors.0.message").as_str()?.into_owned();
    if !data.members().all(|(key, _)| matches!(&*key, "data" | "errors" | "extensions")) {
        return None;
    }
    let error = reply.error(message);
    let codes = ["errors.0.type", "errors.0.extensions.code"].map(|place| at(data, place).as_text().replace('_', ""));
    Some(match data.get_or_null("data").members().any(|(_, value)| !value.is_null()) {
        // Some of a mutation has happened.
        true => error.permanent().outcome_unknown(),
        false if codes.iter().any(|code| code.starts_with("RATELIMIT") || code == "THROTTLED") => {
            error.retry_after(reply.retry_after().or_else(|| until_reset(reply)).unwrap_or_default())
        }
        false => error.permanent(),
    })
}

/// How long to wait, for a limit that is not told by 429 and `Retry-After` alone.
fn rate_limit(reply: &Reply, data: &Json) -> Option<Duration> {
    let telegram = || at(data, "parameters.retry_after").as_text().parse().ok().map(Duration::from_secs);
    let gemini = || {
        // Its endpoint in OpenAI's form puts the error in a list.
        at(&data.item(0).unwrap_or_else(|| data.clone()), "error.details")
            .items()
            .find_map(|detail| parse_duration(&detail.get("retryDelay")?.as_text()).ok())
    };
    let google = || {
        at(data, "error.errors.0.reason")
            .as_text()
            .to_lowercase()
            .ends_with("ratelimitexceeded")
            .then_some(Duration::ZERO)
    };
    let github_secondary = || at(data, "message").as_str()?.contains("rate limit").then_some(Duration::from_secs(60));
    let told = || reply.retry_after().or_else(telegram).or_else(gemini).or_else(|| until_reset(reply));
    matches!(reply.status.as_u16(), 403 | 429).then(|| told().or_else(google).or_else(github_secondary))?
}

/// As GitHub tells it.
fn until_reset(reply: &Reply) -> Option<Duration> {
    let reset = reply.header("x-ratelimit-reset").filter(|_| reply.header("x-ratelimit-remaining") == Some("0"))?;
    Some(Duration::from_secs(reset.parse().ok()?).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}
