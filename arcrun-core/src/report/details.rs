//! What an execution was given, by whom and when.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Reports;
use crate::base::json::Json;
use crate::base::time;
use crate::model::{Actor, Error, ErrorKind, Result};
use crate::replay;

/// What an execution was given, by whom and when.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Details {
    /// Its input, with the defaults of its schema.
    pub input: Value,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// The version of its workflow; `None` if that was not pushed.
    pub version: Option<u64>,
    /// When it started, in RFC 3339.
    pub created_at: String,
    /// When it last changed, in RFC 3339.
    pub updated_at: String,
    /// When it ended, in RFC 3339.
    pub finished_at: Option<String>,
    /// Who started it, or its parent.
    pub started_by: Actor,
    /// How often it has been retried.
    pub retries: u32,
    /// The execution whose child it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
}

impl Reports<'_> {
    /// The input is apart, and still text.
    pub async fn details_and_input(self, id: &str) -> Result<(Details, Json)> {
        let entry = self.store.entry(id).await?;
        let state = match entry.status.is_finished() {
            true => replay::definition(self.store, &entry).await?.into(),
            false => self.state(&entry).await?,
        };
        let (began, updated_at) = (&state.origin.began, time::rfc3339(entry.updated_at));
        let details = Details {
            input: Value::Null,
            labels: began.labels.clone(),
            version: state.program.sources.workflow.version,
            created_at: time::rfc3339(entry.created_at),
            finished_at: entry.status.is_finished().then(|| updated_at.clone()),
            updated_at,
            started_by: Actor::new(began.by, &began.client_info),
            retries: state.program.defined.generation,
            parent_id: began.parent.as_ref().map(|parent| parent.id.clone()),
        };
        Ok((details, state.origin.input.clone()))
    }

    pub async fn details(self, id: &str) -> Result<Details> {
        let (details, input) = self.details_and_input(id).await?;
        let input = self.budget.with_tree(&input.with_long_integers_as_text(), |tree| tree).map_err(|problem| {
            let message = format!("the input of execution `{id}` {problem}");
            Error::new(ErrorKind::LimitExceeded, message, "raise `memory_budget`, and read it again")
        })?;
        Ok(Details { input, ..details })
    }
}
