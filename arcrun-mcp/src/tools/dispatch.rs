//! Finds the tool that a call names, and runs it.

use arcrun_core::internal::{IfGiven, Json, Reply, suggest};
use arcrun_core::{Error, ErrorKind, Result, Workflow};

use super::call::Call;
use crate::arguments::Arguments;
use crate::catalog::{CATALOG, OLD_PREFIX, PREFIX, spec_of};
use crate::exposed::{self, Exposed};

impl Call<'_> {
    pub async fn dispatch(mut self, tool: &str, arguments: &Json) -> Result<Reply> {
        let Some(spec) = spec_of(tool) else { return self.run_exposed(tool, arguments).await };
        self.arguments = Arguments::read(spec, arguments)?;
        let reply = match spec.name.as_str() {
            "get_onboarding" => Ok(self.onboarding()),
            "list_components" => self.list_components(false).await,
            "list_recipes" => self.list_components(true).await,
            "search_components" => self.search_components().await,
            "get_component_contract" => self.contract().await,
            "search_examples" => Ok(self.search_examples()),
            "list_workflows" => self.list_workflows().await,
            "get_workflow" => self.get_workflow().await,
            "validate_yaml" => self.validate().await,
            "preview_workflow" => self.preview().await,
            "test_workflow" => self.test().await,
            "diff_workflow" => self.diff().await,
            "push_workflow" => self.push().await,
            "pause_schedule" => self.pause_schedule().await,
            "delete_workflow" => self.delete_workflow().await,
            "run_workflow" => self.run().await,
            "get_execution_progress" => self.progress().await,
            "get_execution_trace" => self.trace().await,
            "list_recent_executions" => self.recent_executions().await,
            "list_paused_executions" => self.paused_executions().await,
            "resume_execution" => self.resume().await,
            "retry_execution" => self.retry().await,
            "cancel_execution" => self.cancel().await,
            "send_event" => self.send_event().await,
            "list_limits" => self.list_limits().await,
            "put_file" => self.put_file().await,
            "publish_component" => self.publish_component().await,
            "create_recipe" | "create_auth_recipe" => self.create_recipe().await,
            "remove_component" => self.remove_component().await,
            "list_credentials" => self.list_credentials().await,
            "delete_credential" => self.delete_credential().await,
            "list_skills" => self.list_skills().await,
            "get_skill" => self.get_skill().await,
            "publish_skill" => self.publish_skill().await,
            "report_feedback" => self.report_feedback().await,
            "my_telemetry" => self.telemetry().await,
            "kbdb_search" => self.search_blocks().await,
            "kbdb_get_block" => self.get_block().await,
            _ => Err(unknown(tool)),
        };
        let renamed = tool.starts_with(OLD_PREFIX).then(|| format!("this tool is now called {PREFIX}{}", spec.name));
        Ok(reply.map_err(|error| error.if_given(renamed.clone(), Error::or))?.hinting(renamed))
    }

    async fn run_exposed(&self, tool: &str, arguments: &Json) -> Result<Reply> {
        let is_meant = |workflow: &Exposed| {
            workflow.tool_name() == tool || tool.strip_prefix(exposed::PREFIX) == Some(&workflow.0.name)
        };
        let workflow = Exposed::all(self.engine).await?.into_iter().find(is_meant).ok_or_else(|| unknown(tool))?;
        self.start_and_wait(
            arcrun_core::Run::new(Workflow::named(&workflow.0.name)).json_input(workflow.input(arguments)),
        )
        .await
    }
}

fn unknown(tool: &str) -> Error {
    let names: Vec<_> = CATALOG.iter().map(|spec| format!("{PREFIX}{}", spec.name)).collect();
    let next = match tool.starts_with(exposed::PREFIX) {
        true => "push it with `expose: true`, or run it by arcrun_run_workflow".into(),
        false => suggest(&tool.replace(OLD_PREFIX, PREFIX), names.iter().map(String::as_str)),
    };
    Error::new(ErrorKind::NotFound, format!("there is no tool `{tool}`"), next)
}

/// A name that is no tool's may be anything that the agent typed.
pub(crate) fn name_for_telemetry(tool: &str) -> String {
    match spec_of(tool) {
        Some(spec) => format!("{PREFIX}{}", spec.name),
        None if tool.starts_with(exposed::PREFIX) => format!("{}*", exposed::PREFIX),
        None => "unknown".into(),
    }
}
