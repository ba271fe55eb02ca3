//! The page that a link to a question opens. Its token is all that it needs, and it shows nothing but that question.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{LinkedQuestion, Settled};
use arcrun_core::{Error, ErrorKind, Result, Resume};
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::parts::{icon, millis, sentence, time_as};
use super::query::Query;
use super::{layout, schema_form, session, values};
use crate::app::App;
use crate::call::Head;
use crate::respond::Refusal;

const ROOT: &str = "../ui/";
/// An answer that waits longer for a busy worker is only said to be stored.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn answer(app: Arc<App>, request: Request) -> Response {
    respond(&app, request).await.unwrap_or_else(|refusal| {
        let (title, body) = layout::problem(&refusal);
        layout::card_page(refusal.status, ROOT, title, &body)
    })
}

async fn respond(app: &App, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let head = Head::read(parts).await?;
    let token = head.path("token");
    let (engine, question) = app.engine.for_link(token).await?;
    let show = |status, body: Markup| {
        layout::card_page(status, ROOT, "A question for you", &html! { (asked(&question)) (body) })
    };
    let (form, _permit) = session::read_form(app, format!("links of {}", engine.namespace()), body).await?;
    let is_post = head.parts.method == Method::POST;
    if let Some(settled) = &question.settled {
        return Ok(show(if is_post { StatusCode::CONFLICT } else { StatusCode::OK }, outcome(settled, is_post)));
    }
    let schema = question.pause.schema.clone().unwrap_or_else(schema_form::any_text);
    let ask = |given: &Query, error: Option<&Error>| {
        html! {
            form.stack method="post" {
                @if let Some(error) = error { p #problem.problem role="alert" { (sentence(error.message())) } }
                (schema_form::fields(&schema, "Your answer", "Send answer", given))
            }
            @if let Some(at) = &question.pause.expires_at { p.muted.small { "Answer before " (time_as("full", millis(at))) "." } }
        }
    };
    if !is_post {
        return Ok(show(StatusCode::OK, ask(&Query::default(), None)));
    }
    let resume = Resume::new(&question.execution_id).pause(&question.pause.pause_id);
    let answered = async { engine.start(resume.answer(Some(schema_form::read(&schema, &form)?), None, false)?).await };
    match answered.await {
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(show(StatusCode::BAD_REQUEST, ask(&form, Some(&error)))),
        Err(error) => Err(error.into()),
        Ok(_) if tokio::time::timeout(LONGEST_WAIT, settling(app, token)).await.is_ok() => {
            Ok(Redirect::to(token).into_response())
        }
        Ok(_) => Ok(show(
            StatusCode::ACCEPTED,
            html! { p.callout.succeeded { (icon("succeeded")) "Your answer is stored." } },
        )),
    }
}

async fn settling(app: &App, token: &str) -> Result<()> {
    while app.engine.for_link(token).await?.1.settled.is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

fn asked(question: &LinkedQuestion) -> Markup {
    html! {
        p.muted.small { "A question from " strong { (question.workflow) } }
        h1.prompt { (question.pause.prompt.as_deref().unwrap_or("Your answer is needed.")) }
    }
}

fn outcome(settled: &Settled, is_too_late: bool) -> Markup {
    let at = time_as("full", millis(&settled.at));
    html! {
        @if is_too_late { p #problem.problem role="alert" { "This question was closed already, so this answer was not used." } }
        @if let Some(answer) = &settled.answer {
            div.callout.succeeded {
                (icon("succeeded"))
                div {
                    strong { "Answered" }
                    p {
                        @match &settled.by {
                            Some(by) if by.name.as_deref() == Some("link") && by.key_id.is_none() => "Through this link, on ",
                            Some(by) => { "By " (by) ", on " },
                            None => "On ",
                        }
                        (at) "."
                    }
                }
            }
            @match answer {
                Ok(data) => @match data.as_bool() {
                    Some(yes) => pre.value { @if yes { "Yes" } @else { "No" } },
                    None => (values::value(data, None)),
                },
                Err(error) => pre.value { "Refused: " (error) },
            }
        } @else {
            div.callout {
                (icon("cancelled"))
                div { strong { "No answer is needed any more" } p { "The question expired or was withdrawn on " (at) "." } }
            }
        }
    }
}
