//! The page of one execution: where it stands and why, its graph, its timeline and its values.

use std::collections::BTreeMap;

use arcrun_core::internal::{Report, Timeline, cut};
use arcrun_core::{Details, NextAction, Result, Status};
use maud::{Markup, html};

use super::parts::{
    advice, badge, counted, elapsed, execution_link, icon, labels, millis, number, sentence, time_as, words,
};
use super::query::{Query, address};
use super::visit::{Shown, View, Visit};
use super::{graph, inbox, step, timeline, values};

/// With more records than this to read, the page does not wait for its timeline.
const MOST_UNREAD: u64 = 10_000;
const LISTED_FAILURES: usize = 5;
const LISTED_PAUSES: usize = 10;

pub(super) async fn show(visit: Visit) -> Result<Shown> {
    let (engine, id) = (visit.engine(), visit.required("id")?);
    let (report, (details, input)) = (engine.report(id).await?, engine.details_and_input(id).await?);
    let is_loading = engine.unread_records(id).await? > MOST_UNREAD && visit.query.get("wait").is_none();
    let steps = if is_loading { None } else { Some(timeline::read(&visit, id).await?) };
    let (own, hints) = (Query::default().with("id", id), engine.describe(&report).await?.hints);
    let panel = match visit.query.get("step").filter(|_| !is_loading) {
        Some(path) => Some(step::panel(&visit, visit.query.get("of").unwrap_or(id), path).await),
        None => None,
    };
    let values = html! {
        div #values.columns {
            section.card { h2.title { "Input" } div.padded { (values::value(&input, Some(&own.with("part", "input").to("value")))) } }
            @if report.status == Status::Succeeded {
                section.card {
                    h2.title { "Output" }
                    div.padded { (values::value(&report.output, Some(&own.with("part", "output").to("value")))) }
                }
            }
        }
    };
    let body = html! {
            (header(&visit, &report, &details, &hints))
            (outcome(&visit, &report))
            (waits(&visit, &report, steps.as_ref().map(|steps| &steps.timeline), &hints))
            @match &steps {
                None => div.card.empty role="status" data-load=(visit.query.with("wait", "1").to("execution")) {
                    span.mark.running { (icon("running")) }
                    h2 { "Reading its steps…" }
                    p.muted { "This execution is long. " a href=(visit.query.with("wait", "1").to("execution")) { "Wait for it" } "." }
                },
                Some(steps) => {
                    section #graph.card { h2.title { "Graph" } (graph::of_execution(&steps.timeline, &steps.query)) }
                    div #steps.split.has-panel[panel.is_some()] {
                        div.stack {
                            section.card {
                                h2.title { "Timeline" a.end href=(own.to("attempts")) { "Every attempt" } }
                                (timeline::draw(steps, report.status.is_finished()))
                            }
                            (values)
                        }
                        @if let Some(panel) = &panel { (panel) }
                    }
                },
            }
    };
    // Its children move without it.
    let watch = if report.status.is_finished() { own } else { own.with("all", "1") };
    let title = format!("{} {}", report.workflow, cut(id, 16));
    Ok(Shown::Page(View { title, section: "executions", watch: Some(watch.to("changes")), body }))
}

fn header(visit: &Visit, report: &Report, details: &Details, hints: &[NextAction]) -> Markup {
    let (id, name) = (&report.execution_id, &report.workflow);
    let is_stranded = report.status == Status::Running && hints.contains(&NextAction::Resume(id.clone()));
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    html! {
        nav.crumbs aria-label="Breadcrumb" {
            a href="executions" { "Executions" }
            @if let Some(parent) = &details.parent_id { (icon("next")) (execution_link(parent)) }
            (icon("next")) span.mono { (id) }
        }
        header.heading {
            div.line { h1 { (name) } (badge(report.status)) }
            @if visit.can_act() {
                div.actions {
                    @if is_stranded {
                        form method="post" action="answer" {
                            (Query::default().with("id", id).with("back", &address("execution", "id", id)).hidden())
                            button.primary { (icon("run")) "Resume" }
                        }
                    }
                    @if report.status.is_finished() {
                        a.button.primary[report.status != Status::Succeeded || report.has_failed_items()]
                            href=(address("retry", "id", id)) { (icon("retry")) "Retry…" }
                    } @else {
                        a.button href=(address("cancel", "id", id)) { (icon("cancelled")) "Cancel…" }
                    }
                }
            }
        }
        dl.facts {
            (fact("Started", time_as("full", millis(&details.created_at))))
            (fact(if report.status.is_finished() { "Took" } else { "So far" }, html! { (elapsed(&details.created_at, details.finished_at.as_deref())) }))
            (fact("Started by", html! { (details.started_by) }))
            (fact("Version", html! {
                @match details.version {
                    Some(version) => a href=(Query::default().with("name", name).with("tab", "text").with("version", &version.to_string()).to("workflow")) { (version) },
                    None => span.muted { "not pushed" },
                }
            }))
            @if details.retries > 0 { (fact("Retries", html! { a href=(address("attempts", "id", id)) { (details.retries) } })) }
            @if report.usage.total_tokens > 0 {
                (fact("Tokens", html! { (number(report.usage.input_tokens)) " in, " (number(report.usage.output_tokens)) " out" }))
            }
            @if let Some(hook) = &report.hook_id { (fact("Failure hook", execution_link(hook))) }
            @if !details.labels.is_empty() { (fact("Labels", html! { div.line { (labels(&details.labels)) } })) }
        }
    }
}

