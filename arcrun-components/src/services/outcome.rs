//! Reads the ways in which services say that a call failed, and when to try again.

use std::time::{Duration, SystemTime};

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use serde_json::{Value, json};

use crate::http::{Reply, reason};

pub(super) fn schema() -> Value {
    json!({"description": "The reply, parsed if it is JSON. The output has the reply's `status` beside `data`."})
}

/// The status and the data of a reply that is no failure.
pub(super) async fn of(reply: &Reply, step: &StepContext) -> Result<(u16, Value), StepError> {
    let (status, text) = (reply.status.as_u16(), reply.text());
    let data = match Json::parse(&text) {
        Ok(json) => step.parse(&json).await?,
        Err(_) if text.is_empty() => Value::Null,
        Err(_) => text.into(),
    };
    let message = match (status, reason(&data)) {
        (400.., Some(reason)) => format!("HTTP {status}: {reason}"),
        (400.., None) => format!("HTTP {status}"),
        _ if data["ok"] != false
            && data["success"] != false
            && matches!(data["error"], Value::Null | Value::Bool(false)) =>
        {
            return Ok((status, data));
        }
        (_, reason) => reason.unwrap_or_else(|| "the service reports a failure; see `data`".into()),
    };
    let error = match rate_limit(reply, &data) {
        Some(delay) => reply.error(message).retry_after(delay),
        None => reply.failure_saying(message.clone()).unwrap_or_else(|| reply.error(message)),
    };
    Err(error.with_data(data).beside("status", status))
}

/// How long to wait, for a limit that is not told by 429 and `Retry-After` alone.
fn rate_limit(reply: &Reply, data: &Value) -> Option<Duration> {
    let telegram = || data["parameters"]["retry_after"].as_u64().map(Duration::from_secs);
    let github = || {
        let reset = reply
            .header("x-ratelimit-reset")
            .filter(|_| reply.header("x-ratelimit-remaining") == Some("0"))?
            .parse()
            .ok()?;
        Some(Duration::from_secs(reset).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
    };
    let google = || {
        data["error"]["errors"][0]["reason"]
            .as_str()?
            .to_lowercase()
            .ends_with("ratelimitexceeded")
            .then_some(Duration::ZERO)
    };
    let github_secondary = || data["message"].as_str()?.contains("rate limit").then_some(Duration::from_secs(60));
    matches!(reply.status.as_u16(), 403 | 429)
        .then(|| reply.retry_after().or_else(telegram).or_else(github).or_else(google).or_else(github_secondary))?
}
