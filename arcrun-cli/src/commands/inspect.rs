//! `status`, `progress`, `logs`, `trace` and `executions`.

use std::time::Duration;

use arcrun_core::internal::{Json, Reply, Report, as_text, cut};
use arcrun_core::{
    Details, Execution, ExecutionFilter, ExecutionRow, Failure, LogRow, NextAction, Page, Pause, Result, Status,
    TraceStep,
};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::arguments::Paging;
use crate::output::{Response, counted, inline, pretty, table_page, without_controls};

const SHOWN_FAILURES: usize = 10;
/// Enough to tell keys apart, and to find one in a service's log.
const SHOWN_KEY_CHARS: usize = 8;
const SHOWN_INPUT_CHARS: usize = 2_000;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

impl Cli<'_> {
    /// The output is the result; the execution's status goes to stderr.
    pub(super) fn present(&self, report: &Report, body: Reply) -> Response {
        let output = match report.output.as_str() {
            _ if report.status != Status::Succeeded || self.printer.is_json => String::new(),
            Some(text) => format!("{text}\n"),
            None => pretty(&report.output),
        };
        Response::of(body, output).noting(status_lines(report))
    }

    pub(super) async fn describe(&self, report: Report) -> Result<Response> {
        let report = self.engine.with_all_pauses(report).await?;
        Ok(self.present(&report, self.engine.describe(&report).await?))
    }

    pub(super) async fn status(&self, id: &str) -> Outcome {
        let report = self.engine.with_all_pauses(self.engine.report(id).await?).await?;
        let (mut lines, (details, input)) = (status_lines(&report), self.engine.details_and_input(id).await?);
        lines.extend(report.error.iter().filter(|_| report.failures.is_empty()).cloned());
        lines.extend(detail_lines(&details, &input));
        let has_output = report.status == Status::Succeeded && !self.printer.is_json;
        let output = has_output.then(|| format!("output: {}", pretty(&report.output)));
        let text = without_controls(&lines.join("\n")) + "\n" + &output.unwrap_or_default();
        Ok(Response::of(self.engine.describe_in_full(&report).await?, text))
    }

    pub(super) async fn progress(&self, id: &str) -> Outcome {
        let progress = self.engine.progress(id).await?;
        Ok(Response::new(progress, format!("{}, {}%: {progress}\n", progress.status, progress.percent)))
    }

    pub(super) async fn logs(&self, id: &str, follow: bool, paging: Paging) -> Outcome {
        let read = async |page: Page| loop {
            // Checked first, so that the rows of the last commit are not missed.
            let goes_on = follow && self.engine.goes_on(id).await?;
            let mut listing = self.engine.logs(id, page.clone()).await?;
            match listing.rows.last().filter(|_| goes_on) {
                Some(last) => listing.next_cursor = Some(last.id.to_string()),
                None if goes_on => {
                    tokio::time::sleep(FOLLOW_INTERVAL).await;
                    continue;
                }
                None => {}
            }
            return Ok(listing);
        };
        let show = |rows: &[LogRow], _| rows.iter().filter(|_| !self.printer.is_json).map(log_line).collect();
        let response = self.list("logs", paging, read, show).await?;
        let is_stranded =
            follow && !self.engine.goes_on(id).await? && self.engine.progress(id).await?.status == Status::Running;
        Ok(response.hinting(is_stranded.then(|| NextAction::Resume(id.into()))))
    }

    pub(super) async fn trace(&self, id: &str, history: bool, paging: Paging) -> Outcome {
        let mut is_cut = !self.printer.is_json;
        let show = |steps: &[TraceStep], is_first| {
            is_cut |= steps.iter().any(|step| step.truncated);
            let rows = steps.iter().filter(|_| !self.printer.is_json).map(trace_row);
            table_page(["STEP", "COMPONENT", "STATUS", "TRIES", "TIME", "KEY", "RESULT"], rows, is_first)
        };
        let read = async |page| {
            if history { self.engine.trace_history(id, page).await } else { self.engine.trace(id, page).await }
        };
        let response = self.list("steps", paging, read, show).await?;
        Ok(response.hinting(is_cut.then(|| "add `--path STEP` for a step's whole input, output and notes".into())))
    }

    pub(super) async fn step(&self, id: &str, path: &str) -> Outcome {
        let step = self.engine.step(id, path).await?;
        let text = pretty(&step);
        Ok(Response::list("steps", vec![step], text))
    }

    pub(super) async fn executions(&self, filter: ExecutionFilter, paging: Paging) -> Outcome {
        let mut is_empty = true;
        let show = |rows: &[ExecutionRow], is_first| {
            is_empty &= rows.is_empty();
            table_page(["ID", "WORKFLOW", "STATUS", "STARTED", "PROGRESS"], rows.iter().map(execution_row), is_first)
        };
        let read = async |page| self.engine.executions(filter.clone(), page).await;
        Ok(self.list("executions", paging, read, show).await?.noting(is_empty.then(|| "no executions".into())))
    }
}

