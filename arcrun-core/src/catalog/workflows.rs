//! Stored workflows. Each version is a block, and one more block per name makes the names listable.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{digest, text, time};
use crate::compile::{self, Components};
use crate::engine::Engine;
use crate::model::{Author, Diagnostic, Error, ErrorKind, Listing, NextAction, Page, Result};
use crate::plan::Plan;
use crate::report::Diff;
use crate::store::block_kinds::{WORKFLOW_NAME, WORKFLOW_VERSION};
use crate::store::{Block, BlockQuery};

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
    is_whole: bool,
}

impl StoredWorkflow {
    /// For one that is about to run.
    pub(crate) fn checked(self) -> Result<Self> {
        let message = format!("the stored workflow `{}` is damaged", self.name);
        if self.is_whole {
            Ok(self)
        } else {
            Err(Error::new(ErrorKind::Damaged, message, "push it again from its file"))
        }
    }
}

/// The latest version of a stored workflow, as a list shows it.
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
    /// The compiler's warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl From<Block> for StoredWorkflow {
    fn from(block: Block) -> Self {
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
            exposed: block.metadata.get("exposed").is_some_and(|exposed| exposed == true),
            input_schema: block.metadata.get("input_schema").filter(|schema| !schema.is_null()).cloned(),
            is_whole: block.metadata.get("digest").is_some_and(|stored| *stored == digest::hex(&block.content)),
            webhook_path: None,
            name: block.page_name,
            yaml: block.content,
        }
    }
}

impl From<StoredWorkflow> for WorkflowRow {
    fn from(stored: StoredWorkflow) -> Self {
        let StoredWorkflow { name, version, description, author, pushed_at, exposed, input_schema, .. } = stored;
        Self { name, version, description, author, pushed_at, exposed, input_schema }
    }
}

fn version_id(name: &str, version: u64) -> String {
    format!("{name}@{version}")
}

impl Engine {
    /// Checks a workflow and stores it under its name, as a new version if its text has changed.
    ///
    /// A person who pushes an agent's text makes a new version too, which has a person's trust.
    pub async fn push(&self, yaml: &str) -> Result<Pushed> {
        let began = time::now();
        let pushed = async { self.store_version(&self.compile(yaml).await?).await }.await;
        self.record_push(yaml, pushed.as_ref(), began);
        pushed
    }

    /// Fails as [`push`](Self::push) would for this text, and stores no workflow. For pushing several, or none of them.
    #[doc(hidden)]
    pub async fn check_push(&self, yaml: &str) -> Result<()> {
        let began = time::now();
        self.compile(yaml).await.map(drop).inspect_err(|error| self.record_push(yaml, Err(error), began))
    }

    async fn store_version(&self, plan: &Plan) -> Result<Pushed> {
        let (name, yaml, namespace) = (plan.name(), &plan.0.source, self.namespace());
        let next_tick = plan.0.schedules.iter().filter_map(|(_, schedule)| schedule.next_after(time::now())).min();
        let pushed = |version, changed| Pushed {
            name: name.into(),
            version,
            changed,
            next_tick: next_tick.map(time::rfc3339),
            diagnostics: plan.diagnostics().to_vec(),
        };
        self.add_name(name).await?;
        if next_tick.is_some() {
            self.add_to_schedules(name).await?;
        }
        // Of two pushes that race for a version, the loser takes the next.
        loop {
            let version = match self.latest(name).await? {
                Some(latest) if latest.is_whole && latest.yaml == *yaml && latest.author >= self.author() => {
                    return Ok(pushed(latest.version, false));
                }
                latest => latest.map_or(1, |latest| latest.version + 1),
            };
            let mut block =
                Block { page_name: name.into(), ..Block::new(WORKFLOW_VERSION, version_id(name, version), yaml) };
            block.metadata.extend([
                ("version".into(), version.into()),
                ("digest".into(), digest::hex(yaml).into()),
                ("author".into(), serde_json::json!(self.author())),
                ("description".into(), plan.0.description.clone().into()),
                ("exposed".into(), plan.0.is_exposed.into()),
                ("input_schema".into(), plan.0.input_schema.as_ref().map(|(schema, _)| schema.clone()).into()),
            ]);
            if self.0.blocks.insert_block(namespace, block).await?.is_none() {
                return Ok(pushed(version, true));
            }
        }
    }

