//! One step with its values, every attempt of an execution, and downloads.

use arcrun_core::internal::{Json, ShownTurn, cut};
use arcrun_core::{Result, StepStatus, TraceStep};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use maud::{Markup, html};

use super::parts::{badge, duration, execution_link, heading, icon, mark, millis, pager, sentence, time_as, words};
use super::query::Query;
use super::values::value;
use super::visit::{Shown, Visit};
use crate::handlers::files::attachment;

const SHOWN_TURNS: usize = 50;
const SHOWN_CHARS: usize = 4_000;

/// A step that cannot be read must not take the page with it.
pub(super) async fn panel(visit: &Visit, id: &str, path: &str) -> Markup {
    let opened = visit.engine().open_step(id, path).await;
    let whole = Query::default().with("id", id).with("step", path);
    html! {
        aside #panel.card aria-label="The step" {
            h2.title {
                span.mono { (path) }
                a.end.quiet.button href=(visit.query.without(&["step", "of"]).to("execution")) aria-label="Close" data-close { (icon("close")) }
            }
            div.padded.stack {
                @match &opened {
                    Ok((step, turns)) => (contents(step, turns, &whole)),
                    Err(error) => p.muted { (sentence(error.message())) },
                }
            }
        }
    }
}

fn contents(step: &TraceStep, turns: &[ShownTurn], whole: &Query) -> Markup {
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    let data = step
        .output
        .as_object()
        .filter(|output| output.len() == 2 && step.output["success"] == true)
        .and_then(|output| output.get("data"));
    html! {
        dl.facts {
            (fact("Status", badge(step.status)))
            (fact("Component", html! { code { (step.component) } }))
            @if let Some(at) = &step.started_at { (fact("Started", time_as("full", millis(at)))) }
            @if let Some(took) = step.duration_ms { (fact("Took", html! { (duration(took as i64)) })) }
            @if step.attempts > 1 { (fact("Attempts", html! { (step.attempts) })) }
            @if step.reused { (fact("Result", html! { "reused from before a retry" })) }
            @if let Some(key) = &step.idempotency_key { (fact("Idempotency key", html! { code { (key) } @if step.key_kept { " (kept)" } })) }
            @if let Some(child) = &step.child_id { (fact("Child", execution_link(child))) }
            @if let Some(undone) = &step.undoes { (fact("Takes back", html! { code { (undone) } })) }
            @if let Some((by, at)) = step.answered_by.as_ref().zip(step.answered_at.as_ref()) {
                (fact("Answered", html! { "by " (by) ", " (time_as("full", millis(at))) }))
            }
        }
        @if let Some(error) = &step.error {
            div.callout.failed { (icon("failed")) div { p.lines { (words(error)) } @if let Some(detail) = &step.detail { p.muted.lines { (detail) } } } }
        }
        @match step.status {
            StepStatus::Skipped => p.muted { "No edge to this step was taken." },
            StepStatus::Blocked => p.muted { "It stands behind a failure that nothing handled." },
            _ => {
                @if !turns.is_empty() { (conversation(step, turns)) }
                @if step.input.as_object().is_none_or(|input| !input.is_empty()) {
                    section { h3 { "Input" } (value(&Json::of(&step.input), Some(&whole.with("part", "input").to("value")))) }
                }
                @if !step.output.is_null() {
                    section { h3 { "Output" } (value(&Json::of(data.unwrap_or(&step.output)), Some(&whole.with("part", "output").to("value")))) }
                }
            },
        }
        @if turns.is_empty() && !step.notes.is_empty() { section { h3 { "Notes" } pre.value { (step.notes.join("\n")) } } }
    }
}

