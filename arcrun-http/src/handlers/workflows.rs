//! Checking and storing workflows.

use arcrun_core::internal::{IfGiven, Json, Reply};
use arcrun_core::{Result, Run, Workflow};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::call::{Call, invalid};
use crate::respond::{Outcome, reply};

pub(crate) async fn list(call: Call) -> Outcome {
    reply(Reply::list("workflows", &call.engine.workflows(call.head.page()?).await?))
}

pub(crate) async fn push(call: Call) -> Outcome {
    let pushed = call.engine.push(&yaml(&call)?).await?;
    let mut described = call.engine.describe_push(&pushed).await?;
    described = described.with("webhook_path", call.engine.workflow(&pushed.name).await?.webhook_path);
    reply(described)
}

pub(crate) async fn get(call: Call) -> Outcome {
    let name = call.head.path("name");
    reply(Reply::new(match call.head.number("version", 1..=u64::MAX)? {
        Some(version) => call.engine.workflow_version(name, version).await?,
        None => call.engine.workflow(name).await?,
    }))
}

pub(crate) async fn history(call: Call) -> Outcome {
    reply(Reply::list("versions", &call.engine.workflow_history(call.head.path("name"), call.head.page()?).await?))
}

pub(crate) async fn rollback(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        to: u64,
    }
    let Body { to } = call.body_as()?;
    reply(call.engine.describe_push(&call.engine.rollback(call.head.path("name"), to).await?).await?)
}

pub(crate) async fn delete(call: Call) -> Outcome {
    call.engine.delete_workflow(call.head.path("name")).await?;
    reply(Reply::new(json!({"name": call.head.path("name"), "deleted": true})))
}

pub(crate) async fn diff(call: Call) -> Outcome {
    let (name, diff) = (call.head.path("name"), call.engine.diff(&yaml(&call)?).await?);
    if diff.name != name {
        return Err(invalid(
            format!("the path names `{name}`, and the text `{}`", diff.name),
            "use the same name in both",
        )
        .into());
    }
    reply(Reply::new(diff))
}

pub(crate) async fn validate(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        yaml: String,
        #[serde(default)]
        unattended: bool,
    }
    let Body { yaml, unattended } = call.body_as()?;
    reply(Reply::new(call.engine.validate(&Run::new(yaml).unattended(unattended)).await?))
}

pub(crate) async fn preview(call: Call) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        yaml: Option<String>,
        name: Option<String>,
        #[serde(rename = "input")]
        _input: Option<IgnoredAny>,
        #[serde(default)]
        read: bool,
    }
    let (Body { yaml, name, read, .. }, input) = call.body_with("input")?;
    let run = run_of(yaml, name, input)?;
    reply(Reply::new(if read { call.engine.preview_with_reads(run).await? } else { call.engine.preview(run).await? }))
}

pub(super) fn run_of(yaml: Option<String>, name: Option<String>, input: Option<Json>) -> Result<Run> {
    let workflow = yaml.map(Workflow::from).or(name.map(Workflow::named));
    let workflow = workflow.ok_or_else(|| invalid("the body names no workflow", "give `yaml` or `name`"))?;
    Ok(Run::new(workflow).if_given(input.filter(|input| !input.is_null()), Run::json_input))
}

/// `{yaml}`, or the file itself under a YAML type.
fn yaml(call: &Call) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        yaml: String,
    }
    if call.has_type("yaml") { call.text().map(Into::into) } else { call.body_as().map(|Body { yaml }| yaml) }
}
