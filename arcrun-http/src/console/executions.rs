//! The list of executions, with its filters.

use arcrun_core::internal::{Histogram, cut};
use arcrun_core::{ExecutionFilter, ExecutionRow, Page, Result, Scope, Status};
use maud::{Markup, html};

use super::chart::chart;
use super::parts::{capitalized, elapsed, empty, heading, icon, labels, mark, millis, number, pager, time, time_as};
use super::query::{Query, address};
use super::visit::{Shown, Visit};

const ROWS: usize = 50;
const FILTERS: [&str; 7] = ["q", "status", "workflow", "label", "since", "until", "failed_items"];
const PERIODS: [(&str, &str); 5] =
    [("", "Any time"), ("1h", "Last hour"), ("24h", "Last 24 hours"), ("7d", "Last 7 days"), ("30d", "Last 30 days")];

/// The part of a query that filters.
pub(super) fn filters(query: &Query) -> Query {
    query.keeping(|name, value| FILTERS.contains(&name) && !value.trim().is_empty())
}

/// What is searched for is a label if it has a `=`, and otherwise an id.
pub(super) fn filter_of(filters: &Query) -> Result<ExecutionFilter> {
    filters.0.iter().try_fold(ExecutionFilter::new(), |filter, (name, text)| match name.as_str() {
        "q" if text.contains('=') => filter.with("label", text.trim()),
        "q" => Ok(filter.ids([text.trim()])),
        _ => filter.with(name, text),
    })
}

pub(super) async fn list(visit: Visit) -> Result<Shown> {
    let (engine, filters) = (visit.engine(), filters(&visit.query));
    let filter = filter_of(&filters)?;
    let (listing, histogram, workflows) = tokio::try_join!(
        engine.executions(filter.clone(), visit.page(ROWS)),
        engine.histogram(&filter),
        engine.workflows(Page::new().limit(200))
    )?;
    let names = Vec::from_iter(
        workflows.rows.iter().map(|row| &*row.name).chain(listing.rows.iter().map(|row| &*row.workflow)),
    );
    let body = html! {
        (heading("Executions", "Every run in this namespace, newest first.", html! {
            @if visit.can_act() && !workflows.rows.is_empty() { a.button.unless-narrow href="workflows" { (icon("run")) "Run a workflow" } }
        }))
        (filter_bar(&filters, names))
        div.card {
            (tabs(&filters, histogram.as_ref()))
            @if let Some(histogram) = &histogram { (chart(histogram, &filters)) }
            @if !listing.rows.is_empty() {
                (table(&visit, &filters, &listing.rows))
            } @else if listing.next_cursor.is_some() {
                (empty("search", "None of the newest executions fits", "Older ones may. Look further, or narrow the filter."))
            } @else if filters.0.is_empty() {
                (empty("executions", "Nothing has run yet", "Try `arcrun init` for an example, and `arcrun run` to run it."))
            } @else {
                (empty("search", "No execution fits", "Search for a whole id, or for a label like `order=1234`, or clear the filters."))
            }
        }
        (pager("executions", &visit.query, listing.next_cursor.as_deref(), if listing.rows.len() < ROWS { "Look further" } else { "Older" }))
    };
    Ok(Shown::live("executions", "Executions", body))
}

fn filter_bar(filters: &Query, mut workflows: Vec<&str>) -> Markup {
    let (workflow, since) = (filters.get("workflow"), filters.get("since").unwrap_or_default());
    let mut names: Vec<&str> = workflow.into_iter().chain(workflows.drain(..)).collect();
    names.sort_unstable();
    names.dedup();
    let is_period = PERIODS.iter().any(|(period, _)| *period == since);
    let chip = |name: &str, value: &str, text: Markup| {
        let rest = filters.keeping(|own, given| (own, given) != (name, value));
        html! { a.chip href=(rest.to("executions")) title="Remove this filter" { (text) (icon("close")) } }
    };
    html! {
        form #filters.filters action="executions" role="search" data-auto {
            (filters.keeping(|name, _| matches!(name, "status" | "label" | "until")).hidden())
            label.search {
                (icon("search"))
                input type="search" name="q" value=[filters.get("q")] placeholder="An id, or a label like order=1234"
                    aria-label="Search by id or label" aria-keyshortcuts="/";
            }
            select name="workflow" aria-label="Workflow" {
                option value="" { "All workflows" }
                @for name in names { option value=(name) selected[Some(name) == workflow] { (cut(name, 40)) } }
            }
            select name="since" aria-label="Started" {
                @for (period, name) in PERIODS { option value=(period) selected[period == since] { (name) } }
                @if !is_period { option value=(since) selected { "Chosen time" } }
            }
            label.option { input type="checkbox" name="failed_items" value="1" checked[filters.get("failed_items").is_some()]; "Failed items" }
            noscript { button { "Apply" } }
            @for label in filters.all("label") { (chip("label", label, html! { (cut(label, 60)) })) }
            @for (name, text) in filters.0.iter().filter(|(name, _)| name == "until" || (name == "since" && !is_period)) {
                (chip(name, text, html! {
                    span.muted { (name) }
                    @match millis(text) { 0 => (text), at => (time_as("full", at)) }
                }))
            }
            @if !filters.0.is_empty() { a href="executions" { "Clear" } }
        }
    }
}

