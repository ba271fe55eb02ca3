//! The routes that other systems call: webhooks, queries and callbacks. They answer in shapes of their own.

use std::time::Instant;

use arcrun_core::internal::{IfGiven, Json, Reply, Report, encode_component, header_text};
use arcrun_core::{Callback, Error, Execution, Result, Run, Status, Warning, Workflow};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::waiting::wait_up_to;
use crate::call::{Call, invalid, strict_form};
use crate::form::typed;
use crate::respond::{self, Outcome, json_body};

pub(crate) async fn trigger(mut call: Call) -> Outcome {
    let (began, (id, execution)) = (Instant::now(), run(&mut call).await?);
    let Some(execution) =
        execution.as_ref().filter(|execution| execution.status.is_finished() && !execution.is_removed())
    else {
        return Ok(accepted(&id, execution));
    };
    if let Err(error) = execution.check() {
        return Ok(failed(execution, error));
    }
    let duration_ms = began.elapsed().as_millis() as u64;
    let mut body = json!({"success": true, "data": null, "duration_ms": duration_ms, "execution_id": id});
    if execution.failure_count > 0 {
        body["failure_count"] = execution.failure_count.into();
    }
    add_repeat_warnings(&mut body, execution);
    Ok(json_body(&Json::of(&body).with("data", execution.output.clone())))
}

pub(crate) async fn query(mut call: Call) -> Outcome {
    let (id, execution) = run(&mut call).await?;
    let response = match execution.map(|execution| (execution.check(), execution)) {
        Some((_, execution)) if execution.is_removed() => accepted(&id, Some(execution)),
        Some((Ok(()), execution)) => json_body(&execution.output),
        Some((Err(error), execution)) if execution.status != Status::Running => failed(&execution, error),
        _ => accepted(&id, None),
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

/// The id, which is stored by now, and the execution if it ended or paused while the caller waited.
async fn run(call: &mut Call) -> Result<(String, Option<Report>)> {
    let (head, timeout) = (&call.head, call.head.wait_timeout()?);
    let mut run = Run::new(Workflow::named(head.path("name"))).json_input(input(call).await?);
    // The input takes its place in the caller's share of memory.
    call.body = Default::default();
    for (name, value) in &head.parts.headers {
        run = run.header(name.as_str(), &header_text(value.as_bytes()));
    }
    if head.parts.headers.contains_key("idempotency-key") && head.header("idempotency-key").is_none() {
        return Err(invalid("the `Idempotency-Key` is not UTF-8 text", "send a key of letters and digits"));
    }
    let handle = call.engine.start(run.if_given(head.header("idempotency-key"), Run::idempotency_key)).await?;
    Ok((handle.id().into(), wait_up_to(handle, timeout).await?))
}

async fn input(call: &Call) -> Result<Json> {
    let is_get = call.head.parts.method == Method::GET;
    if !is_get && !call.is_form()? {
        return call.json();
    }
    let schema = call.engine.workflow(call.head.path("name")).await?.input_schema.unwrap_or_default();
    let mut pairs = strict_form(if is_get { call.head.parts.uri.query().unwrap_or_default() } else { call.text()? })?;
    pairs.retain(|(name, _)| !is_get || (name != "wait_ms" && name != "async"));
    Ok(typed(pairs, &schema))
}

fn accepted(id: &str, execution: Option<Report>) -> Response {
    let mut body = json!({"accepted": true, "execution_id": id});
    if let Some(execution) = execution {
        body["status"] = json!(execution.status);
        add_repeat_warnings(&mut body, &execution);
    }
    (StatusCode::ACCEPTED, json_body(&Json::of(&body))).into_response()
}

/// Only those about the request: its caller may not read what the steps said.
fn add_repeat_warnings(body: &mut Value, execution: &Execution) {
    let is_shown = |warning: &&Warning| matches!(&*warning.code, "already_removed" | "input_differs");
    let warnings: Vec<_> = execution.warnings.iter().filter(is_shown).collect();
    if !warnings.is_empty() {
        body["warnings"] = json!(warnings);
    }
}

/// The common shape, with the keys of a webhook's own. Its caller may not read executions, so the detail is little.
fn failed(execution: &Execution, error: Error) -> Response {
    let cause = execution.error.clone().unwrap_or_else(|| error.message().into());
    let status =
        if execution.status == Status::Paused { StatusCode::CONFLICT } else { StatusCode::INTERNAL_SERVER_ERROR };
    let detail = json!({"execution_id": execution.execution_id, "status": execution.status});
    let mut body = Reply::new(detail).failing(error).into_json(respond::word).to_value();
    (body["success"], body["error"], body["execution_id"]) =
        (false.into(), cause.into(), json!(execution.execution_id));
    (status, json_body(&Json::of(&body))).into_response()
}
