//! What a test expects, and how a run differs from it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::DryRunResult;
use crate::base::options::even_if_null;
use crate::base::{text, time};
use crate::model::Status;

/// A mapping in it may lack keys that the run has; all else must be equal.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expectation {
    status: Option<Status>,
    #[serde(deserialize_with = "even_if_null")]
    output: Option<Value>,
    /// The paths of the unhandled failures; none unless the test says so or expects the status `failed`.
    failures: Option<Vec<String>>,
    pauses: Option<Vec<String>>,
    /// The paths of the steps that are undone, in that order.
    undone: Option<Vec<String>>,
    /// The workflow that `on_failure` starts, or `null` for none.
    #[serde(deserialize_with = "even_if_null")]
    on_failure: Option<Value>,
    /// The workflow that `on_pause` starts, or `null` if no question starts one.
    #[serde(deserialize_with = "even_if_null")]
    on_pause: Option<Value>,
    labels: Option<Value>,
    /// The codes of the warnings.
    warnings: Option<Vec<String>>,
    /// What the workflow's own `idempotency_key` gives.
    idempotency_key: Option<String>,
    /// By path: parts of the step's row in the trace.
    steps: BTreeMap<String, Value>,
    #[serde(deserialize_with = "time::deserialize_duration")]
    elapsed: Option<Duration>,
}

impl Expectation {
    pub fn key_difference(&self, key: Option<String>) -> Option<String> {
        let expected = self.idempotency_key.as_ref().filter(|expected| Some(*expected) != key.as_ref())?;
        Some(format!("idempotency_key: expected {expected:?}, got {}", Value::from(key)))
    }

    pub fn differences(&self, result: &DryRunResult) -> Vec<String> {
        let (execution, mut found) = (&result.execution, Vec::new());
        let status = self.status.unwrap_or(if self.pauses.as_ref().is_some_and(|pauses| !pauses.is_empty()) {
            Status::Paused
        } else {
            Status::Succeeded
        });
        let pauses: Vec<_> = execution.pauses.iter().map(|pause| pause.path.as_str()).collect();
        if status != execution.status {
            let waiting =
                (!pauses.is_empty()).then(|| format!("nothing in `answers` is for {}", text::list(pauses.clone())));
            let cause = execution.error.clone().or(waiting).map(|cause| format!(" ({cause})"));
            return vec![format!("status: expected {status}, got {}{}", execution.status, cause.unwrap_or_default())];
        }
        let failures: Vec<_> = execution.failures.iter().map(|failure| failure.path.as_str()).collect();
        match (&self.failures, execution.failures.first()) {
            (Some(expected), _) => compare("failures", &expected.clone().into(), Some(&failures.into()), &mut found),
            (None, Some(first)) if status != Status::Failed => {
                found.push(format!("failures: expected none, got {} ({})", text::list(failures), first.error));
            }
            (None, _) => {}
        }
        if let Some(expected) = &self.pauses {
            compare("pauses", &expected.clone().into(), Some(&pauses.into()), &mut found);
        }
        if let Some(expected) = &self.undone {
            compare("undone", &expected.clone().into(), Some(&execution.undone.clone().into()), &mut found);
        }
        if let Some(expected) = &self.on_failure {
            compare("on_failure", expected, Some(&result.hook.clone().into()), &mut found);
        }
        if let Some(expected) = &self.on_pause {
            compare("on_pause", expected, Some(&result.pause_hook.clone().into()), &mut found);
        }
        if let Some(expected) = &self.labels {
            compare("labels", expected, Some(&result.labels.clone().into_iter().collect()), &mut found);
        }
        if let Some(expected) = &self.warnings {
            let codes = execution.warnings.iter().map(|warning| warning.code.as_str()).collect();
            compare("warnings", &expected.clone().into(), Some(&codes), &mut found);
        }
        if let Some(expected) = &self.output {
            compare("output", expected, Some(&execution.output), &mut found);
        }
        for (path, expected) in &self.steps {
            match result.steps.iter().find(|step| step.path == *path).and_then(|step| serde_json::to_value(step).ok()) {
                Some(step) => compare(&format!("steps.{path}"), expected, Some(&step), &mut found),
                None => found.push(format!(
                    "steps.{path}: no such step; the run has {}",
                    text::list(result.steps.iter().map(|step| &*step.path))
                )),
            }
        }
        let elapsed = time::between(0, result.elapsed);
        if let Some(expected) = self.elapsed.filter(|expected| *expected != elapsed) {
            found.push(format!(
                "elapsed: expected {}, got {}",
                time::show_duration(expected),
                time::show_duration(elapsed)
            ));
        }
        found
    }
}

fn compare(place: &str, expected: &Value, got: Option<&Value>, found: &mut Vec<String>) {
    let shown = |value: &Value| text::cut(&value.to_string(), 300);
    match (expected, got) {
        (Value::Object(expected), Some(Value::Object(got))) => {
            expected.iter().for_each(|(key, value)| compare(&format!("{place}.{key}"), value, got.get(key), found));
        }
        (Value::Array(expected), Some(Value::Array(got))) if expected.len() == got.len() => {
            for (index, (expected, got)) in expected.iter().zip(got).enumerate() {
                compare(&format!("{place}[{index}]"), expected, Some(got), found);
            }
        }
        (Value::String(expected), Some(Value::String(got))) if expected != got && expected.contains('\n') => {
            let lines = similar::TextDiff::from_lines(expected, got);
            found.push(format!(
                "{place}: the text differs\n{}",
                lines.unified_diff().header("expected", "got").to_string().trim_end()
            ));
        }
        (_, Some(got)) if got == expected => {}
        (_, Some(got)) => found.push(format!("{place}: expected {}, got {}", shown(expected), shown(got))),
        (_, None) => found.push(format!("{place}: expected {}, and there is no such key", shown(expected))),
    }
}
