//! Retrying one execution after a preview of what would be reused, and cancelling one.

use arcrun_core::{Preview, PreviewStep, Prospect, Result, Retry, Scope};
use maud::{Markup, html};

use super::inbox::SETTLING;
use super::parts::{counted, execution_link, number, sentence, words};
use super::query::{Query, address};
use super::visit::{Shown, Visit};

const LISTED: usize = 30;

fn request(visit: &Visit) -> Result<Retry> {
    Ok(Retry::new(visit.required("id")?).latest(visit.query.get("latest").is_some()))
}

pub(super) async fn preview(visit: Visit) -> Result<Shown> {
    let (engine, id, is_latest) = (visit.engine(), visit.required("id")?, visit.query.get("latest").is_some());
    let (report, (details, _)) = (engine.report(id).await?, engine.details_and_input(id).await?);
    let newer = engine
        .workflow(&report.workflow)
        .await
        .ok()
        .map(|stored| stored.version)
        .filter(|latest| Some(*latest) != details.version);
    let (own, preview) = (Query::default().with("id", id), engine.preview_retry(request(&visit)?).await);
    let body = html! {
        div.narrow { div.card {
            div.padded.stack { h1 { "Retry " (report.workflow) "?" } p { (execution_link(id)) } }
            @if let Some(latest) = newer {
                nav.tabs aria-label="Definition" {
                    a href=(own.to("retry")) aria-current=[(!is_latest).then_some("page")] { "As it ran" }
                    a href=(own.with("latest", "1").to("retry")) aria-current=[is_latest.then_some("page")] { "With version " (latest) }
                }
            }
            form.padded.stack method="post" action="retry" {
                (visit.query.hidden())
                @match &preview {
                    Ok(preview) => (prospects(preview)),
                    Err(error) => p.problem { (sentence(error.message())) },
                }
                div.actions { button.primary disabled[preview.is_err()] { "Retry" } a.button href=(own.to("execution")) { "Back" } }
            }
        } }
    };
    Ok(Shown::still("executions", "Retry", body))
}

fn prospects(preview: &Preview) -> Markup {
    let of = |wanted: &[Prospect]| Vec::from_iter(preview.steps.iter().filter(|step| wanted.contains(&step.status)));
    let (calls, reused) = (of(&[Prospect::WouldRun, Prospect::MayRun, Prospect::Failed]), of(&[Prospect::Reused]));
    let list = |steps: &[&PreviewStep]| {
        html! {
            ul.plain {
                @for step in steps.iter().take(LISTED) {
                    li {
                        code { (step.path) } " " span.muted { (step.component) }
                        @if step.status == Prospect::MayRun { " " span.tag { "if its input changes" } }
                        @if step.key_kept { " " span.tag { "keeps its idempotency key" } }
                        @if let Some(error) = &step.error { p.failed.small { "It would fail: " (words(error)) } }
                    }
                }
                @if steps.len() > LISTED { li.muted { "and " (number(steps.len() - LISTED)) " more" } }
            }
        }
    };
    html! {
        h2 { (counted(calls.len(), "step")) " would run" }
        (list(&calls))
        @if reused.is_empty() { p.muted { "No earlier result would be reused." } } @else {
            details.other { summary { (counted(reused.len(), "step")) " would be reused" } (list(&reused)) }
        }
        p.muted.small { "Steps that touch nothing outside are worked out again, and are not listed." }
    }
}

pub(super) async fn retry(visit: Visit) -> Result<Shown> {
    let handle = visit.engine().start(request(&visit)?).await?;
    tokio::time::timeout(SETTLING, handle.report()).await.ok().transpose()?;
    Ok(Shown::Redirect(address("execution", "id", visit.required("id")?)))
}

pub(super) async fn confirm_cancel(visit: Visit) -> Result<Shown> {
    let id = visit.required("id")?;
    let body = html! {
        div.narrow { form.card.padded.stack method="post" action="cancel" {
            h1 { "Cancel " (visit.engine().report(id).await?.workflow) "?" }
            p { (execution_link(id)) }
            p { "Its steps stop, its questions close, its children are cancelled, and its undos run. You can retry it later." }
            input type="hidden" name="id" value=(id);
            @if visit.viewer.scope == Scope::Full { label.option { input type="checkbox" name="no_undo" value="1"; "Run no undo" } }
            div.actions { button.danger { "Cancel the execution" } a.button href=(address("execution", "id", id)) { "Back" } }
        } }
    };
    Ok(Shown::still("executions", "Cancel", body))
}

pub(super) async fn cancel(visit: Visit) -> Result<Shown> {
    let (engine, id) = (visit.engine(), visit.required("id")?);
    match visit.query.get("no_undo") {
        Some(_) => engine.cancel_without_undo(id).await?,
        None => engine.cancel(id).await?,
    };
    Ok(Shown::Redirect(address("execution", "id", id)))
}
