//! Reading, answering, retrying and cancelling executions.

use arcrun_core::internal::{IfGiven, Reply, as_text};
use arcrun_core::{ExecutionFilter, Request, Resume, Retry, Run, Status};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::waiting::wait_up_to;
use super::workflows::run_of;
use crate::call::Call;
use crate::respond::{Outcome, reply};

pub(crate) async fn list(call: Call) -> Outcome {
    let mut parts = call.head.query.iter().filter(|(name, _)| name != "limit" && name != "cursor");
    let filter = parts.try_fold(ExecutionFilter::new(), |filter, (name, text)| filter.with(name, text))?;
    let filter =
        filter.if_given(Some(call.head.path("name")).filter(|name| !name.is_empty()), ExecutionFilter::workflow);
    reply(Reply::list("executions", &call.engine.executions(filter, call.head.page()?).await?))
}

pub(crate) async fn paused(call: Call) -> Outcome {
    reply(Reply::list("executions", &call.engine.paused_reports(call.head.page()?).await?))
}

pub(crate) async fn status(call: Call) -> Outcome {
    reply(call.engine.describe_in_full(&call.engine.report(call.head.path("id")).await?).await?)
}

pub(crate) async fn pauses(call: Call) -> Outcome {
    reply(Reply::list("pauses", &call.engine.pauses(call.head.path("id"), call.head.page()?).await?))
}

pub(crate) async fn progress(call: Call) -> Outcome {
    reply(Reply::new(call.engine.progress(call.head.path("id")).await?))
}

pub(crate) async fn logs(call: Call) -> Outcome {
    reply(Reply::list("logs", &call.engine.logs(call.head.path("id"), call.head.page()?).await?))
}

pub(crate) async fn trace(call: Call) -> Outcome {
    let (id, page) = (call.head.path("id"), call.head.page()?);
    reply(match call.head.query("path") {
        Some(path) => Reply::new(json!({"steps": [call.engine.step(id, path).await?]})),
        None if call.head.flag("history")? => Reply::list("steps", &call.engine.trace_history(id, page).await?),
        None => Reply::list("steps", &call.engine.trace(id, page).await?),
    })
}

pub(crate) async fn execute(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        yaml: Option<String>,
        name: Option<String>,
        #[serde(rename = "input")]
        _input: Option<IgnoredAny>,
        execution_id: Option<String>,
        #[serde(default)]
        once: bool,
        #[serde(default)]
        labels: Map<String, Value>,
    }
    let (Body { yaml, name, execution_id, once, labels, .. }, input) = call.body_with("input")?;
    let run = run_of(yaml, name, input)?.once(once).if_given(execution_id, Run::id);
    let run = labels.iter().fold(run, |run, (name, value)| run.label(name, as_text(value)));
    let run = run.if_given(call.head.header("traceparent"), |run, parent| run.header("traceparent", parent));
    start_and_wait(&call, run.if_given(call.head.header("idempotency-key"), Run::idempotency_key).into()).await
}

pub(crate) async fn resume(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        pause_id: Option<String>,
        #[serde(rename = "data")]
        _data: Option<IgnoredAny>,
        fail: Option<String>,
        #[serde(default)]
        rerun: bool,
    }
    let (Body { pause_id, fail, rerun, .. }, data) = call.body_with("data")?;
    let resume = Resume::new(call.head.path("id")).if_given(pause_id, Resume::pause);
    start_and_wait(&call, resume.answer(data, fail, rerun)?.into()).await
}

pub(crate) async fn retry(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        yaml: Option<String>,
        #[serde(default)]
        dry_run: bool,
        #[serde(default)]
        new_keys: bool,
        #[serde(default)]
        latest: bool,
    }
    call.head.refuse_in_query(&["dry_run", "new_keys", "latest"])?;
    let Body { yaml, dry_run, new_keys, latest } = call.body_as()?;
    let retry = Retry::new(call.head.path("id")).new_keys(new_keys).latest(latest).if_given(yaml, Retry::workflow);
    if dry_run {
        reply(Reply::new(call.engine.preview_retry(retry).await?))
    } else {
        start_and_wait(&call, retry.into()).await
    }
}

pub(crate) async fn cancel(call: Call) -> Outcome {
    call.head.refuse_in_query(&["dry_run", "no_undo"])?;
    // The first release took any body here.
    let (id, no_undo) =
        (call.head.path("id"), call.json().is_ok_and(|body| body.get_or_null("no_undo").as_bool() == Some(true)));
    let cancelled = if no_undo { call.engine.cancel_without_undo(id).await? } else { call.engine.cancel(id).await? };
    reply(call.engine.describe(&cancelled.into()).await?)
}

async fn start_and_wait(call: &Call, request: Request) -> Outcome {
    let (engine, timeout) = (&call.engine, call.head.wait_timeout()?);
    let handle = engine.start(request).await?;
    let id = handle.id().to_owned();
    match wait_up_to(handle, timeout).await? {
        Some(report) if report.status != Status::Running => reply(engine.conclude(&report).await?),
        _ => {
            let current = engine.describe(&engine.report(&id).await?).await?;
            Ok((StatusCode::ACCEPTED, reply(current)?).into_response())
        }
    }
}
