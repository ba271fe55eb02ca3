//! The timeline of an execution: a row for each step, with a bar for each attempt.
//!
//! Each `open=PATH` of the URL unfolds a loop or a child, and `open=PATH:N` shows its items from the Nth on. The path of a
//! step in a child begins with that of the step which runs the child.

use std::collections::BTreeMap;

use arcrun_core::internal::{AttemptSpan, Items, Timeline, TimelineRow, cut, now};
use arcrun_core::{Result, StepStatus};
use maud::{Markup, html};

use super::parts::{counted, duration, icon, mark, number};
use super::query::{Query, address};
use super::visit::Visit;

const MOST_OPEN_CHILDREN: usize = 16;
const DEEPEST_INDENT: usize = 6;

pub(super) struct Steps {
    pub timeline: Timeline,
    /// The page's, with what is unfolded spelt out.
    pub query: Query,
    id: String,
    open: BTreeMap<String, usize>,
    /// By the path of the step that runs each; `None` for one that has been removed.
    children: BTreeMap<String, Option<Timeline>>,
}

pub(super) async fn read(visit: &Visit, id: &str) -> Result<Steps> {
    let (engine, mut query) = (visit.engine(), visit.query.without(&["wait"]));
    let parse = |open: &str| match open.rsplit_once(':') {
        Some((path, first)) => (path.to_owned(), first.parse().unwrap_or(0)),
        None => (open.to_owned(), 0),
    };
    let mut open: BTreeMap<_, _> = query.all("open").map(parse).collect();
    let mut timeline = engine.timeline(id, &open).await?;
    // Until the viewer has chosen, the loop that most needs a look is unfolded.
    let folds = timeline.top.rows.iter().filter_map(|row| Some((row.items.as_ref()?.failed == 0, &row.path)));
    if let Some((_, path)) = folds.min_by_key(|(is_fine, _)| *is_fine).filter(|_| open.is_empty()) {
        (query, open) = (query.adding("open", path), [(path.clone(), 0)].into());
        timeline = engine.timeline(id, &open).await?;
    }
    let (mut children, mut unread) = (BTreeMap::new(), open_children(&timeline.top, "", &open));
    while let Some((path, child)) = unread.pop().filter(|_| children.len() < MOST_OPEN_CHILDREN) {
        let prefix = format!("{path}/");
        let own = open.iter().filter_map(|(path, first)| Some((path.strip_prefix(&prefix)?.to_owned(), *first)));
        let child = engine.timeline(&child, &own.collect()).await.ok();
        unread.extend(child.iter().flat_map(|child| open_children(&child.top, &prefix, &open)));
        children.insert(path, child);
    }
    Ok(Steps { timeline, query, id: id.into(), open, children })
}

/// The path of each unfolded step that runs a child, and the child's id.
fn open_children(items: &Items, prefix: &str, open: &BTreeMap<String, usize>) -> Vec<(String, String)> {
    let of_row = |row: &TimelineRow| {
        let own = row.child_id.clone().map(|child| (format!("{prefix}{}", row.path), child));
        let below = row.items.as_ref().map(|items| open_children(items, prefix, open));
        own.filter(|(path, _)| open.contains_key(path)).into_iter().chain(below.into_iter().flatten())
    };
    items.rows.iter().flat_map(of_row).collect()
}

/// Where in the tree rows are drawn.
#[derive(Clone, Copy)]
struct Place<'a> {
    execution_id: &'a str,
    prefix: &'a str,
    depth: usize,
}

struct Drawing<'a> {
    steps: &'a Steps,
    start: i64,
    end: i64,
}

pub(super) fn draw(steps: &Steps, is_finished: bool) -> Markup {
    let (start, top) = (steps.timeline.start, &steps.timeline.top);
    let drawing = Drawing { steps, start, end: if is_finished { steps.timeline.end } else { now() }.max(start + 1) };
    html! {
        @if top.rows.is_empty() { p.padded.muted { "No step has started yet." } } @else {
            div.timeline {
                div.step.ruler.muted aria-hidden="true" {
                    span {}
                    div.axis { span { "0" } span { (duration((drawing.end - start) / 2)) } span { (duration(drawing.end - start)) } }
                }
                (drawing.items(top, "", Place { execution_id: &steps.id, prefix: "", depth: 0 }))
            }
        }
    }
}

