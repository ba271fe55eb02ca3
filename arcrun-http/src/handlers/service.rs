//! What the server says of itself.

use std::sync::OnceLock;
use std::time::Duration;

use arcrun_core::internal::Reply;
use arcrun_core::{Error, ErrorKind, ExecutionFilter, Page};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::json;

use crate::call::Call;
use crate::docs;
use crate::respond::{Outcome, reply};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) async fn openapi(call: Call) -> Outcome {
    Ok(([(CONTENT_TYPE, "application/json")], call.app.openapi.as_str()).into_response())
}

pub(crate) async fn docs(call: Call) -> Outcome {
    static PAGE: OnceLock<String> = OnceLock::new();
    let page = PAGE.get_or_init(|| docs::page(&serde_json::from_str(call.app.openapi).unwrap_or_default()));
    Ok(([(CONTENT_TYPE, "text/html; charset=utf-8")], page.as_str()).into_response())
}

/// Anyone may ask, so the cause of a fault goes only to the log.
pub(crate) async fn health(call: Call) -> Outcome {
    let probe =
        tokio::time::timeout(HEALTH_TIMEOUT, call.engine.executions(ExecutionFilter::new(), Page::new().limit(1)));
    match probe.await {
        Ok(Ok(_)) => return reply(Reply::new(json!({"store": "ok", "version": env!("CARGO_PKG_VERSION")}))),
        Ok(Err(error)) => tracing::warn!(cause = error.message(), "the store cannot be read"),
        Err(_) => tracing::warn!("the store is slow to answer"),
    }
    Err(Error::new(ErrorKind::StoreUnavailable, "the store does not answer", "see the server's log for the cause")
        .into())
}

pub(crate) async fn telemetry(call: Call) -> Outcome {
    reply(Reply::list("blocks", &call.engine.telemetry(call.head.page()?).await?))
}

pub(crate) async fn metrics(call: Call) -> Outcome {
    let (counts, waiting) = (call.engine.statistics(), call.engine.queue_depth().await?);
    let by_status = |status, count: u64| (format!(r#"{{status="{status}"}}"#), count as f64);
    let buckets = counts.commits_within().map(|(bound, count)| (bound.as_secs_f64().to_string(), count));
    let buckets = buckets.chain([("+Inf".into(), counts.commits)]);
    let buckets = buckets.map(|(bound, count)| (format!(r#"_bucket{{le="{bound}"}}"#), count as f64));
    let totals = [("_sum".into(), counts.commit_time.as_secs_f64()), ("_count".into(), counts.commits as f64)];
    let executions = [
        by_status("succeeded", counts.executions_succeeded),
        by_status("failed", counts.executions_failed),
        by_status("cancelled", counts.executions_cancelled),
    ];
    let steps = [by_status("succeeded", counts.steps_succeeded), by_status("failed", counts.steps_failed)];
    let page = [
        family("arcrun_executions_total", "counter", "Executions that ended in this process.", executions),
        family("arcrun_steps_total", "counter", "Attempts of steps that ended in this process.", steps),
        family("arcrun_commit_seconds", "histogram", "How long the store took for a commit.", buckets.chain(totals)),
        family("arcrun_queue_depth", "gauge", "Executions that wait for a worker.", [(String::new(), waiting as f64)]),
    ];
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.concat()).into_response())
}

/// Each sample is what follows the family's name, and a value.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let head = format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
    samples.into_iter().fold(head, |text, (suffix, value)| format!("{text}{name}{suffix} {value}\n"))
}
