//! What stands around every page, and the files that pages load.

use std::sync::LazyLock;

use arcrun_core::internal::{as_text, short_hex};
use arcrun_core::{ErrorKind, NextAction};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use serde_json::json;

use super::parts::{advice, icon, sentence};
use super::query::address;
use super::visit::{View, Viewer};
use crate::respond::Refusal;

const ASSETS: [(&str, &str, &str); 5] = [
    ("base.css", "text/css; charset=utf-8", include_str!("assets/base.css")),
    ("pages.css", "text/css; charset=utf-8", include_str!("assets/pages.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icons.svg", "image/svg+xml", include_str!("assets/icons.svg")),
    ("logo.svg", "image/svg+xml", include_str!("assets/logo.svg")),
];
/// In the address of each asset, so that a browser can keep it for good.
static VERSION: LazyLock<String> = LazyLock::new(|| short_hex(&ASSETS));

const SECTIONS: [(&str, &str); 6] = [
    ("executions", "Executions"),
    ("inbox", "Inbox"),
    ("workflows", "Workflows"),
    ("schedules", "Schedules"),
    ("workers", "Workers"),
    ("limits", "Limits"),
];

pub(super) async fn asset(Path(name): Path<String>) -> Response {
    let Some((_, media_type, text)) = ASSETS.into_iter().find(|(own, ..)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers =
        [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=31536000"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, text).into_response()
}

/// `root` leads from the page to the console's folder.
fn document(status: StatusCode, root: &str, title: &str, body: &Markup) -> Response {
    let asset = |name| format!("{root}assets/{name}?v={}", *VERSION);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (title) " · arcrun" }
                link rel="icon" href=(asset("logo.svg"));
                link rel="stylesheet" href=(asset("base.css"));
                link rel="stylesheet" href=(asset("pages.css"));
                script type="module" src=(asset("console.js")) {}
            }
            body { (maud::PreEscaped(ASSETS[3].2)) (body) }
        }
    };
    (status, Html(page.into_string())).into_response()
}

fn brand() -> Markup {
    html! { span.brand { (icon("logo")) span { "arcrun" } } }
}

pub(super) fn page(status: StatusCode, viewer: &Viewer, view: &View) -> Response {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        div #app {
            header.side {
                a href="executions" { (brand()) }
                nav aria-label="Sections" {
                    @for (page, name) in SECTIONS {
                        a href=(page) aria-current=[(page == view.section).then_some("page")] {
                            (icon(page)) span { (name) }
                        }
                    }
                }
                div.viewer {
                    div {
                        strong title="The namespace" { (viewer.engine.namespace()) }
                        @match &viewer.key {
                            Some(key) => span.muted {
                                @if key.label.is_empty() { "key" } @else { (key.label) }
                                " · " (as_text(&json!(key.scope)))
                            },
                            None => span.muted { "local store" },
                        }
                    }
                    @if viewer.key.is_some() {
                        form method="post" action="sign-out" {
                            button.quiet title="Sign out" aria-label="Sign out" { (icon("leave")) }
                        }
                    }
                }
            }
            main #main tabindex="-1" data-watch=[&view.watch] { (view.body) }
        }
        p #offline role="status" { "The server does not answer. This page is not up to date, and keeps trying." }
    };
    document(status, "", &view.title, &body)
}

/// A page of one card, for somebody who is not signed in.
pub(super) fn card_page(status: StatusCode, root: &str, title: &str, content: &Markup) -> Response {
    document(status, root, title, &html! { main #main.alone { (brand()) div.card.padded.stack { (content) } } })
}

pub(super) fn problem(Refusal { error, .. }: &Refusal) -> (&'static str, Markup) {
    let title = match error.kind() {
        ErrorKind::NotFound => "Not found",
        ErrorKind::Forbidden => "Not allowed",
        ErrorKind::StoreUnavailable => "The store does not answer",
        _ => "That did not work",
    };
    let body = html! {
        h1 { (title) }
        div #problem role="alert" {
            p { (sentence(error.message())) }
            @for diagnostic in error.diagnostics().iter().skip(1).take(10) { p.small { (diagnostic) } }
            @for next in error.next_actions().iter().filter_map(advice) { p.muted { (next) } }
        }
    };
    (title, body)
}

pub(super) fn refusal(viewer: Option<&Viewer>, refusal: Refusal) -> Response {
    let (title, body) = problem(&refusal);
    let Some(viewer) = viewer else { return card_page(refusal.status, "", title, &body) };
    let (onward, words) = match refusal.error.next_actions() {
        [NextAction::Status(id) | NextAction::Trace(id) | NextAction::Resume(id), ..] => {
            (address("execution", "id", id), "Open the execution")
        }
        [NextAction::ListWorkflows, ..] => ("workflows".into(), "See the workflows"),
        _ => ("executions".into(), "See the executions"),
    };
    let body = html! { div.empty { (icon("failed")) (body) a.button href=(onward) { (words) } } };
    page(refusal.status, viewer, &View { title: title.into(), section: "", watch: None, body })
}
