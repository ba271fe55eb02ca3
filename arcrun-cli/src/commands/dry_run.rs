//! `preview`, `retry --dry-run` and `test`.

use std::path::{Path, PathBuf};

use arcrun_core::internal::as_text;
use arcrun_core::{Error, ErrorKind, Preview, PreviewStep, Prospect, Retry};
use serde_json::{Value, json};

use super::context::{Cli, Outcome};
use super::inspect::key_cell;
use crate::arguments::Target;
use crate::files::{self, SourceFile, WORKFLOW_FILE};
use crate::output::{Refusal, Response, counted, inline, table, without_controls};

const TESTS_FILE: &str = "tests.yaml";
const TESTS_SUFFIX: &str = ".tests.yaml";

impl Cli<'_> {
    pub(super) async fn preview(&self, target: Target, read: bool) -> Outcome {
        let (run, file) = files::run_request(target, &self.engine).await?;
        let preview = if read { self.engine.preview_with_reads(run).await } else { self.engine.preview(run).await };
        let preview = preview.map_err(|error| Refusal::in_file(error, file.as_ref()))?;
        Ok(preview_response(json!(preview), &preview))
    }

    pub(super) async fn dry_run(&self, retry: Retry, file: Option<SourceFile>) -> Outcome {
        let preview = self.engine.preview_retry(retry).await.map_err(|error| Refusal::in_file(error, file.as_ref()))?;
        let count = |prospect| preview.steps.iter().filter(|step| step.status == prospect).count();
        let [reused, would_run, may_run] = [Prospect::Reused, Prospect::WouldRun, Prospect::MayRun].map(count);
        let note = format!(
            "{} would be reused, {would_run} would run, and {may_run} may run if their parameters change",
            counted(reused, "step")
        );
        let keys = preview.steps.iter().filter(|step| step.idempotency_key.is_some());
        let keys = keys
            .map(|step| format!("key of {}: {}", step.path, key_cell(step.idempotency_key.as_deref(), step.key_kept)));
        Ok(preview_response(json!(preview), &preview).noting(keys.chain([note])))
    }

    pub(super) async fn test(&self, paths: &[PathBuf]) -> Outcome {
        let (mut results, mut text, mut failed) = (Vec::new(), String::new(), 0);
        for path in paths {
            for (workflow, tests) in test_pairs(path)? {
                let (workflow, tests) = (SourceFile::read(&workflow)?, SourceFile::read(&tests)?);
                let plan = self
                    .engine
                    .compile(&workflow.text)
                    .await
                    .map_err(|error| Refusal::in_file(error, Some(&workflow)))?;
                for result in
                    self.engine.test(&plan, &tests.text).await.map_err(|error| Refusal::in_file(error, Some(&tests)))?
                {
                    text +=
                        &format!("{} {}: {}\n", if result.passed { "ok  " } else { "FAIL" }, plan.name(), result.name);
                    text.extend(
                        result
                            .problems
                            .iter()
                            .flat_map(|problem| problem.lines())
                            .map(|line| format!("       {line}\n")),
                    );
                    text.extend(result.warnings.iter().map(|warning| format!("       warning: {}\n", warning.message)));
                    failed += usize::from(!result.passed);
                    let mut row = json!(result);
                    row["file"] = tests.name.as_str().into();
                    results.push(row);
                }
            }
        }
        let (total, passed) = (counted(results.len(), "test"), results.len() - failed);
        let response =
            Response::new(json!({"tests": results, "passed": passed, "failed": failed}), without_controls(&text));
        match failed {
            0 => Ok(response.noting([format!("{total} passed")])),
            _ => Ok(response.failing(Error::new(
                ErrorKind::ExecutionFailed,
                format!("{failed} of {total} failed"),
                "read the differences, and fix the workflow or the test",
            ))),
        }
    }
}

fn preview_response(data: Value, preview: &Preview) -> Response {
    let row = |step: &PreviewStep| {
        let detail = match step.status {
            Prospect::WouldRun | Prospect::MayRun => step.input.to_string(),
            _ => step.error.clone().unwrap_or_else(|| inline(step.output.get("data").unwrap_or(&step.output))),
        };
        [step.path.clone(), step.component.clone(), as_text(&json!(step.status)).replace('_', " "), detail]
    };
    let key = preview.idempotency_key.iter().map(|key| format!("idempotency key: {key}"));
    let labels = preview.labels.iter().map(|(name, value)| format!("label: {name}={value}"));
    let notes = preview.steps.iter().flat_map(|step| step.notes.iter().map(|note| format!("{}: {note}", step.path)));
    let warnings = preview.warnings.iter().map(|warning| format!("warning: {}", warning.message));
    let failures = preview.failures.iter().map(|failure| format!("would fail at {}: {}", failure.path, failure.error));
    Response::new(data, table(["STEP", "COMPONENT", "STATUS", "PARAMETERS OR RESULT"], preview.steps.iter().map(row)))
        .noting(key.chain(labels).chain(notes).chain(warnings).chain(failures))
}

/// Each workflow at or under a path, with its tests: `workflow.yaml` has `tests.yaml`, and `x.yaml` has `x.tests.yaml`.
fn test_pairs(path: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let workflow_of = |tests: &Path| match tests.file_name()?.to_str()? {
        TESTS_FILE => Some(tests.with_file_name(WORKFLOW_FILE)),
        name => Some(tests.with_file_name(format!("{}.yaml", name.strip_suffix(TESTS_SUFFIX)?))),
    };
    if path.is_file() && workflow_of(path).is_none() {
        let own = path.with_extension(&TESTS_SUFFIX[1..]);
        return Ok(vec![(path.into(), if own.exists() { own } else { path.with_file_name(TESTS_FILE) })]);
    }
    let walk = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    let pairs: Vec<_> = walk.filter_map(|found| Some((workflow_of(found.path())?, found.into_path()))).collect();
    if pairs.is_empty() {
        let next = format!("put a {TESTS_FILE} beside a {WORKFLOW_FILE}, or an x{TESTS_SUFFIX} beside an x.yaml");
        return Err(Error::new(ErrorKind::NotFound, format!("there are no tests at `{}`", path.display()), next));
    }
    Ok(pairs)
}
