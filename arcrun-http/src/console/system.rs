//! Schedules, workers and limits.

use arcrun_core::Result;
use arcrun_core::internal::cut;
use maud::{Markup, html};

use super::parts::{badge, empty, execution_link, heading, icon, mark, millis, number, pager, time, time_as, words};
use super::query::address;
use super::visit::{Shown, Visit};

const SHOWN_HOLDERS: usize = 5;

fn table(headers: &[&str], rows: Markup) -> Markup {
    html! { table { thead { tr { @for header in headers { th { (header) } } } } tbody { (rows) } } }
}

pub(super) async fn schedules(visit: Visit) -> Result<Shown> {
    let (rows, workers) = tokio::try_join!(visit.engine().schedules(), visit.engine().workers())?;
    let lines = html! {
        @for row in &rows {
            tr {
                td { a.strong href=(address("workflow", "name", &row.workflow)) { (row.workflow) } }
                td data-name="Schedule" { span { code { (row.cron) } " " span.muted { (row.timezone) } } }
                td.brief data-name="Next tick" {
                    @match &row.next_tick {
                        Some(tick) => span { (time(tick)) br; span.muted { (time_as("full", millis(tick))) } },
                        None => (badge("paused")),
                    }
                }
                td.brief data-name="Last result" {
                    @match (&row.last_execution_id, row.last_status, &row.last_tick) {
                        (Some(id), Some(status), Some(tick)) => a.line href=(address("execution", "id", id)) { (badge(status)) (time(tick)) },
                        (.., Some(tick)) => span.muted { "Removed; it ran " (time(tick)) },
                        _ => span.muted { "No tick yet" },
                    }
                }
                td.last {
                    @if visit.can_act() {
                        form method="post" action="schedules" {
                            input type="hidden" name="name" value=(row.workflow);
                            @if row.paused { button name="action" value="resume" { (icon("run")) "Resume" } }
                            @else { button name="action" value="pause" { (icon("paused")) "Pause" } }
                        }
                    }
                }
            }
        }
    };
    let body = html! {
        (heading("Schedules", "The ticks of a paused time are not caught up.", html! {}))
        @if workers.is_empty() && rows.iter().any(|row| !row.paused) {
            div.callout.paused { (icon("warning")) p { (words("No worker is alive, so no schedule fires. Start `arcrun worker` or `arcrun serve`.")) } }
        }
        div.card {
            @if rows.is_empty() { (empty("schedules", "Nothing is scheduled", "Start a workflow with a `cron` node, and push it.")) }
            @else { (table(&["Workflow", "Schedule", "Next tick", "Last result", ""], lines)) }
        }
    };
    Ok(Shown::live("schedules", "Schedules", body))
}

pub(super) async fn set_schedule(visit: Visit) -> Result<Shown> {
    match visit.required("action")? {
        "resume" => visit.engine().resume_schedule(visit.required("name")?).await?,
        _ => visit.engine().pause_schedule(visit.required("name")?).await?,
    };
    Ok(Shown::Redirect("schedules".into()))
}

pub(super) async fn workers(visit: Visit) -> Result<Shown> {
    let (rows, waiting) = tokio::try_join!(visit.engine().workers(), visit.engine().queue_depth())?;
    let lines = html! {
        @for row in &rows {
            tr {
                td { div.line { span.dot.succeeded {} strong { (row.name) } } }
                td data-name="Started" { (time(&row.started_at)) }
                td data-name="Runs at once" { (row.concurrency.map(number).unwrap_or_default()) }
                td data-name="Works for" { @if row.in_every_namespace { "Every namespace" } @else { "This namespace" } }
                td data-name="Version" { (row.version.as_deref().unwrap_or("0.1.0")) }
            }
        }
    };
    let about = match waiting {
        0 => "No execution waits for a worker.".into(),
        1 => "1 execution waits for a worker.".into(),
        _ => format!("{} executions wait for a worker.", number(waiting)),
    };
    let body = html! {
        (heading("Workers", &about, html! {}))
        div.card {
            @if rows.is_empty() {
                (empty("workers", "No worker is alive", "Schedules, timers and detached runs need `arcrun worker` or `arcrun serve`."))
            } @else { (table(&["Worker", "Started", "Runs at once", "Works for", "Version"], lines)) }
        }
    };
    Ok(Shown::live("workers", "Workers", body))
}

pub(super) async fn limits(visit: Visit) -> Result<Shown> {
    let listing = visit.engine().limits(visit.page(100)).await?;
    let links = |ids: &[String]| {
        html! {
            div.line {
                @for id in ids.iter().take(SHOWN_HOLDERS) { (execution_link(id)) }
                @if ids.len() > SHOWN_HOLDERS { span.muted { "and others" } }
            }
        }
    };
    let lines = html! {
        @for row in &listing.rows {
            tr {
                td { strong title=(row.key) { (cut(&row.key, 80)) } }
                td.brief data-name="Held" { span { (number(row.held)) " " span.muted { (row.counts.trim_end_matches(|c| c == 's' && row.held == 1)) } } }
                td.brief data-name="Waiting" { div.line { @if row.waiting > 0 { (mark("paused")) } (number(row.waiting)) } }
                td data-name="Holders" { (links(&row.holders)) }
                td data-name="Next in line" { (links(&row.waiters)) }
            }
        }
    };
    let body = html! {
        (heading("Limits", "The keys that something holds or waits for now.", html! {}))
        div.card {
            @if listing.rows.is_empty() { (empty("limits", "No limit is in use", "A `limit` shows here while an execution or a step holds it.")) }
            @else { (table(&["Key", "Held", "Waiting", "Holders", "Next in line"], lines)) }
        }
        (pager("limits", &visit.query, listing.next_cursor.as_deref(), "More"))
    };
    Ok(Shown::live("limits", "Limits", body))
}