impl Drawing<'_> {
    /// The address with one fold changed. An `open` always stays, or the page would choose for itself again.
    fn with_fold(&self, path: &str, first: Option<usize>) -> String {
        let is_other = |open: &str| !open.is_empty() && open.rsplit_once(':').map_or(open, |(own, _)| own) != path;
        let rest = self.steps.query.keeping(|name, value| name != "open" || is_other(value));
        let open = first.map(|first| if first == 0 { path.into() } else { format!("{path}:{first}") });
        if open.is_none() && rest.get("open").is_some() { rest } else { rest.adding("open", &open.unwrap_or_default()) }
            .to("execution")
    }

    fn items(&self, items: &Items, path: &str, place: Place<'_>) -> Markup {
        let Items { shown, count, page_size, .. } = items;
        html! {
            @for row in &items.rows { (self.row(row, place)) }
            @if shown.len() < *count {
                div class={ "step paging depth-" (place.depth.min(DEEPEST_INDENT)) } {
                    div.name {
                        span.muted { (number(shown.start + 1)) "–" (number(shown.end)) " of " (number(*count)) }
                        @if shown.start > 0 { a href=(self.with_fold(path, Some(shown.start.saturating_sub(*page_size)))) { "Previous" } }
                        @if shown.end < *count { a href=(self.with_fold(path, Some(shown.end))) { "Next" } }
                    }
                }
            }
        }
    }

    fn row(&self, row: &TimelineRow, place: Place<'_>) -> Markup {
        let (query, path) = (&self.steps.query, format!("{}{}", place.prefix, row.path));
        let is_open = self.steps.open.contains_key(&path);
        let is_chosen =
            query.get("step") == Some(&row.path) && query.get("of").unwrap_or(&self.steps.id) == place.execution_id;
        let chosen = query.without(&["of"]).with("step", &row.path);
        let chosen = if place.prefix.is_empty() { chosen } else { chosen.with("of", place.execution_id) };
        let spans = || row.attempts.iter().copied().chain(row.items.as_ref().and_then(|items| items.span));
        let (start, end) =
            (spans().map(|span| span.start).min(), spans().map(|span| span.end.unwrap_or(self.end)).max());
        let whole = start.zip(end).map(|(start, end)| end - start);
        let below = Place { depth: place.depth + 1, ..place };
        html! {
            div class={ "step depth-" (place.depth.min(DEEPEST_INDENT)) } id={ "step-" (path) } aria-current=[is_chosen.then_some("true")] {
                div.name {
                    @if row.items.is_some() || row.child_id.is_some() {
                        a.fold href=(self.with_fold(&path, (!is_open).then_some(0))) aria-expanded=(is_open)
                            aria-label={ @if is_open { "Fold " } @else { "Unfold " } (row.path) } { (icon("next")) }
                    } @else { span.fold {} }
                    (mark(row.status))
                    a.whole.mono href=(chosen.to("execution")) title=(row.error.as_deref().map_or(row.path.clone(), |error| cut(error, 300))) data-row {
                        (row.path.rsplit('/').next().unwrap_or_default())
                    }
                    @if let Some(items) = &row.items {
                        span.tag { (counted(items.count, "item")) }
                        @if items.failed > 0 { span.tag.failed { (number(items.failed)) " failed" } }
                    }
                    @if row.attempts.len() > 1 { span.tag { (row.attempts.len()) " attempts" } }
                    @if row.is_reused { span.tag { "reused" } }
                    @if row.waits_for_limit { span.tag { "at a limit" } }
                }
                svg.track aria-hidden="true" {
                    @if let Some(span) = row.items.as_ref().and_then(|items| items.span) { (self.bar("beneath", span)) }
                    @for attempt in &row.attempts {
                        @let status = if attempt.has_failed { StepStatus::Failed } else if attempt.end.is_some() { StepStatus::Succeeded } else { row.status };
                        (self.bar(&status.to_string(), *attempt))
                    }
                }
                span.took.muted { (whole.map(duration).unwrap_or_default()) }
            }
            @if is_open {
                @if let Some(id) = &row.child_id { (self.child(&path, Place { execution_id: id, prefix: &format!("{path}/"), ..below })) }
                @if let Some(items) = &row.items { (self.items(items, &path, below)) }
            }
        }
    }

    fn child(&self, path: &str, place: Place<'_>) -> Markup {
        let child = self.steps.children.get(path).and_then(Option::as_ref);
        html! {
            div class={ "step paging depth-" (place.depth.min(DEEPEST_INDENT)) } {
                div.name {
                    span.muted { "The child " (child.map_or("cannot be shown here", |child| child.plan.name())) }
                    a href=(address("execution", "id", place.execution_id)) { "Open its page" }
                }
            }
            @if let Some(child) = child { (self.items(&child.top, place.prefix, place)) }
        }
    }

    fn bar(&self, class: &str, span: AttemptSpan) -> Markup {
        const LEAST: f64 = 0.6;
        let percent = |at: i64| ((at - self.start) as f64 / (self.end - self.start) as f64 * 100.0).clamp(0.0, 100.0);
        let left = percent(span.start).min(100.0 - LEAST);
        let width = (percent(span.end.unwrap_or(self.end)) - left).max(LEAST);
        html! { rect class=(class) x=(format!("{left:.2}%")) width=(format!("{width:.2}%")) y="4" height="10" rx="2" {} }
    }
}
