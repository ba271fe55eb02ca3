//! Checking, previewing, testing and storing workflows.

use arcrun_core::internal::{IfGiven, Reply};
use arcrun_core::{Error, ErrorKind, Result, Run, StoredWorkflow};
use serde_json::json;

use super::call::{Call, unconfirmed};
use crate::bounds;
use crate::exposed::Exposed;
use crate::wording::call;

impl Call<'_> {
    pub(super) async fn list_workflows(&self) -> Result<Reply> {
        if self.arguments.flag("schedules") {
            return Ok(Reply::list("schedules", &bounds::page_of(self.engine.schedules().await?, self.cursor())?));
        }
        let page = bounds::page(self.cursor(), usize::MAX, |page| self.engine.workflows(page)).await?;
        let hint = match page.rows.is_empty() {
            true => "no workflow is stored yet; find one to start from with arcrun_search_examples",
            false => "read one with arcrun_get_workflow, or run it with arcrun_run_workflow",
        };
        Ok(Reply::list("workflows", &page).hinting([hint]))
    }

    pub(super) async fn get_workflow(&self) -> Result<Reply> {
        let name = self.arguments.required("name");
        if self.arguments.flag("history") {
            let versions = bounds::page(self.cursor(), 50, |page| self.engine.workflow_history(name, page)).await?;
            return Ok(Reply::list("versions", &versions)
                .hinting(["to go back to one, give `rollback_to` to arcrun_push_workflow"]));
        }
        let stored = match self.arguments.number("version") {
            Some(version) => self.engine.workflow_version(name, version).await?,
            None => self.engine.workflow(name).await?,
        };
        Ok(Reply::new(stored).hinting(["to change it, give the new text to arcrun_push_workflow"]))
    }

    pub(super) async fn validate(&self) -> Result<Reply> {
        let run = Run::new(self.arguments.required("yaml")).unattended(self.arguments.flag("unattended"));
        let plan = self.engine.validate(&run).await?;
        let warned =
            (!plan.diagnostics().is_empty()).then_some("it runs, but read the warnings in `diagnostics` first");
        let next = "see what it would do with arcrun_preview_workflow, or store it with arcrun_push_workflow";
        Ok(Reply::new(plan).hinting(warned).hinting([next]))
    }

    pub(super) fn run_request(&self) -> Result<Run> {
        let run = Run::new(self.workflow()?).if_given(self.arguments.exact.get("input"), Run::json_input);
        let headers = self.arguments.exact.get_or_null("headers");
        let run = headers.members().fold(run, |run, (name, value)| run.header(&name, &value.as_text()));
        let query = self.arguments.exact.get_or_null("query");
        Ok(query.members().fold(run, |run, (name, value)| run.query(&name, &value.as_text())))
    }

    pub(super) async fn preview(&self) -> Result<Reply> {
        let preview = match self.arguments.flag("read") {
            true => self.engine.preview_with_reads(self.run_request()?).await?,
            false => self.engine.preview(self.run_request()?).await?,
        };
        let hint = match preview.failures.is_empty() {
            true => "nothing was changed; store it with arcrun_push_workflow, and run it with arcrun_run_workflow",
            false => {
                "fix what `failures` lists, and call arcrun_preview_workflow again; but keep a failure that is meant, \
                 if its step's `notes` say that a run may not come to it"
            }
        };
        Ok(Reply::new(preview).hinting([hint]))
    }

    pub(super) async fn test(&self) -> Result<Reply> {
        let mut results = self.engine.test(self.workflow()?, self.arguments.required("tests")).await?;
        // Failures come first, where no bound cuts them off.
        results.sort_by_key(|result| result.passed);
        let (total, failed) = (results.len(), results.iter().filter(|result| !result.passed).count());
        let reply = Reply::new(json!({"tests": results, "passed": total - failed, "failed": failed}));
        if failed == 0 {
            return Ok(reply.hinting(self.arguments.text("yaml").map(|_| "store it with arcrun_push_workflow")));
        }
        let next = "read the test's `problems`, fix the workflow or the test, and call arcrun_test_workflow again";
        Ok(reply.failing(Error::new(ErrorKind::ExecutionFailed, format!("{failed} of {total} tests failed"), next)))
    }

    pub(super) async fn diff(&self) -> Result<Reply> {
        let diff = self.engine.diff(self.arguments.required("yaml")).await?;
        let hint = diff.changed.then_some("store it with arcrun_push_workflow and \"confirm\": true");
        Ok(Reply::new(diff).hinting(hint))
    }

    pub(super) async fn push(&self) -> Result<Reply> {
        let yaml =
            &match (self.arguments.text("yaml"), self.arguments.text("name"), self.arguments.number("rollback_to")) {
                (Some(yaml), _, None) => yaml.into(),
                (None, Some(name), Some(version)) => self.engine.workflow_version(name, version).await?.yaml,
                _ => {
                    let message = "arcrun_push_workflow needs `yaml`, or else `name` and `rollback_to`";
                    return Err(Error::new(
                        ErrorKind::Invalid,
                        message,
                        "call arcrun_push_workflow again with the whole text as `yaml`",
                    ));
                }
            };
        if !self.arguments.flag("confirm") {
            match self.engine.diff(yaml).await {
                Ok(diff)
                    if diff.changed
                        && let Some(version) = diff.stored_version =>
                {
                    let what = format!("replace version {version} of `{}`", diff.name);
                    return Ok(unconfirmed(json!({"name": diff.name, "pushed": false, "diff": diff}), what));
                }
                // The push refuses what does not compile, and telemetry then knows of it.
                Err(error) if error.diagnostics().is_empty() => return Err(error),
                _ => {}
            }
        }
        let pushed = match self.arguments.number("rollback_to") {
            Some(version) => self.engine.rollback(self.arguments.required("name"), version).await?,
            None => self.engine.push(yaml).await?,
        };
        if pushed.changed {
            self.notify_tools_changed().await;
        }

        let schedule = pushed
            .next_tick
            .as_ref()
            .map(|_| "its schedule fires only while this server, `arcrun worker` or `arcrun serve` is up");
        let stored = self.engine.workflow(&pushed.name).await?;
        let required = stored.input_schema.as_ref().and_then(|schema| schema.get("required"));
        let input = required.map(|keys| format!(" and an `input` that has {keys}")).unwrap_or_default();
        let run = format!("run it with {}{input}", call("run_workflow", json!({"name": pushed.name})));
        let tool = stored.exposed.then(|| format!("it is also the tool {}", Exposed(stored.into()).tool_name()));
        let webhook = pushed
            .webhook_path
            .as_ref()
            .map(|_| "a POST to `webhook_path` on `arcrun serve` starts it with no key, so keep the path secret");
        Ok(self.engine.describe_push(&pushed).await?.hinting([run]).hinting(webhook).hinting(tool).hinting(schedule))
    }

    pub(super) async fn pause_schedule(&self) -> Result<Reply> {
        let name = self.arguments.required("name");
        let rows = if self.arguments.flag("resume") {
            self.engine.resume_schedule(name).await
        } else {
            self.engine.pause_schedule(name).await
        };
        Ok(Reply::list("schedules", &rows?.into()))
    }

    pub(super) async fn delete_workflow(&self) -> Result<Reply> {
        let StoredWorkflow { name, version, author, .. } =
            self.engine.workflow(self.arguments.required("name")).await?;
        if !self.arguments.flag("confirm") {
            let data = json!({"name": name, "deleted": false, "versions": version, "author": author});
            return Ok(unconfirmed(data, format!("remove `{name}` with its versions, its webhook and its schedule")));
        }
        self.engine.delete_workflow(&name).await?;
        self.notify_tools_changed().await;
        Ok(Reply::new(json!({"name": name, "deleted": true})))
    }

    /// A client of the older lifecycle is told on its session, and a newer client on its subscription.
    async fn notify_tools_changed(&self) {
        let _ = self.changes.send(self.engine.namespace().into());
        if self.context.meta.protocol_version().is_none() {
            let _ = self.context.peer.notify_tool_list_changed().await;
        }
    }
}
