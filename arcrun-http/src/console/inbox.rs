//! Every open question, each with its form.

use std::time::Duration;

use arcrun_core::internal::{IfGiven, Json};
use arcrun_core::{AnswerBy, Error, ErrorKind, NextAction, Page, Pause, PauseKind, Result, Resume, Scope};
use maud::{Markup, html};
use serde_json::Value;

use super::parts::{counted, empty, execution_link, heading, icon, labels, pager, time, words};
use super::query::{Query, address};
use super::visit::{Shown, Visit};
use super::{schema_form, session};
use crate::call::invalid;

const EXECUTIONS: usize = 20;
/// After an action, the next page waits this long for what comes of it. It is live anyway.
pub(super) const SETTLING: Duration = Duration::from_millis(300);

pub(super) async fn list(visit: Visit) -> Result<Shown> {
    let listing = visit.engine().asking(visit.page(EXECUTIONS)).await?;
    let back = visit.query.to("inbox");
    let body = html! {
        (heading("Inbox", "Questions that wait for an answer, newest first.", html! {}))
        div.narrow.stack {
            @for asking in &listing.rows {
                @let row = &asking.execution;
                section.card id={ "asking-" (row.execution_id) } {
                    header.origin {
                        strong { (row.workflow) } (execution_link(&row.execution_id)) (labels(&row.labels))
                        @if let Some(parent) = &row.parent_id { span.muted { "a child of " (execution_link(parent)) } }
                        span.muted.end { (time(&row.updated_at)) }
                    }
                    @for pause in &asking.questions { (question(&visit, &row.execution_id, pause, &back)) }
                    @if asking.count > asking.questions.len() {
                        a.more href=(address("execution", "id", &row.execution_id)) {
                            (counted(asking.count - asking.questions.len(), "more question")) " in this execution"
                        }
                    }
                }
            }
        }
        @if listing.rows.is_empty() {
            div.card {
                @if listing.next_cursor.is_some() {
                    (empty("inbox", "No question among the newest executions", "Older ones wait too. Look further."))
                } @else {
                    (empty("inbox", "Nothing waits for an answer", "A question shows here as soon as a `user_fill_up` node asks it."))
                }
            }
        }
        (pager("inbox", &visit.query, listing.next_cursor.as_deref(), "Look further"))
    };
    Ok(Shown::live("inbox", "Inbox", body))
}

/// A pause of any kind, with what the viewer can do about it. Its forms lead `back` to a page.
pub(super) fn question(visit: &Visit, id: &str, pause: &Pause, back: &str) -> Markup {
    let fixed = Query::default().with("id", id).with("pause", &pause.pause_id).with("back", back);
    // `data-keep` tells the script to leave what has been typed alone.
    let form =
        |fields: Markup| html! { form.stack method="post" action="answer" data-keep { (fixed.hidden()) (fields) } };
    let is_barred = pause.answer_by == Some(AnswerBy::Human) && visit.viewer.scope != Scope::Full;
    let answer = |noun, submit| form(schema_form::fields(&schema_of(pause), noun, submit, &Query::default()));
    html! {
        div.question id={ "pause-" (pause.pause_id) } {
            p.muted.small {
                code { (pause.path) }
                @if pause.answer_by == Some(AnswerBy::Human) { " · only a person may answer" }
                @if let Some(at) = &pause.expires_at { " · expires " (time(at)) }
            }
            p.prompt {
                @match (pause.kind, &pause.prompt) {
                    (PauseKind::Input, prompt) => (prompt.as_deref().unwrap_or("An answer is needed.")),
                    (_, Some(prompt)) => (words(prompt)),
                    (PauseKind::Event, _) => { "It waits for the event " code { (pause.event.as_deref().unwrap_or_default()) } "." },
                    (PauseKind::Callback, _) => {
                        "It waits for a service to call back for the task " code { (pause.task_id.as_deref().unwrap_or_default()) } "."
                    },
                    _ => "It runs step by step, and has stopped here.",
                }
            }
            @if !visit.can_act() {
            } @else if is_barred {
                p.muted { (icon("key")) " Your key has an agent's trust, so it cannot answer this." }
            } @else {
                @match pause.kind {
                    PauseKind::Input => (answer("Your answer", "Send answer")),
                    PauseKind::InDoubt => (form(html! { div.actions { button.primary name="rerun" value="1" { "Run it again" } } })),
                    PauseKind::Breakpoint => (form(html! { div.actions { button.primary name="go_on" value="1" { "Go on" } } })),
                    _ => {},
                }
                details.other {
                    summary { "Other choices" }
                    div.stack {
                        @if !matches!(pause.kind, PauseKind::Input | PauseKind::Breakpoint) { (answer("Its result", "Give this result")) }
                        (form(html! {
                            label.field { span.name { "Why it fails" } input name="fail" required; }
                            div.actions { button.danger { "Fail the step" } }
                        }))
                    }
                }
            }
        }
    }
}

fn schema_of(pause: &Pause) -> Value {
    pause
        .schema
        .clone()
        .unwrap_or_else(|| if pause.kind == PauseKind::Input { schema_form::any_text() } else { Value::Null })
}

/// With no `pause`, it resumes an execution that no process drives.
pub(super) async fn answer(visit: Visit) -> Result<Shown> {
    let (id, form) = (visit.required("id")?, &visit.query);
    let (fail, rerun) = (form.get("fail").map(String::from), form.get("rerun").is_some());
    let data = match form.get("pause").filter(|_| fail.is_none() && !rerun && form.get("go_on").is_none()) {
        Some(pause_id) => Some(data(&visit, id, pause_id).await?),
        None => None,
    };
    let resume = Resume::new(id).if_given(form.get("pause"), Resume::pause).answer(data, fail, rerun)?;
    let handle = visit.engine().start(resume).await?;
    tokio::time::timeout(SETTLING, handle.report()).await.ok().transpose()?;
    Ok(Shown::Redirect(session::own_page(form.get("back")).into()))
}

/// The schema comes from the engine and not from the form, which anyone could change.
async fn data(visit: &Visit, id: &str, pause_id: &str) -> Result<Json> {
    let pauses = visit.engine().pauses(id, Page::new().limit(usize::MAX)).await?.rows;
    let Some(pause) = pauses.iter().find(|pause| pause.pause_id == pause_id) else {
        let message = "this question has been answered or has expired, so this answer was not used";
        return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into())));
    };
    schema_form::read(&schema_of(pause), &visit.query).map_err(|error| invalid(error.message(), "correct the answer"))
}
