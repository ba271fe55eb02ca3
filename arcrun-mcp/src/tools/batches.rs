//! Retrying or cancelling all the executions that fit a filter.

use arcrun_core::internal::{Json, Reply};
use arcrun_core::{Batch, Error, ErrorKind, ExecutionFilter, Result};
use serde_json::json;

use super::call::{Call, unconfirmed};

const SHOWN_IDS: usize = 20;

/// `arguments` are those of the tool that lists executions. Some clients send an empty text for what they leave out.
pub(super) fn filter_of(arguments: &Json) -> Result<ExecutionFilter> {
    let mut parts = arguments
        .members()
        .filter(|(name, value)| !matches!(&**name, "limit" | "cursor") && !value.as_text().is_empty());
    parts.try_fold(ExecutionFilter::new(), |filter, (name, value)| filter.with_json(own_name(&name), &value))
}

fn own_name(argument: &str) -> &str {
    if argument == "name" { "workflow" } else { argument }
}

impl Call<'_> {
    /// The filter of `all`, or `None` for a call on one execution.
    pub(super) fn all(&self) -> Result<Option<ExecutionFilter>> {
        let refuse = |message| {
            Err(Error::new(ErrorKind::Invalid, message, "give `execution_id` for one execution, or a filter as `all`"))
        };
        match (self.arguments.text("execution_id"), self.arguments.exact.get("all")) {
            (Some(_), None) => Ok(None),
            (None, Some(_)) if self.arguments.text("yaml").is_some() => {
                refuse("`all` takes no `yaml`; push it, and set `latest`")
            }
            (None, Some(all)) => all
                .members()
                .try_fold(ExecutionFilter::new(), |filter, (name, value)| filter.narrowed(own_name(&name), &value))
                .map(Some),
            _ => refuse("the call must have exactly one of `execution_id` and `all`"),
        }
    }

    pub(super) async fn run_batch(&self, batch: Batch, verb: &str) -> Result<Reply> {
        let dry_run = self.arguments.flag("dry_run") || !self.arguments.flag("confirm");
        let handle = self.engine.start_batch(batch.dry_run(dry_run)).await?;
        let _ = tokio::time::timeout_at(self.deadline(25_000), handle.clone().wait()).await;
        let mut report = handle.report();
        report.execution_ids.truncate(SHOWN_IDS);
        Ok(match dry_run {
            true => unconfirmed(json!(report), format!("{verb} the executions that fit, which are {}", report.count)),
            false => Reply::new(report).hinting(["see how they stand with arcrun_list_recent_executions"]),
        })
    }
}