    /// The latest version of each stored workflow, in the order of their first pushes.
    pub async fn workflows(&self, page: Page) -> Result<Listing<WorkflowRow>> {
        let query = BlockQuery { after: page.position()?, ..BlockQuery::new(WORKFLOW_NAME, page.limit + 1) };
        let names = page.cut(self.0.blocks.blocks(self.namespace(), &query).await?, |block| block.order);
        let mut rows = Vec::new();
        for name in &names.rows {
            rows.extend(self.latest(&name.id).await?.map(WorkflowRow::from));
        }
        Ok(Listing { rows, next_cursor: names.next_cursor })
    }

    /// The latest version of a stored workflow.
    pub async fn workflow(&self, name: &str) -> Result<StoredWorkflow> {
        Ok(StoredWorkflow { webhook_path: self.webhook_path(name).await?, ..self.required(name).await? })
    }

    pub(crate) async fn required(&self, name: &str) -> Result<StoredWorkflow> {
        if let Some(latest) = self.latest(name).await? {
            return Ok(latest);
        }
        let names = self.0.blocks.blocks(self.namespace(), &BlockQuery::new(WORKFLOW_NAME, 1_000)).await?;
        let error =
            Error::new(ErrorKind::NotFound, format!("no workflow `{name}` is stored"), NextAction::ListWorkflows);
        let meant = text::closest(name, names.iter().map(|block| block.id.as_str()).filter(|other| *other != name));
        Err(meant.into_iter().fold(error, |error, meant| error.or(format!("or write `{meant}`"))))
    }

    /// An earlier version of a stored workflow.
    pub async fn workflow_version(&self, name: &str, version: u64) -> Result<StoredWorkflow> {
        if let Some(block) = self.0.blocks.block(self.namespace(), WORKFLOW_VERSION, &version_id(name, version)).await?
        {
            return Ok(block.into());
        }
        let next = format!("choose a version from 1 to {}", self.required(name).await?.version);
        Err(Error::new(ErrorKind::NotFound, format!("workflow `{name}` has no version {version}"), next))
    }

    /// Removes every version of a stored workflow. Its executions keep their own copy.
    pub async fn delete_workflow(&self, name: &str) -> Result<()> {
        // The latest version goes last, so that an interrupted removal can be repeated, and never brings back an old one.
        let latest = self.required(name).await?.version;
        self.remove_from_schedules(name).await?;
        self.remove_name(name).await?;
        for version in 1..=latest {
            self.0.blocks.delete_block(self.namespace(), WORKFLOW_VERSION, &version_id(name, version)).await?;
        }
        Ok(())
    }

    /// What pushing this workflow would change.
    pub async fn diff(&self, yaml: &str) -> Result<Diff> {
        let plan = self.compile(yaml).await?;
        let (version, text) = self.latest(plan.name()).await?.map(|stored| (stored.version, stored.yaml)).unzip();
        let stored = compile::draft(&text.unwrap_or_default(), Components::Registered(&self.0.registry), false);
        Ok(Diff::new(version, &stored.graph, &plan.0))
    }

    pub(crate) async fn latest(&self, name: &str) -> Result<Option<StoredWorkflow>> {
        let query =
            BlockQuery { page_name: Some(name.into()), newest_first: true, ..BlockQuery::new(WORKFLOW_VERSION, 1) };
        Ok(self.retrying(|| self.0.blocks.blocks(self.namespace(), &query)).await?.pop().map(Into::into))
    }
}