fn status_lines(execution: &Execution) -> Vec<String> {
    let mut lines =
        vec![format!("execution {} of {}: {}", execution.execution_id, execution.workflow, execution.status)];
    lines.extend(execution.warnings.iter().map(|warning| format!("  warning: {}", warning.message)));
    lines.extend(execution.failures.iter().take(SHOWN_FAILURES).flat_map(failure_lines));
    let unshown = execution.failure_count.saturating_sub(SHOWN_FAILURES as u64);
    lines.extend((unshown > 0).then(|| format!("  and {unshown} more failed")));
    if !execution.undone.is_empty() {
        let unshown = execution.undone_count.saturating_sub(SHOWN_FAILURES as u64);
        let shown = execution
            .undone
            .iter()
            .take(SHOWN_FAILURES)
            .cloned()
            .chain((unshown > 0).then(|| format!("and {unshown} more")));
        lines.push(format!("  undone: {}", Vec::from_iter(shown).join(", ")));
    }
    let usage = execution.usage;
    lines.extend(
        (usage.total_tokens > 0).then(|| format!("  tokens: {} in, {} out", usage.input_tokens, usage.output_tokens)),
    );
    lines.extend(execution.hook_id.iter().map(|id| format!("  on_failure: execution {id}")));
    lines.extend(execution.waiting_for.iter().map(|wait| match &wait.path {
        Some(path) => format!("  {path} waits for the limit {}", wait.key),
        None => format!("  waits for the limit {}", wait.key),
    }));
    lines.extend(execution.pauses.iter().flat_map(pause_lines));
    lines
}

fn detail_lines(details: &Details, input: &Json) -> Vec<String> {
    let labels = details.labels.iter().map(|(name, value)| format!("{name}={value}"));
    let facts = [
        ("started", Some(format!("{} by {}", details.created_at, details.started_by))),
        ("finished", details.finished_at.clone()),
        ("version", details.version.map(|version| version.to_string())),
        ("retries", (details.retries > 0).then(|| details.retries.to_string())),
        ("parent", details.parent_id.clone()),
        ("labels", labels.reduce(|all, label| all + " " + &label)),
        ("input", Some(cut(&input.to_string(), SHOWN_INPUT_CHARS))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect()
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
        ("event", pause.event.clone()),
        ("hook", pause.hook_id.clone()),
        ("expires", pause.expires_at.clone()),
    ];
    [head].into_iter().chain(details.into_iter().filter_map(|(name, value)| Some(format!("    {name}: {}", value?))))
}

fn execution_row(row: &ExecutionRow) -> [String; 5] {
    let status = match row.failed_items {
        _ if row.status == Status::Running && !row.owned && row.dispatched => "running (waiting)".into(),
        _ if row.status == Status::Running && !row.owned => "running (no process)".into(),
        0 => row.status.to_string(),
        failed => format!("{}, {} failed", row.status, counted(failed as usize, "item")),
    };
    let progress = row.progress.as_ref().map_or("unreadable".into(), ToString::to_string);
    let progress = row.labels.iter().fold(progress, |cell, (name, value)| format!("{cell}  {name}={}", cut(value, 40)));
    [row.execution_id.clone(), row.workflow.clone(), status, row.created_at.clone(), progress]
}

fn log_line(row: &LogRow) -> String {
    let said = row.message.strip_prefix(&row.component).unwrap_or(&row.message);
    format!("{} {}{}\n", row.create_time, row.path, said.replace(char::is_control, " "))
}

pub(super) fn key_cell(key: Option<&str>, is_kept: bool) -> String {
    format!("{}{}", key.unwrap_or_default(), if is_kept { " (kept)" } else { "" })
}

fn trace_row(step: &TraceStep) -> [String; 7] {
    let result = step.error.clone().unwrap_or_else(|| inline(step.output.get("data").unwrap_or(&step.output)));
    [
        step.retry
            .filter(|retry| *retry > 0)
            .map_or(step.path.clone(), |retry| format!("{} (retry {retry})", step.path)),
        step.component.clone(),
        if step.reused { "reused".into() } else { step.status.to_string() },
        if step.attempts == 0 { String::new() } else { step.attempts.to_string() },
        step.duration_ms.map(|ms| format!("{ms}ms")).unwrap_or_default(),
        key_cell(step.idempotency_key.as_deref().map(|key| key.get(..SHOWN_KEY_CHARS).unwrap_or(key)), step.key_kept),
        step.answered_by.iter().fold(result, |result, by| format!("{result} (answered by {by})")),
    ]
}
