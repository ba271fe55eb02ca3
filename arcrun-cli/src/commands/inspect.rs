//! `status`, `progress`, `logs`, `trace`, `executions` and `prune`.

use std::time::Duration;

use arcrun_core::internal::{IfGiven, as_text};
use arcrun_core::{Execution, ExecutionFilter, Failure, LogRow, NextAction, Page, Pause, Result, Status, TraceStep};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::output::{Response, counted, inline, pretty, table, without_controls};

const SHOWN_FAILURES: usize = 10;
/// Enough to tell keys apart, and to find one in a service's log.
const SHOWN_KEY_CHARS: usize = 8;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

impl Cli<'_> {
    /// The output is the result; the execution's status goes to stderr.
    pub(super) fn present(&self, execution: &Execution, body: arcrun_core::internal::Reply) -> Response {
        let output = match &execution.output {
            _ if execution.status != Status::Succeeded || self.printer.is_json => String::new(),
            serde_json::Value::String(text) => format!("{text}\n"),
            other => pretty(other),
        };
        Response::of(body, output).noting(status_lines(execution))
    }

    pub(super) async fn describe(&self, execution: &Execution) -> Result<Response> {
        Ok(self.present(execution, self.engine.describe(execution).await?))
    }

    pub(super) async fn status(&self, id: &str) -> Outcome {
        let execution = self.engine.status(id).await?;
        let mut lines = status_lines(&execution);
        lines.extend(execution.error.iter().filter(|_| execution.failures.is_empty()).cloned());
        let output = (execution.status == Status::Succeeded).then(|| format!("output: {}", pretty(&execution.output)));
        let text = without_controls(&lines.join("\n")) + "\n" + &output.unwrap_or_default();
        Ok(Response::of(self.engine.describe(&execution).await?, text))
    }

    pub(super) async fn progress(&self, id: &str) -> Outcome {
        let progress = self.engine.progress(id).await?;
        Ok(Response::new(progress, format!("{}, {}%: {progress}\n", progress.status, progress.percent)))
    }

    pub(super) async fn logs(&self, id: &str, follow: bool, mut page: Page) -> Outcome {
        let mut rows = Vec::new();
        loop {
            // Checked first, so that the rows of the last commit are not missed.
            let goes_on = follow && self.engine.goes_on(id).await?;
            let mut listing = self.engine.logs(id, page.clone()).await?;
            let is_read = self.printer.stream(&listing.rows.iter().map(log_line).collect::<String>());
            page = page.if_given(listing.rows.last(), |page, last| page.cursor(last.id.to_string()));
            rows.extend(listing.rows.drain(..).filter(|_| self.printer.is_json));
            if !(goes_on && is_read) {
                let is_stranded = follow && is_read && self.engine.progress(id).await?.status == Status::Running;
                listing.rows = rows;
                return Ok(Response::list("logs", listing, String::new())
                    .hinting(is_stranded.then(|| NextAction::Resume(id.into()))));
            }
            tokio::time::sleep(FOLLOW_INTERVAL).await;
        }
    }

    pub(super) async fn trace(&self, id: &str, page: Page) -> Outcome {
        let listing = self.engine.trace(id, page).await?;
        let text = table(
            ["STEP", "COMPONENT", "STATUS", "TRIES", "TIME", "KEY", "RESULT"],
            listing.rows.iter().map(trace_row),
        );
        let is_cut = !self.printer.is_json || listing.rows.iter().any(|step| step.truncated);
        let hint = is_cut.then(|| "add `--path STEP` for a step's whole input, output and notes".into());
        Ok(Response::list("steps", listing, text).hinting(hint))
    }

    pub(super) async fn step(&self, id: &str, path: &str) -> Outcome {
        let step = self.engine.step(id, path).await?;
        Ok(Response::new(json!({"steps": [step]}), pretty(&step)))
    }

    pub(super) async fn executions(&self, status: Option<Status>, workflow: Option<String>, page: Page) -> Outcome {
        let filter = ExecutionFilter::new()
            .if_given(status, ExecutionFilter::status)
            .if_given(workflow, ExecutionFilter::workflow);
        let listing = self.engine.executions(filter, page).await?;
        let rows = listing.rows.iter().map(|row| {
            let status = match row.failed_items {
                _ if row.status == Status::Running && !row.owned => "running (no process)".into(),
                0 => row.status.to_string(),
                failed => format!("{}, {} failed", row.status, counted(failed as usize, "item")),
            };
            let progress = row.progress.as_ref().map_or("unreadable".into(), ToString::to_string);
            [row.execution_id.clone(), row.workflow.clone(), status, row.created_at.clone(), progress]
        });
        let text = table(["ID", "WORKFLOW", "STATUS", "STARTED", "PROGRESS"], rows);
        let note = listing.rows.is_empty().then(|| "no executions".into());
        Ok(Response::list("executions", listing, text).noting(note))
    }

    pub(super) async fn remove(&self, id: &str) -> Outcome {
        let pruned = self.engine.prune_execution(id).await?;
        let text = match pruned.executions {
            0 => "its execution was gone already, and its key is now free\n".into(),
            count => format!("removed {}\n", counted(count as usize, "execution")),
        };
        Ok(Response::new(pruned, text))
    }

    pub(super) async fn prune(&self, older_than: Duration) -> Outcome {
        let pruned = self.engine.prune(older_than).await?;
        let (executions, results) = (
            counted(pruned.executions as usize, "execution"),
            counted(pruned.cached_results as usize, "cached result"),
        );
        Ok(Response::new(pruned, format!("removed {executions} and {results}\n")))
    }
}

