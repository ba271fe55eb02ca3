//! The small pieces that pages share.

use std::collections::BTreeMap;
use std::fmt::Display;

use arcrun_core::NextAction;
use arcrun_core::internal::{cut, instant, now, rfc3339};
use maud::{Markup, html};

use super::query::{Query, address};

/// By its id in `assets/icons.svg`.
pub(super) fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#i-" (name) } {} } }
}

/// Of an execution or a step. Its shape tells it too, so colour is never all.
pub(super) fn mark(status: impl Display) -> Markup {
    html! { span class={ "mark " (status) } role="img" aria-label=(status) title=(status) { (icon(&status.to_string())) } }
}

pub(super) fn badge(status: impl Display) -> Markup {
    html! { span class={ "badge " (status) } { (icon(&status.to_string())) (capitalized(&status.to_string())) } }
}

pub(super) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A message of the engine, with what stands in backticks as code.
pub(super) fn words(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (place, part) in text.split(|c| c == '`' && is_paired).enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub(super) fn sentence(text: &str) -> Markup {
    html! { (words(&capitalized(text))) @if !text.ends_with(['.', '!', '?', '。']) { "." } }
}

/// `None` for a step that a page has a link or a button for.
pub(super) fn advice(action: &NextAction) -> Option<Markup> {
    match action {
        NextAction::Advice(advice) if advice != crate::call::SEE_ROUTES => Some(sentence(advice)),
        NextAction::StartWorker => Some(sentence("start one with `arcrun worker` or `arcrun serve`")),
        NextAction::AllowProgram(name) => Some(sentence(&format!("start the server with `--allow-exec {name}`"))),
        NextAction::AskPerson { .. } => Some(sentence("ask somebody whose key has the scope `full`")),
        _ => None,
    }
}

pub(super) fn millis(time: &str) -> i64 {
    instant(time).map_or(0, |at| at.as_millisecond())
}

/// In UTC, until the script puts it into the viewer's words and zone. `style` is `relative`, `full`, `clock` or `day`.
pub(super) fn time_as(style: &str, at: i64) -> Markup {
    let written = rfc3339(at);
    let short = written.get(..19).unwrap_or_default().replace('T', " ");
    html! { time datetime=(written) data-style=(style) { (short) " UTC" } }
}

pub(super) fn time(written: &str) -> Markup {
    time_as("relative", millis(written))
}

/// To two figures or so.
pub(super) fn duration(millis: i64) -> String {
    let (seconds, minutes, hours) = (millis / 1_000, millis / 60_000, millis / 3_600_000);
    match millis {
        ..1 => "<1 ms".into(),
        1..1_000 => format!("{millis} ms"),
        1_000..10_000 => format!("{}.{} s", seconds, millis % 1_000 / 100),
        10_000..60_000 => format!("{seconds} s"),
        60_000..3_600_000 => format!("{minutes} min {} s", seconds % 60),
        3_600_000..86_400_000 => format!("{hours} h {} min", minutes % 60),
        _ => format!("{} d {} h", hours / 24, hours % 24),
    }
}

/// Up to now, if it has no end.
pub(super) fn elapsed(start: &str, end: Option<&str>) -> String {
    duration(end.map_or_else(now, millis) - millis(start))
}

pub(super) fn number(count: impl TryInto<u64>) -> String {
    let digits = count.try_into().unwrap_or(0).to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub(super) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub(super) fn execution_link(id: &str) -> Markup {
    html! { a.mono href=(address("execution", "id", id)) title=(id) { (cut(id, 40)) } }
}

pub(super) fn labels(labels: &BTreeMap<String, String>) -> Markup {
    html! {
        @for (name, value) in labels {
            a.chip href=(address("executions", "label", &format!("{name}={value}"))) title={ (name) "=" (value) } {
                span.muted { (name) } (cut(value, 40))
            }
        }
    }
}

pub(super) fn heading(title: &str, about: &str, actions: Markup) -> Markup {
    html! { header.heading { div { h1 { (title) } p.muted { (about) } } div.actions { (actions) } } }
}

pub(super) fn empty(picture: &str, title: &str, next: &str) -> Markup {
    html! { div.empty { (icon(picture)) h2 { (title) } p.muted { (words(next)) } } }
}

pub(super) fn pager(page: &str, query: &Query, next_cursor: Option<&str>, onward: &str) -> Markup {
    html! {
        @if query.get("cursor").is_some() || next_cursor.is_some() {
            nav.pager aria-label="Pages" {
                @if query.get("cursor").is_some() { a.button href=(query.without(&["cursor"]).to(page)) { "First page" } }
                @if let Some(cursor) = next_cursor {
                    a.button rel="next" href=(query.with("cursor", cursor).to(page)) { (onward) (icon("next")) }
                }
            }
        }
    }
}
