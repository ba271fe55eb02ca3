//! The routes that other systems call: webhooks, queries and callbacks. They answer in shapes of their own.

use std::time::Instant;

use arcrun_core::internal::{IfGiven, Reply, encode_component};
use arcrun_core::{Callback, Error, Execution, Result, Run, Status, Warning, Workflow};
use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::waiting::wait_up_to;
use crate::call::{Call, invalid};
use crate::form::typed;
use crate::respond::{self, Outcome};

pub(crate) async fn trigger(call: Call) -> Outcome {
    let (began, (id, execution)) = (Instant::now(), run(&call).await?);
    let Some(execution) =
        execution.as_ref().filter(|execution| execution.status.is_finished() && !execution.is_removed())
    else {
        return Ok(accepted(&id, execution));
    };
    if let Err(error) = execution.check() {
        return Ok(failed(execution, error));
    }
    let duration_ms = began.elapsed().as_millis() as u64;
    let mut body = json!({"success": true, "data": execution.output, "duration_ms": duration_ms, "execution_id": id});
    if execution.failure_count > 0 {
        body["failure_count"] = execution.failure_count.into();
    }
    add_repeat_warnings(&mut body, execution);
    Ok(Json(body).into_response())
}

pub(crate) async fn query(call: Call) -> Outcome {
    let (id, execution) = run(&call).await?;
    let response = match execution.map(|execution| (execution.check(), execution)) {
        Some((_, execution)) if execution.is_removed() => accepted(&id, Some(execution)),
        Some((Ok(()), execution)) => Json(execution.output).into_response(),
        Some((Err(error), execution)) if execution.status != Status::Running => failed(&execution, error),
        _ => accepted(&id, None),
    };
    Ok(([("x-arcrun-execution-id", encode_component(&id))], response).into_response())
}

pub(crate) async fn call_back(call: Call) -> Outcome {
    let mut callback: Callback = call.body_as()?;
    callback.execution_id = call.execution_id.or(callback.execution_id);
    let called_back = call.engine.call_back(callback).await?;
    let mut body = json!({"success": true, "execution_id": called_back.execution_id});
    if called_back.is_repeat {
        body["noop"] = true.into();
    }
    Ok(Json(body).into_response())
}

/// The id, which is stored by now, and the execution if it ended or paused while the caller waited.
async fn run(call: &Call) -> Result<(String, Option<Execution>)> {
    let (head, timeout) = (&call.head, call.head.wait_timeout()?);
    let mut run = Run::new(Workflow::named(head.path("name"))).input(input(call).await?);
    for (name, value) in &head.parts.headers {
        run = run.header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
    }
    if head.parts.headers.contains_key("idempotency-key") && head.header("idempotency-key").is_none() {
        return Err(invalid("the `Idempotency-Key` is not UTF-8 text", "send a key of letters and digits"));
    }
    let handle = call.engine.start(run.if_given(head.header("idempotency-key"), Run::idempotency_key)).await?;
    Ok((handle.id().into(), wait_up_to(handle, timeout).await?))
}

async fn input(call: &Call) -> Result<Value> {
    let in_query =
        || call.head.query.iter().filter(|(name, _)| name != "wait_ms" && name != "async").cloned().collect();
    let pairs = if call.head.parts.method == Method::GET { Some(in_query()) } else { call.form()? };
    let Some(pairs) = pairs else { return call.json() };
    Ok(typed(pairs, &call.engine.workflow(call.head.path("name")).await?.input_schema.unwrap_or_default()))
}

fn accepted(id: &str, execution: Option<Execution>) -> Response {
    let mut body = json!({"accepted": true, "execution_id": id});
    if let Some(execution) = execution {
        body["status"] = json!(execution.status);
        add_repeat_warnings(&mut body, &execution);
    }
    (StatusCode::ACCEPTED, Json(body)).into_response()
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
    let mut body = Reply::new(detail).failing(error).into_json(respond::word);
    (body["success"], body["error"], body["execution_id"]) =
        (false.into(), cause.into(), json!(execution.execution_id));
    (status, Json(body)).into_response()
}
