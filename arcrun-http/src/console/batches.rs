//! Retrying, cancelling or removing a selection or a filter, after a confirmation that says how many.

use std::time::Duration;

use arcrun_core::internal::{new_secret, now, rfc3339};
use arcrun_core::{Batch, Error, ErrorKind, ExecutionFilter, Result};
use maud::html;

use super::executions::{filter_of, filters};
use super::inbox::SETTLING;
use super::parts::{badge, capitalized, counted, empty, execution_link, number, sentence};
use super::query::{Query, address};
use super::state::StartedBatch;
use super::visit::{Shown, Visit};
use crate::call::invalid;

const LISTED: usize = 8;

/// What an action does, and which executions it takes.
fn meaning(action: &str) -> (&'static str, &'static str) {
    match action {
        "retry" => (
            "What failed runs again. A finished step is kept, unless its parameters have changed.",
            "A retry takes executions that failed, or have failed items. Cancelled ones must be selected, or filtered for.",
        ),
        "cancel" => (
            "Their steps stop, their children are cancelled, and their undos run.",
            "Only an execution that is running or paused can be cancelled.",
        ),
        _ => (
            "Their results and traces are deleted for good, with those of their children.",
            "Only a finished execution can be removed, and a child only with its parent.",
        ),
    }
}

fn batch_of(visit: &Visit) -> Result<Batch> {
    let filter = match visit.query.get("id") {
        Some(_) => ExecutionFilter::new().ids(visit.query.all("id")),
        None => filter_of(&filters(&visit.query))?,
    };
    match visit.required("action")? {
        "retry" => Ok(Batch::retry(filter).latest(visit.query.get("latest").is_some())),
        "cancel" => Ok(Batch::cancel(filter)),
        "remove" => Ok(Batch::prune(filter, Duration::ZERO)),
        other => Err(invalid(format!("`{other}` is no action"), "go back, and use a button")),
    }
}

async fn chosen(visit: &Visit) -> Result<Vec<String>> {
    Ok(visit.engine().start_batch(batch_of(visit)?.dry_run(true)).await?.report().execution_ids)
}

pub(super) async fn confirm(mut visit: Visit) -> Result<Shown> {
    let back = filters(&visit.query).to("executions");
    // What starts while the viewer reads this is not confirmed.
    if visit.query.get("until").is_none() {
        visit.query = visit.query.with("until", &rfc3339(now() + 1));
    }
    let (ids, action) = (chosen(&visit).await?, visit.required("action")?);
    let ((effect, rule), verb) = (meaning(action), capitalized(action));
    let title = format!("{verb} {}", counted(ids.len(), "execution"));
    let body = html! {
        div.narrow { div.card {
            @if ids.is_empty() {
                (empty("search", &format!("There is nothing to {action}"), rule))
                nav.pager { a.button href=(back) { "Back to the executions" } }
            } @else {
                form.padded.stack method="post" action="batch" {
                    h1 { (title) "?" }
                    p { (effect) " " span.muted { (rule) } }
                    ul.plain {
                        @for id in ids.iter().rev().take(LISTED) { li { (execution_link(id)) } }
                        @if ids.len() > LISTED { li.muted { "and " (number(ids.len() - LISTED)) " more" } }
                    }
                    (visit.query.without(&["latest"]).with("count", &ids.len().to_string()).hidden())
                    @if action == "retry" {
                        label.option { input type="checkbox" name="latest" value="1"; "Use the latest version of each workflow" }
                        p.muted.small { "A finished step that the latest version changes runs again, and repeats its effect." }
                    }
                    div.actions { button.primary[action == "retry"].danger[action != "retry"] { (title) } a.button href=(back) { "Back" } }
                }
            }
        } }
    };
    Ok(Shown::still("executions", title, body))
}

pub(super) async fn start(visit: Visit) -> Result<Shown> {
    let (count, confirmed) = (chosen(&visit).await?.len() as u64, visit.number("count")?.unwrap_or(0));
    if count > confirmed {
        let message = format!("{count} executions fit by now, and you confirmed {confirmed}, so nothing was done");
        return Err(Error::new(ErrorKind::Conflict, message, "go back to the list, and confirm again"));
    }
    let (id, handle) = (new_secret(), visit.engine().start_batch(batch_of(&visit)?).await?);
    let _ = tokio::time::timeout(SETTLING, handle.clone().wait()).await;
    let (namespace, action) = (visit.engine().namespace().into(), visit.required("action")?.into());
    visit.app.console.keep(StartedBatch { id: id.clone(), namespace, action, handle });
    Ok(Shown::Redirect(address("batch", "id", &id)))
}

pub(super) async fn follow(visit: Visit) -> Result<Shown> {
    let Some(batch) = visit.app.console.batch(visit.engine().namespace(), visit.required("id")?) else {
        let message = "this batch was started on another server, or before a restart";
        return Err(Error::new(ErrorKind::NotFound, message, "the list shows how its executions stand"));
    };
    let report = batch.handle.report();
    let title = format!("{} {}", capitalized(&batch.action), counted(report.count, "execution"));
    let body = html! {
        div.narrow { div.card.padded.stack {
            h1 { (title) }
            progress.wide.running[report.done < report.count] max=(report.count.max(1)) value=(report.done) {}
            p role="status" {
                @if report.done < report.count { (number(report.done)) " of " (number(report.count)) " so far. It goes on if you leave." }
                @else if report.error_count > 0 { "Done, but " (number(report.error_count)) " could not be changed." }
                @else { "Done." }
            }
            ul.plain {
                @for (status, count) in &report.statuses {
                    li { @match status.as_str() {
                        "removed" => { (number(*count)) " removed" },
                        "running" if batch.action == "retry" => { (number(*count)) " started again" },
                        _ => a href=(Query::default().with("status", status).to("executions")) { (badge(status)) " " (number(*count)) },
                    } }
                }
                @for error in &report.errors { li { (execution_link(&error.execution_id)) " " span.failed { (sentence(&error.message)) } } }
            }
            div.actions { a.button href="executions" { "Back to the executions" } }
        } }
    };
    Ok(Shown::live("executions", title, body))
}
