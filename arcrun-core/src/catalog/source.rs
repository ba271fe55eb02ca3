//! The ways in which a caller names a workflow.

use super::StoredWorkflow;
use crate::plan::Plan;

/// A workflow to run: YAML text (from any string), a [`Plan`], or the name of a stored one.
#[derive(Debug, Clone)]
pub struct Workflow(pub(super) Given);

#[derive(Debug, Clone)]
pub(super) enum Given {
    Yaml(String),
    Plan(Plan),
    Name(String),
    Function(String),
    /// A version that has been read and checked.
    Stored(Box<StoredWorkflow>),
}

impl Workflow {
    /// The latest version that was pushed under this name.
    pub fn named(name: impl Into<String>) -> Self {
        Self(Given::Name(name.into()))
    }

    /// The one that runs this durable function alone, even if a pushed workflow has its name.
    #[doc(hidden)]
    pub fn of_function(id: String) -> Self {
        Self(Given::Function(id))
    }

    pub(crate) fn stored(version: StoredWorkflow) -> Self {
        Self(Given::Stored(version.into()))
    }
}

impl From<String> for Workflow {
    fn from(yaml: String) -> Self {
        Self(Given::Yaml(yaml))
    }
}

impl From<&str> for Workflow {
    fn from(yaml: &str) -> Self {
        String::from(yaml).into()
    }
}

impl From<&String> for Workflow {
    fn from(yaml: &String) -> Self {
        yaml.clone().into()
    }
}

impl From<&Plan> for Workflow {
    fn from(plan: &Plan) -> Self {
        Self(Given::Plan(plan.clone()))
    }
}