/// Its failures, its undos and its warnings.
fn outcome(visit: &Visit, report: &Report) -> Markup {
    let step_link = |path: &str| {
        html! {
            a.mono href={ (visit.query.without(&["of"]).with("step", path).to("execution")) "#steps" } { (path) }
        }
    };
    html! {
        @if report.failure_count > 0 || report.error.is_some() {
            div #failures.callout.failed {
                (icon("failed"))
                div {
                    strong { @if report.failure_count == 0 { "It failed" } @else { (counted(report.failure_count, "step")) " failed" } }
                    @if let Some(error) = report.error.as_ref().filter(|error| !report.failures.first().is_some_and(|first| error.ends_with(&first.error))) {
                        p { (sentence(error)) }
                    }
                    @for failure in report.failures.iter().take(LISTED_FAILURES) {
                        p { (step_link(&failure.path)) " " (words(&cut(&failure.error, 300))) }
                        @if let Some(detail) = &failure.detail { p.muted.mono.clipped { (cut(detail, 300)) } }
                    }
                    @if report.failure_count > LISTED_FAILURES as u64 { p.muted { "The timeline lists failed items first." } }
                    @if report.undone_count > 0 {
                        p { "Undone: " @for path in report.undone.iter().take(LISTED_FAILURES) { (step_link(path)) " " }
                            @if report.undone_count > LISTED_FAILURES as u64 { "and " (number(report.undone_count - LISTED_FAILURES as u64)) " more" } }
                    }
                }
            }
        }
        @if !report.warnings.is_empty() {
            div #warnings.callout.paused {
                (icon("warning"))
                div { @for warning in report.warnings.iter().take(LISTED_FAILURES) { p { (sentence(&warning.message)) } } }
            }
        }
    }
}

fn waits(visit: &Visit, report: &Report, timeline: Option<&Timeline>, hints: &[NextAction]) -> Markup {
    let timers = timeline.map_or(&[][..], |timeline| &timeline.timers);
    let advice = Vec::from_iter(
        hints.iter().filter(|hint| matches!(hint, NextAction::Advice(_) | NextAction::StartWorker)).filter_map(advice),
    );
    if report.status.is_finished()
        || (report.pauses.is_empty() && report.waiting_for.is_empty() && timers.is_empty() && advice.is_empty())
    {
        return html! {};
    }
    let mut limits = BTreeMap::new();
    report.waiting_for.iter().for_each(|wait| _ = limits.entry(&wait.key).or_insert(&wait.path));
    let back = visit.query.to("execution");
    html! {
        section #waits.card {
            h2.title { "Why it waits" }
            @if !(limits.is_empty() && timers.is_empty() && advice.is_empty()) {
                ul.plain.padded {
                    @if !advice.is_empty() { li { @for line in &advice { (line) " " } } }
                    @for (key, path) in limits.into_iter().take(LISTED_PAUSES) {
                        li { @match path { Some(path) => code { (path) }, None => "It" } " waits for the limit " a href="limits" { (key) } "." }
                    }
                    @for timer in timers {
                        li {
                            code { (timer.path) } @if timer.is_backoff { " tries again " } @else { " goes on " }
                            (time_as("relative", timer.until))
                        }
                    }
                }
            }
            @for pause in report.pauses.iter().take(LISTED_PAUSES) { (inbox::question(visit, &report.execution_id, pause, &back)) }
            @if report.pause_count > LISTED_PAUSES as u64 {
                p.more.muted { (counted(report.pause_count - LISTED_PAUSES as u64, "more pause")) " will show here as these are answered." }
            }
        }
    }
}
