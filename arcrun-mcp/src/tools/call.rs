//! One call of a tool, as every tool sees it.

use arcrun_components::Settings;
use arcrun_core::internal::Reply;
use arcrun_core::{Engine, Error, ErrorKind, Result, Workflow};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::broadcast;

use crate::arguments::Arguments;

pub(crate) struct Call<'a> {
    pub settings: &'a Settings,
    /// Takes the namespace whose workflows a tool has changed.
    pub changes: &'a broadcast::Sender<String>,
    pub engine: &'a Engine,
    pub context: &'a RequestContext<RoleServer>,
    pub arguments: Arguments,
}

impl Call<'_> {
    pub(super) fn cursor(&self) -> Option<&str> {
        self.arguments.text("cursor")
    }

    pub(super) fn limit(&self, default: usize) -> usize {
        self.arguments.number("limit").map_or(default, |limit| limit as usize)
    }

    /// The workflow of `yaml` or of `name`.
    pub(super) fn workflow(&self) -> Result<Workflow> {
        match (self.arguments.text("yaml"), self.arguments.text("name")) {
            (Some(yaml), None) => Ok(yaml.into()),
            (None, Some(name)) => Ok(Workflow::named(name)),
            _ => Err(Error::new(
                ErrorKind::Invalid,
                "the call must have exactly one of `yaml` and `name`",
                "give its text as `yaml`, or as `name` one from arcrun_list_workflows",
            )),
        }
    }
}

/// The reply to a call that changed nothing because it lacks `confirm`.
pub(super) fn unconfirmed(mut data: Value, what: String) -> Reply {
    data["confirm_required"] = true.into();
    Reply::new(data).hinting([format!("nothing has changed yet: to {what}, repeat this call with \"confirm\": true")])
}
