//! The routes that other systems call: webhooks, queries and callbacks. They answer in shapes of their own.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use arcrun_core::internal::{Delivery, Json, Reply, Report, encode_component, header_text};
use arcrun_core::{Callback, Error, ErrorKind, Execution, Result, Status, Warning};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::waiting::wait_up_to;
use crate::call::{Call, invalid};
use crate::input;
use crate::respond::{self, Outcome, json_body};

/// An execution that is stored by now.
struct Started {
    id: String,
    /// Only those about a repeated request: its caller may not read what the steps said.
    warnings: Vec<Warning>,
    /// If it ended or paused in time.
    execution: Option<Report>,
}

pub(crate) async fn trigger(mut call: Call) -> Outcome {
    let (began, timeout, delivery) = (Instant::now(), call.head.wait_timeout()?, admit(&call).await?);
    // A sender repeats a delivery that is slow or has failed.
    let timeout = timeout.filter(|_| !delivery.is_from_a_sender() || call.head.query("wait_ms").is_some());
    let Started { id, warnings, execution } = match run(&mut call, delivery, timeout).await? {
        ControlFlow::Continue(started) => started,
        ControlFlow::Break(answer) => return Ok(answer),
    };
    let Some(execution) =
        execution.as_ref().filter(|execution| execution.status.is_finished() && !execution.is_removed())
    else {
        return Ok(accepted(&id, execution.as_ref(), &warnings));
    };
    if let Err(error) = execution.check() {
        return Ok(failed(execution, error));
    }
    let duration_ms = began.elapsed().as_millis() as u64;
    let mut body = json!({"success": true, "data": null, "duration_ms": duration_ms, "execution_id": id});
    if execution.failure_count > 0 {
        body["failure_count"] = execution.failure_count.into();
    }
    add_warnings(&mut body, &warnings);
    Ok(json_body(&Json::of(&body).with("data", execution.output.clone())))
}

pub(crate) async fn query(mut call: Call) -> Outcome {
    let (timeout, delivery) = (call.head.wait_timeout()?, admit(&call).await?);
    let Started { id, warnings, execution } = match run(&mut call, delivery, timeout).await? {
        ControlFlow::Continue(started) => started,
        ControlFlow::Break(answer) => return Ok(answer),
    };
    let response = match execution.map(|execution| (execution.check(), execution)) {
        Some((_, execution)) if execution.is_removed() => accepted(&id, Some(&execution), &warnings),
        Some((Ok(()), execution)) => json_body(&execution.output),
        Some((Err(error), execution)) if execution.status != Status::Running => failed(&execution, error),
        _ => accepted(&id, None, &warnings),
    };
    Ok(([("x-arcrun-execution-id", encode_component(&id))], response).into_response())
}

pub(crate) async fn call_back(call: Call) -> Outcome {
    let (callback, data) = call.body_with::<Callback>("data")?;
    let mut callback = callback.json_data(data.unwrap_or_default());
    callback.execution_id = call.execution_id.or(callback.execution_id);
    let called_back = call.engine.call_back(callback).await?;
    let mut body = json!({"success": true, "execution_id": called_back.execution_id});
    if called_back.is_repeat {
        body["noop"] = true.into();
    }
    Ok(json_body(&Json::of(&body)))
}

async fn admit(call: &Call) -> Result<Delivery> {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in &call.head.parts.headers {
        let value = header_text(value.as_bytes());
        headers.entry(name.as_str().into()).and_modify(|values| *values += &format!(", {value}")).or_insert(value);
    }
    let delivery = call.engine.admit(call.head.path("name"), headers, call.is_by_token.then_some(&call.body)).await?;
    if delivery.is_signed() && call.head.parts.method == Method::GET {
        let message = "the input of a GET is its query, which no signature covers";
        return Err(Error::new(ErrorKind::AuthInvalid, message, "send a POST with a signed body"));
    }
    Ok(delivery)
}

/// Breaks with the answer to a challenge.
async fn run(call: &mut Call, delivery: Delivery, timeout: Option<Duration>) -> Result<ControlFlow<Response, Started>> {
    let (head, given) = (&call.head, input::read(call, delivery.input_schema()).await?);
    if let Some(challenge) = delivery.challenge(&given) {
        return Ok(ControlFlow::Break(json_body(&Json::mapping([("challenge", challenge)]))));
    }
    // The input takes its place in the caller's share of memory.
    call.body = Default::default();
    if head.parts.headers.contains_key("idempotency-key") && head.header("idempotency-key").is_none() {
        return Err(invalid("the `Idempotency-Key` is not UTF-8 text", "send a key of letters and digits"));
    }
    let run = delivery.into_run(given, head.header("idempotency-key"));
    let handle =
        call.engine.start(input::query(head).iter().fold(run, |run, (name, value)| run.query(name, value))).await?;
    let is_shown = |warning: &&Warning| matches!(&*warning.code, "already_removed" | "input_differs");
    let (id, warnings) = (handle.id().into(), handle.warnings().iter().filter(is_shown).cloned().collect());
    Ok(ControlFlow::Continue(Started { id, warnings, execution: wait_up_to(handle, timeout).await? }))
}

fn accepted(id: &str, execution: Option<&Report>, warnings: &[Warning]) -> Response {
    let mut body = json!({"accepted": true, "execution_id": id});
    if let Some(execution) = execution {
        body["status"] = json!(execution.status);
    }
    add_warnings(&mut body, warnings);
    (StatusCode::ACCEPTED, json_body(&Json::of(&body))).into_response()
}

fn add_warnings(body: &mut Value, warnings: &[Warning]) {
    if !warnings.is_empty() {
        body["warnings"] = json!(warnings);
    }
}

/// The common shape, with the keys of a webhook's own. Its caller may not read executions, so the detail is little.
fn failed(execution: &Execution, error: Error) -> Response {
    let cause = execution.error.clone().unwrap_or_else(|| error.message().into());
    let status = match error.kind() {
        ErrorKind::Paused => StatusCode::CONFLICT,
        ErrorKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    let detail = json!({"execution_id": execution.execution_id, "status": execution.status});
    let mut body = Reply::new(detail).failing(error).into_json(respond::word).to_value();
    (body["success"], body["error"], body["execution_id"]) =
        (false.into(), cause.into(), json!(execution.execution_id));
    (status, json_body(&Json::of(&body))).into_response()
}
