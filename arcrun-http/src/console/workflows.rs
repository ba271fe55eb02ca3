//! The stored workflows: their graphs, texts and versions, and a form to run each.

use arcrun_core::internal::cut;
use arcrun_core::{Author, ExecutionFilter, Page, Result, Run, Scope, StoredWorkflow, Workflow};
use futures_util::future::try_join_all;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::parts::{empty, heading, icon, pager, time};
use super::query::{Query, address};
use super::visit::{Shown, Visit};
use super::{graph, schema_form};

const RECENT_RUNS: usize = 12;
const SHOWN_LINES: usize = 5_000;

pub(super) async fn list(visit: Visit) -> Result<Shown> {
    let (engine, listing) = (visit.engine(), visit.engine().workflows(visit.page(50)).await?);
    let recent = |name: &str| engine.executions(ExecutionFilter::new().workflow(name), Page::new().limit(RECENT_RUNS));
    let runs = try_join_all(listing.rows.iter().map(|row| recent(&row.name))).await?;
    let body = html! {
        (heading("Workflows", "What has been pushed, with the latest runs of each.", html! {}))
        div.card {
            @if listing.rows.is_empty() { (empty("workflows", "No workflow is stored", "Store one with `arcrun push FILE`.")) }
            ul.rows {
                @for (row, runs) in listing.rows.iter().zip(&runs) {
                    li.run {
                        div.what {
                            a.whole href=(address("workflow", "name", &row.name)) title=(row.name) data-row { (row.name) }
                            span.muted.clipped { (cut(row.description.as_deref().unwrap_or("No description"), 200)) }
                        }
                        div.how.recent {
                            @for run in runs.rows.iter().rev() {
                                a class=(run.status) href=(address("execution", "id", &run.execution_id)) title=(run.status)
                                    aria-label=(run.status) tabindex="-1" {}
                            }
                            @if runs.rows.is_empty() { span.muted { "No runs" } }
                        }
                        div.when { span { "Version " (row.version) } span.muted { (time(&row.pushed_at)) } }
                    }
                }
            }
        }
        (pager("workflows", &visit.query, listing.next_cursor.as_deref(), "More"))
    };
    Ok(Shown::live("workflows", "Workflows", body))
}

pub(super) async fn show(visit: Visit) -> Result<Shown> {
    let stored = visit.engine().workflow(visit.required("name")?).await?;
    let (own, tab) = (Query::default().with("name", &stored.name), visit.query.get("tab").unwrap_or("overview"));
    let body = html! {
        nav.crumbs aria-label="Breadcrumb" { a href="workflows" { "Workflows" } (icon("next")) span { "Version " (stored.version) } }
        (heading(&stored.name, stored.description.as_deref().unwrap_or_default(), html! {
            a.button href=(address("executions", "workflow", &stored.name)) { (icon("executions")) "Its executions" }
        }))
        div.card {
            nav.tabs aria-label="Views" {
                @for (id, name) in [("overview", "Overview"), ("text", "Text"), ("versions", "Versions")] {
                    a href=(own.with("tab", id).to("workflow")) aria-current=[(id == tab).then_some("page")] { (name) }
                }
            }
            @match tab {
                "text" => (text(&visit, &stored).await?),
                "versions" => (versions(&visit, &stored).await?),
                _ => (graph::of_workflow(&visit.engine().sketch(&stored.yaml))),
            }
        }
        @if !matches!(tab, "text" | "versions") { (ways_to_start(&visit, &stored)) }
    };
    Ok(Shown::still("workflows", &stored.name, body))
}

fn input_schema(stored: &StoredWorkflow) -> Value {
    let schema =
        stored.input_schema.clone().filter(|schema| schema["properties"].is_object() || schema["type"] != "object");
    schema.unwrap_or(json!({"default": {}}))
}

fn ways_to_start(visit: &Visit, stored: &StoredWorkflow) -> Markup {
    html! {
        div.columns {
            @if visit.can_act() {
                section.card {
                    h2.title { "Run it" }
                    form.padded.stack method="post" action="run" {
                        (Query::default().with("name", &stored.name).with("version", &stored.version.to_string()).hidden())
                        (schema_form::fields(&input_schema(stored), "Input", "Run", &Query::default()))
                    }
                }
            }
            @if let Some(path) = &stored.webhook_path {
                section.card {
                    h2.title { "Webhook" }
                    div.padded.stack {
                        p.muted { "A POST to this path starts it with no key, so keep the path secret." }
                        details.other { summary { "Show the path" } pre.value { (path) } }
                    }
                }
            }
        }
    }
}