fn conversation(step: &TraceStep, turns: &[ShownTurn]) -> Markup {
    let said = |who: &str, text: &str| html! { li class={ "said by-" (who) } { span.who { (who) } p.lines { (cut(text, SHOWN_CHARS)) } } };
    let unshown = turns.len().saturating_sub(SHOWN_TURNS);
    html! {
        section {
            h3 { "Conversation" }
            ol.conversation {
                @if let Some(prompt) = step.input["prompt"].as_str() { (said("prompt", prompt)) }
                @if unshown > 0 { li.muted { (unshown) " earlier turns are left out." } }
                @for turn in &turns[unshown..] {
                    @if !turn.text.is_empty() { (said("model", &turn.text)) }
                    @for call in &turn.calls {
                        li.said.by-tool {
                            span.who { "tool" }
                            p { code { (call.tool) } " " span.mono.muted { (cut(&call.arguments.to_string(), SHOWN_CHARS)) } }
                            @match &call.result {
                                Some(Ok(result)) => pre.value { (cut(result, SHOWN_CHARS)) },
                                Some(Err(error)) => p.failed.lines { (words(&cut(error, SHOWN_CHARS))) },
                                None => p.muted { "The model has had no result." },
                            }
                        }
                    }
                }
                @if let Some(answer) = step.output["data"]["text"].as_str() { (said("model", answer)) }
            }
        }
    }
}

pub(super) async fn attempts(visit: Visit) -> Result<Shown> {
    let id = visit.required("id")?;
    let listing = visit.engine().trace_history(id, visit.page(100)).await?;
    let body = html! {
        nav.crumbs aria-label="Breadcrumb" { a href="executions" { "Executions" } (icon("next")) (execution_link(id)) }
        (heading("Every attempt", "From the first start on, and through every retry.", html! {}))
        @for steps in listing.rows.chunk_by(|a, b| a.retry == b.retry) {
            section.card {
                h2.title { @match steps[0].retry { Some(retry @ 1..) => { "Retry " (retry) }, _ => "First run" } }
                table {
                    thead { tr { th { "Step" } th { "Attempt" } th { "Started" } th { "Took" } th { "Result" } } }
                    tbody {
                        @for step in steps {
                            tr {
                                td { div.line { (mark(step.status)) span.mono { (step.path) } } }
                                td data-name="Attempt" { @if step.attempts > 0 { (step.attempts) } }
                                td.brief data-name="Started" { @if let Some(at) = &step.started_at { (time_as("full", millis(at))) } }
                                td.brief data-name="Took" { (step.duration_ms.map(|took| duration(took as i64)).unwrap_or_default()) }
                                td {
                                    @if let Some(error) = &step.error { span.failed { (words(&cut(error, 300))) } }
                                    @else if step.reused { span.tag { "reused" } }
                                    @else if let Some(by) = &step.answered_by { "Answered by " (by) }
                                    @else { span.muted { (step.status) } }
                                }
                            }
                        }
                    }
                }
            }
        }
        (pager("attempts", &visit.query, listing.next_cursor.as_deref(), "Later"))
    };
    Ok(Shown::still("executions", "Every attempt", body))
}

/// The input or the output of an execution, or of one of its steps.
pub(super) async fn download_value(visit: Visit) -> Result<Shown> {
    let (engine, id, is_input) = (visit.engine(), visit.required("id")?, visit.query.get("part") == Some("input"));
    let value = match visit.query.get("step") {
        Some(path) => {
            engine.step(id, path).await.map(|step| Json::of(if is_input { &step.input } else { &step.output }))?
        }
        None if is_input => engine.details_and_input(id).await?.1,
        None => engine.report(id).await?.output,
    };
    let name = if is_input { "attachment; filename=input.json" } else { "attachment; filename=output.json" };
    Ok(Shown::Raw(
        ([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, name)], value.text().clone()).into_response(),
    ))
}

pub(super) async fn download_file(mut visit: Visit) -> Result<Shown> {
    let permit = std::mem::take(&mut visit.permit);
    attachment(visit.engine(), visit.required("sha256")?, visit.query.get("name"), permit).await.map(Shown::Raw)
}