fn tabs(filters: &Query, histogram: Option<&Histogram>) -> Markup {
    let tab = |status: Option<Status>, count: Option<u64>| {
        let (name, rest) = (status.map(Status::as_str), filters.without(&["status"]));
        html! {
            a href=(name.into_iter().fold(rest, |rest, name| rest.adding("status", name)).to("executions"))
                aria-current=[(name == filters.get("status")).then_some("page")] {
                @if let Some(name) = name { span class={ "dot " (name) } {} }
                (capitalized(name.unwrap_or("all")))
                @if let Some(count) = count { span.count { (number(count)) } }
            }
        }
    };
    html! {
        nav.tabs aria-label="Status" {
            (tab(None, histogram.map(|histogram| histogram.totals.iter().sum())))
            @for (place, status) in Status::ALL.into_iter().enumerate() {
                (tab(Some(status), histogram.map(|histogram| histogram.totals[place])))
            }
        }
    }
}

fn table(visit: &Visit, filters: &Query, rows: &[ExecutionRow]) -> Markup {
    let can_act = visit.can_act();
    html! {
        form #rows action="confirm" {
            (filters.hidden())
            @if can_act {
                div.toolbar {
                    label.option {
                        input type="checkbox" data-all aria-label="Select this page";
                        span.muted.unless-selected { "Act on all that fit, or select some" }
                        span.if-selected { "Act on those selected" }
                    }
                    div.actions {
                        button name="action" value="retry" { (icon("retry")) "Retry…" }
                        button name="action" value="cancel" { (icon("cancelled")) "Cancel…" }
                        @if visit.viewer.scope == Scope::Full { button name="action" value="remove" { (icon("remove")) "Remove…" } }
                    }
                }
            }
            ul.rows { @for row in rows { (self::row(row, can_act)) } }
        }
    }
}

fn row(row: &ExecutionRow, can_act: bool) -> Markup {
    let id = &row.execution_id;
    html! {
        li.run id={ "run-" (id) } {
            @if can_act { input type="checkbox" name="id" value=(id) aria-label={ "Select " (id) }; }
            (mark(row.status))
            div.what {
                a.whole href=(address("execution", "id", id)) title=(row.workflow) data-row { (row.workflow) }
                div.line {
                    span.mono.muted title=(id) { (cut(id, 32)) }
                    @if let Some(parent) = &row.parent_id {
                        a.chip href=(address("execution", "id", parent)) { span.muted { "child of" } (cut(parent, 16)) }
                    }
                    (labels(&row.labels))
                }
            }
            div.how {
                @match row.progress {
                    None => span.failed { "Unreadable" },
                    Some(_) if row.error.is_some() => span.failed.cause title=[&row.error] { (row.error.as_deref().unwrap_or_default()) },
                    Some(progress) => {
                        @if !row.status.is_finished() { progress class=(row.status) max="100" value=(progress.percent) {} }
                        span.muted {
                            @if progress.items.total > 0 {
                                (number(progress.items.done + progress.items.failed)) " of " (number(progress.items.total)) " items"
                            } @else {
                                (progress.done + progress.skipped) " of " (progress.total) " nodes"
                            }
                            @if row.failed_items > 0 { " · " span.failed { (number(row.failed_items)) " failed" } }
                        }
                    },
                }
            }
            div.when {
                span { (time(&row.created_at)) }
                span.muted { (elapsed(&row.created_at, row.status.is_finished().then_some(&*row.updated_at))) }
            }
        }
    }
}