async fn text(visit: &Visit, latest: &StoredWorkflow) -> Result<Markup> {
    let version = visit.number("version")?.unwrap_or(latest.version);
    let yaml = visit.engine().workflow_version(&latest.name, version).await?.yaml;
    Ok(html! {
        @if version != latest.version { p.toolbar.muted { "This is version " (version) ". The latest is " (latest.version) "." } }
        (listing(&yaml, "numbered", |line| if line.trim_start().starts_with('#') { "muted" } else { "" }))
    })
}

fn listing(text: &str, class: &str, class_of: impl Fn(&str) -> &'static str) -> Markup {
    html! {
        pre class={ "listing " (class) } tabindex="0" {
            @for line in text.lines().take(SHOWN_LINES) { span class=(class_of(line)) { (line) "\n" } }
        }
        @if text.lines().nth(SHOWN_LINES).is_some() { p.more.muted { "The rest is left out. " code { "arcrun get" } " prints it all." } }
    }
}

async fn versions(visit: &Visit, latest: &StoredWorkflow) -> Result<Markup> {
    let (engine, name) = (visit.engine(), &latest.name);
    let (history, chosen) =
        (engine.workflow_history(name, visit.page(20)).await?, visit.number("version")?.unwrap_or(latest.version));
    let is_latest = chosen == latest.version;
    let (from, to) = if is_latest { (chosen.saturating_sub(1).max(1), chosen) } else { (latest.version, chosen) };
    let diff = engine.diff_versions(name, from, to).await?.text;
    let class_of = |line: &str| match line.as_bytes().first() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b'@' | b'\\') => "muted",
        _ => "",
    };
    Ok(html! {
        div.versions {
            div {
                ul.rows {
                    @for row in &history.rows {
                        li.run aria-current=[(row.version == chosen).then_some("true")] {
                            div.what {
                                a.whole href=(visit.query.with("version", &row.version.to_string()).to("workflow")) data-row { "Version " (row.version) }
                                span.muted {
                                    (time(&row.pushed_at))
                                    @if let Some(by) = &row.pushed_by { " by " (by) }
                                    @if row.author == Author::Agent { " (an agent)" }
                                }
                            }
                            @if row.version == latest.version { span.tag { "latest" } }
                        }
                    }
                }
                (pager("workflow", &visit.query, history.next_cursor.as_deref(), "Older"))
            }
            div {
                div.toolbar {
                    @if from == to { span.muted { "This is its only version." } }
                    @else if is_latest { span { "What version " (to) " changed" } }
                    @else { span { "What a rollback to version " (to) " would change" } }
                    @if !is_latest && visit.can_act() {
                        form method="post" action="rollback" {
                            (Query::default().with("name", name).with("to", &to.to_string()).hidden())
                            button.primary title=[(visit.viewer.scope == Scope::Full).then_some("The new version runs with your trust")] {
                                "Roll back to version " (to)
                            }
                        }
                    }
                }
                @if from != to && diff.is_empty() { p.padded.muted { "The two have the same text." } }
                (listing(diff.splitn(3, '\n').nth(2).unwrap_or_default(), "diff", class_of))
            }
        }
    })
}

/// The form is read by the schema that it was made from, since a push may have moved the fields since.
pub(super) async fn run(visit: Visit) -> Result<Shown> {
    let (engine, name) = (visit.engine(), visit.required("name")?);
    let shown = match visit.number("version")? {
        Some(version) => engine.workflow_version(name, version).await?,
        None => engine.workflow(name).await?,
    };
    let input = schema_form::read(&input_schema(&shown), &visit.query)?;
    let handle = engine.start(Run::new(Workflow::named(name)).json_input(input)).await?;
    Ok(Shown::Redirect(address("execution", "id", handle.id())))
}

pub(super) async fn rollback(visit: Visit) -> Result<Shown> {
    let pushed = visit.engine().rollback(visit.required("name")?, visit.number("to")?.unwrap_or(0)).await?;
    Ok(Shown::Redirect(Query::default().with("name", &pushed.name).with("tab", "versions").to("workflow")))
}
