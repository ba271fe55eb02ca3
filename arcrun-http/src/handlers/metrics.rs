//! A namespace's metrics, in the text format of Prometheus.

use arcrun_core::internal::Backlog;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::call::Call;
use crate::respond::Outcome;

pub(crate) async fn page(call: Call) -> Outcome {
    let (counts, waiting) = (call.engine.statistics(), call.engine.queue_depth().await?);
    let backlogs = call.engine.backlogs().await?;
    // A workflow's name has no character to escape. One that has not run here counts from 0, so that its first failure shows as a rise.
    let of_workflows = || backlogs.keys().map(|name| (name, counts.workflows.get(name).copied().unwrap_or_default()));
    let by_status = |name, status, count: u64| (format!(r#"{{status="{status}",workflow="{name}"}}"#), count as f64);
    let gauge = |read: fn(&Backlog) -> Option<f64>| {
        backlogs.iter().filter_map(move |(name, backlog)| Some((format!(r#"{{workflow="{name}"}}"#), read(backlog)?)))
    };
    let buckets = counts.commits_within().map(|(bound, count)| (bound.as_secs_f64().to_string(), count));
    let buckets = buckets.chain([("+Inf".into(), counts.commits)]);
    let buckets = buckets.map(|(bound, count)| (format!(r#"_bucket{{le="{bound}"}}"#), count as f64));
    let totals = [("_sum".into(), counts.commit_time.as_secs_f64()), ("_count".into(), counts.commits as f64)];
    let executions = of_workflows().flat_map(|(name, counts)| {
        [
            by_status(name, "succeeded", counts.executions_succeeded),
            by_status(name, "failed", counts.executions_failed),
            by_status(name, "cancelled", counts.executions_cancelled),
        ]
    });
    let steps = of_workflows().flat_map(|(name, counts)| {
        [by_status(name, "succeeded", counts.steps_succeeded), by_status(name, "failed", counts.steps_failed)]
    });
    let page = [
        family("arcrun_executions_total", "counter", "Executions that ended in this process.", executions),
        family("arcrun_steps_total", "counter", "Attempts of steps that ended in this process.", steps),
        family("arcrun_commit_seconds", "histogram", "How long the store took for a commit.", buckets.chain(totals)),
        family("arcrun_queue_depth", "gauge", "Executions that wait for a worker.", [(String::new(), waiting as f64)]),
        family(
            "arcrun_executions_running",
            "gauge",
            "Executions that a process is driving.",
            gauge(|of| Some(of.running as f64)),
        ),
        family(
            "arcrun_executions_waiting",
            "gauge",
            "Executions that wait for a timer, a limit or a worker.",
            gauge(|of| Some(of.waiting as f64)),
        ),
        family(
            "arcrun_executions_paused",
            "gauge",
            "Executions that wait for an answer or an event.",
            gauge(|of| Some(of.paused as f64)),
        ),
        family(
            "arcrun_last_success_timestamp_seconds",
            "gauge",
            "When an execution last succeeded.",
            gauge(|of| Some(of.last_success? as f64 / 1e3)),
        ),
    ];
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.concat()).into_response())
}

/// Each sample is what follows the family's name, and a value.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let head = format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
    samples.into_iter().fold(head, |text, (suffix, value)| format!("{text}{name}{suffix} {value}\n"))
}
