//! Retrying, cancelling and pruning all the executions that fit a filter.

use arcrun_core::internal::{Json, Kind, Reply, parse_duration};
use arcrun_core::{Batch, ExecutionFilter, Result};
use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::call::{Call, invalid};
use crate::respond::{Outcome, reply};

pub(crate) async fn retry(call: Call) -> Outcome {
    let (filter, body) = read(&call, "latest")?;
    run(&call, Batch::retry(filter).latest(flag(&body, "latest")?), &body).await
}

pub(crate) async fn cancel(call: Call) -> Outcome {
    let (filter, body) = read(&call, "dry_run")?;
    run(&call, Batch::cancel(filter), &body).await
}

pub(crate) async fn prune(call: Call) -> Outcome {
    let (filter, body) = read(&call, "older_than")?;
    let older_than = body.get("older_than").map(|age| parse_duration(&age.as_text())).transpose();
    let older_than = older_than.map_err(|problem| invalid(problem, "correct `older_than`"))?;
    run(&call, Batch::prune(filter, older_than.unwrap_or_default()), &body).await
}

/// Every key but `dry_run` and the route's `option` must be a filter. One that was ignored would widen the batch.
fn read(call: &Call, option: &str) -> Result<(ExecutionFilter, Json)> {
    call.head.check_query(&["async", "wait_ms"])?;
    let body = Some(call.json()?).filter(|body| body.kind() == Kind::Mapping && !call.body.is_empty());
    let body =
        body.ok_or_else(|| invalid("the body is no filter", r#"send one like {"status": "failed"}, or {} for all"#))?;
    let filter = {
        let mut parts = body.members().filter(|(name, _)| name != option && name != "dry_run");
        parts.try_fold(ExecutionFilter::new(), |filter, (name, value)| filter.narrowed(&name, &value))?
    };
    Ok((filter, body))
}

fn flag(body: &Json, name: &str) -> Result<bool> {
    body.get(name)
        .map_or(Some(false), |value| value.as_bool())
        .ok_or_else(|| invalid(format!("`{name}` is no boolean"), "write true or false"))
}

async fn run(call: &Call, batch: Batch, body: &Json) -> Outcome {
    let timeout = call.head.wait_timeout()?;
    let handle = call.engine.start_batch(batch.dry_run(flag(body, "dry_run")?)).await?;
    match tokio::time::timeout(timeout.unwrap_or_default(), handle.clone().wait()).await {
        Ok(report) => reply(Reply::new(report)),
        Err(_) => {
            let current =
                Reply::new(handle.report()).hinting(["it goes on in this server; follow it with GET /executions"]);
            Ok((StatusCode::ACCEPTED, reply(current)?).into_response())
        }
    }
}