fn status_lines(execution: &Execution) -> Vec<String> {
    let mut lines =
        vec![format!("execution {} of {}: {}", execution.execution_id, execution.workflow, execution.status)];
    lines.extend(execution.warnings.iter().map(|warning| format!("  warning: {}", warning.message)));
    lines.extend(execution.failures.iter().take(SHOWN_FAILURES).flat_map(failure_lines));
    let unshown = execution.failure_count.saturating_sub(SHOWN_FAILURES as u64);
    lines.extend((unshown > 0).then(|| format!("  and {unshown} more failed")));
    lines.extend(execution.pauses.iter().flat_map(pause_lines));
    lines
}

fn failure_lines(failure: &Failure) -> impl Iterator<Item = String> {
    let detail = failure.detail.as_ref().map(|detail| format!("    {}", detail.replace(char::is_control, " ")));
    [format!("  failed at {}: {}", failure.path, failure.error)].into_iter().chain(detail)
}

fn pause_lines(pause: &Pause) -> impl Iterator<Item = String> {
    let prompt = pause.prompt.as_ref().map(|prompt| format!(": {prompt}")).unwrap_or_default();
    let head =
        format!("  paused at {} ({}, pause {}){prompt}", pause.path, as_text(&json!(pause.kind)), pause.pause_id);
    let details = [
        ("schema", pause.schema.as_ref().map(ToString::to_string)),
        ("task", pause.task_id.clone()),
        ("expires", pause.expires_at.clone()),
    ];
    [head].into_iter().chain(details.into_iter().filter_map(|(name, value)| Some(format!("    {name}: {}", value?))))
}

fn log_line(row: &LogRow) -> String {
    let said = row.message.strip_prefix(&row.component).unwrap_or(&row.message);
    format!("{} {}{}\n", row.create_time, row.path, said.replace(char::is_control, " "))
}

pub(super) fn key_cell(key: Option<&str>, is_kept: bool) -> String {
    format!("{}{}", key.unwrap_or_default(), if is_kept { " (kept)" } else { "" })
}

fn trace_row(step: &TraceStep) -> [String; 7] {
    [
        step.path.clone(),
        step.component.clone(),
        if step.reused { "reused".into() } else { step.status.to_string() },
        if step.attempts == 0 { String::new() } else { step.attempts.to_string() },
        step.duration_ms.map(|ms| format!("{ms}ms")).unwrap_or_default(),
        key_cell(step.idempotency_key.as_deref().map(|key| key.get(..SHOWN_KEY_CHARS).unwrap_or(key)), step.key_kept),
        step.error.clone().unwrap_or_else(|| inline(step.output.get("data").unwrap_or(&step.output))),
    ]
}
