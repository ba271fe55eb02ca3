//! A stored workflow as callers see it, and how it is read from its block.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{digest, time};
use crate::model::{Author, Diagnostic, Error, ErrorKind, Format, Result, Webhook};
use crate::store::{Block, StoreError};

/// One version of a stored workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StoredWorkflow {
    /// Its name.
    pub name: String,
    /// Its version, from 1.
    pub version: u64,
    /// Its `description`.
    pub description: Option<String>,
    /// Who pushed it, and so the trust that it runs with.
    pub author: Author,
    /// When it was pushed, in RFC 3339.
    pub pushed_at: String,
    /// The label of the key that pushed it, or the user of the command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushed_by: Option<String>,
    /// Its text as it was pushed.
    pub yaml: String,
    /// Whether it has `expose: true`.
    pub exposed: bool,
    /// Its `input_schema`.
    #[serde(skip)]
    pub input_schema: Option<Value>,
    /// The path at which a POST starts it with no key. It holds a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_path: Option<String>,
    #[serde(skip)]
    pub(crate) webhook: Option<Webhook>,
    #[serde(skip)]
    pub(super) is_whole: bool,
    #[serde(skip)]
    pub(super) format: Format,
}

impl StoredWorkflow {
    /// For one that is about to run.
    pub(crate) fn checked(self) -> Result<Self> {
        self.check_format()?;
        let message = format!("the stored workflow `{}` is damaged", self.name);
        if self.is_whole {
            Ok(self)
        } else {
            Err(Error::new(ErrorKind::Damaged, message, "push it again from its file"))
        }
    }

    pub(crate) fn check_format(&self) -> Result<()> {
        Ok(self.format.check(|| format!("the stored workflow `{}`", self.name)).map_err(StoreError::NewerFormat)?)
    }
}

/// A version of a stored workflow, as a list shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorkflowRow {
    /// Its name.
    pub name: String,
    /// Its version, from 1.
    pub version: u64,
    /// Its `description`.
    pub description: Option<String>,
    /// Who pushed it.
    pub author: Author,
    /// When it was pushed, in RFC 3339.
    pub pushed_at: String,
    /// The label of the key that pushed it, or the user of the command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushed_by: Option<String>,
    /// Whether it has `expose: true`.
    pub exposed: bool,
    /// Its `input_schema`.
    #[serde(skip)]
    pub input_schema: Option<Value>,
}

/// What a push did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pushed {
    /// The workflow's name.
    pub name: String,
    /// Its latest version now.
    pub version: u64,
    /// Whether the text differed from the latest version, and so made a new one.
    pub changed: bool,
    /// When its `cron` next fires, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_tick: Option<String>,
    /// For a workflow that starts with `webhook`, or has that key: the path at which a POST starts it. It holds a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_path: Option<String>,
    /// The compiler's warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl From<Block> for StoredWorkflow {
    fn from(block: Block) -> Self {
        let webhook = block.metadata.get("webhook").map(Webhook::deserialize).transpose();
        Self {
            version: block.metadata.get("version").and_then(|version| version.as_u64()).unwrap_or_default(),
            description: block.metadata.get("description").and_then(|text| text.as_str()).map(Into::into),
            // A version that does not say gets the lesser trust.
            author: block
                .metadata
                .get("author")
                .and_then(|author| Author::deserialize(author).ok())
                .unwrap_or(Author::Agent),
            pushed_at: time::rfc3339(block.created_at),
            pushed_by: block.metadata.get("pushed_by").and_then(Value::as_str).map(Into::into),
            exposed: block.metadata.get("exposed").is_some_and(|exposed| exposed == true),
            input_schema: block.metadata.get("input_schema").filter(|schema| !schema.is_null()).cloned(),
            is_whole: block.metadata.get("digest").is_some_and(|stored| *stored == digest::hex(&block.content))
                && webhook.is_ok(),
            webhook: webhook.ok().flatten(),
            format: block
                .metadata
                .get("format")
                .and_then(|format| Format::deserialize(format).ok())
                .unwrap_or_default(),
            webhook_path: None,
            name: block.page_name,
            yaml: block.content,
        }
    }
}

impl From<StoredWorkflow> for WorkflowRow {
    fn from(stored: StoredWorkflow) -> Self {
        let StoredWorkflow { name, version, description, author, pushed_at, pushed_by, exposed, input_schema, .. } =
            stored;
        Self { name, version, description, author, pushed_at, pushed_by, exposed, input_schema }
    }
}
