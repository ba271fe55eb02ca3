//! `validate`, `graph`, and the commands on stored workflows.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use arcrun_core::{Author, DiagramFormat, Page, Run, TraceStep};
use serde_json::json;

use super::context::{Cli, Outcome};
use super::listing::PAGE_ROWS;
use crate::arguments::Format;
use crate::files::{self, SourceFile};
use crate::output::{Refusal, Response, counted, table};

impl Cli<'_> {
    pub(super) async fn validate(&self, path: &Path, unattended: bool) -> Outcome {
        let file = SourceFile::of_workflow(path)?;
        let plan = self
            .engine
            .validate(&Run::new(&file.text).unattended(unattended))
            .await
            .map_err(|error| Refusal::in_file(error, Some(&file)))?;
        self.printer.show_diagnostics(plan.diagnostics(), Some(&file));
        let (nodes, warnings) = (counted(plan.nodes().len(), "node"), counted(plan.diagnostics().len(), "warning"));
        Ok(Response::new(&plan, format!("{} is valid: {nodes}, {warnings}\n", plan.name())))
    }

    /// One step for each status that the steps of a node have, which is all that a diagram shows.
    async fn sample_steps(&self, id: &str) -> arcrun_core::Result<Vec<TraceStep>> {
        let (mut page, mut seen, mut steps) = (Page::new().limit(PAGE_ROWS), HashSet::new(), Vec::new());
        loop {
            let listing = self.engine.trace(id, page.clone()).await?;
            steps.extend(
                listing.rows.into_iter().filter(|step| seen.insert((step.node.clone(), step.status.to_string()))),
            );
            let Some(cursor) = listing.next_cursor else { return Ok(steps) };
            page = page.cursor(cursor);
        }
    }

    pub(super) async fn graph(&self, workflow: Option<String>, execution: Option<String>, format: Format) -> Outcome {
        let plan = match workflow.as_deref().map(files::workflow).transpose()? {
            Some((workflow, file)) => {
                self.engine.compile(workflow).await.map_err(|error| Refusal::in_file(error, file.as_ref()))?
            }
            None => self.engine.plan_of(execution.as_deref().unwrap_or_default()).await?,
        };
        let steps = match &execution {
            Some(id) => self.sample_steps(id).await?,
            None => Vec::new(),
        };
        let (name, format) = match format {
            Format::Mermaid => ("mermaid", DiagramFormat::Mermaid),
            Format::Dot => ("dot", DiagramFormat::Dot),
        };
        let diagram = plan.diagram(format, &steps);
        Ok(Response::new(json!({"format": name, "graph": diagram}), diagram))
    }

    /// Checks every file before it stores any.
    pub(super) async fn push(&self, paths: &[PathBuf]) -> Outcome {
        let files = paths.iter().map(|path| SourceFile::of_workflow(path)).collect::<Result<Vec<_>, _>>()?;
        for file in &files {
            self.engine.check_push(&file.text).await.map_err(|error| Refusal::in_file(error, Some(file)))?;
        }
        let (mut pushed, mut text, mut hints) = (Vec::new(), String::new(), Vec::new());
        for file in &files {
            pushed.push(self.engine.push(&file.text).await.map_err(|error| Refusal::in_file(error, Some(file)))?);
        }
        for (one, file) in pushed.iter_mut().zip(&files) {
            // A child or a hook that it lacked may have been in a later file.
            if let Ok(plan) = self.engine.compile(&*file.text).await {
                one.diagnostics.retain(|found| found.code != "unknown_workflow" || plan.diagnostics().contains(found));
            }
            self.printer.show_diagnostics(&one.diagnostics, Some(file));
            text += &format!(
                "{}: {} version {}\n",
                one.name,
                if one.changed { "stored as" } else { "unchanged at" },
                one.version
            );
            text.extend(one.next_tick.iter().map(|tick| format!("  its next tick is at {tick}\n")));
            text.extend(one.webhook_path.iter().map(|path| format!("  its webhook is at {path}\n")));
            hints.extend(self.engine.describe_push(one).await?.hints);
        }
        Ok(Response::list("workflows", pushed, text).hinting(hints))
    }

    pub(super) async fn workflows(&self, page: Page) -> Outcome {
        let listing = self.engine.workflows(page).await?;
        let cells = listing.rows.iter().map(|row| {
            [
                row.name.clone(),
                row.version.to_string(),
                row.pushed_at.clone(),
                row.description.clone().unwrap_or_default(),
            ]
        });
        let text = table(["NAME", "VERSION", "PUSHED", "DESCRIPTION"], cells);
        let hint = listing.rows.is_empty().then(|| "no workflow is stored; store one with `arcrun push FILE`".into());
        Ok(Response::list("workflows", listing, text).hinting(hint))
    }

    pub(super) async fn get(&self, name: &str, version: Option<u64>) -> Outcome {
        let stored = match version {
            Some(version) => self.engine.workflow_version(name, version).await?,
            None => self.engine.workflow(name).await?,
        };
        Ok(Response::new(&stored, &stored.yaml)
            .noting(stored.webhook_path.iter().map(|path| format!("its webhook: POST {path}"))))
    }

    pub(super) async fn history(&self, name: &str, page: Page) -> Outcome {
        let listing = self.engine.workflow_history(name, page).await?;
        let cells = listing.rows.iter().map(|row| {
            let agent = (row.author == Author::Agent).then(|| "(an agent)".into());
            let by = Vec::from_iter(row.pushed_by.clone().into_iter().chain(agent)).join(" ");
            [row.version.to_string(), row.pushed_at.clone(), by, row.description.clone().unwrap_or_default()]
        });
        let text = table(["VERSION", "PUSHED", "BY", "DESCRIPTION"], cells);
        Ok(Response::list("versions", listing, text))
    }

    pub(super) async fn rollback(&self, name: &str, to: u64) -> Outcome {
        let pushed = self.engine.rollback(name, to).await?;
        let text = match pushed.changed {
            true => format!("{name}: stored the text of version {to} as version {}\n", pushed.version),
            false => format!("{name}: unchanged at version {}\n", pushed.version),
        };
        Ok(Response::of(self.engine.describe_push(&pushed).await?, text))
    }

    pub(super) async fn diff(&self, path: &Path) -> Outcome {
        let file = SourceFile::of_workflow(path)?;
        let diff = self.engine.diff(&file.text).await.map_err(|error| Refusal::in_file(error, Some(&file)))?;
        let note = match diff.stored_version {
            None => format!("`{}` is not stored yet", diff.name),
            Some(version) if diff.changed => format!("compared with version {version} of `{}`", diff.name),
            Some(version) => format!("the same as version {version} of `{}`", diff.name),
        };
        Ok(Response::new(&diff, &diff.text).noting([note]))
    }

    pub(super) async fn delete(&self, name: &str) -> Outcome {
        self.engine.delete_workflow(name).await?;
        Ok(Response::new(json!({"name": name, "deleted": true}), format!("deleted {name}\n")))
    }
}
