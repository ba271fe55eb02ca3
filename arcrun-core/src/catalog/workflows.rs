//! Stored workflows. Each version is a block, and one more block per name makes the names listable.

use super::{Catalog, Pushed, StoredWorkflow, WorkflowRow};
use crate::base::{digest, text, time};
use crate::compile::{self, Components};
use crate::model::{Caller, Error, ErrorKind, Listing, NextAction, Page, Result};
use crate::plan::{Graph, Plan};
use crate::report::Diff;
use crate::store::block_kinds::{WORKFLOW_NAME, WORKFLOW_VERSION};
use crate::store::{Block, BlockQuery};

fn version_id(name: &str, version: u64) -> String {
    format!("{name}@{version}")
}

impl Catalog<'_> {
    pub async fn push(&self, yaml: &str, caller: &Caller) -> Result<Pushed> {
        let began = time::now();
        let pushed = async { self.store_version(&self.compile(&yaml.into()).await?, caller).await }.await;
        self.record_push(yaml, pushed.as_ref(), began, caller);
        pushed
    }

    pub async fn check_push(&self, yaml: &str, caller: &Caller) -> Result<()> {
        let began = time::now();
        self.compile(&yaml.into())
            .await
            .map(drop)
            .inspect_err(|error| self.record_push(yaml, Err(error), began, caller))
    }

    async fn store_version(&self, plan: &Plan, caller: &Caller) -> Result<Pushed> {
        let (name, yaml, author) = (plan.name(), &plan.0.source, caller.author);
        let next_tick = plan.0.schedules.iter().filter_map(|(_, schedule)| schedule.next_after(time::now())).min();
        self.add_name(name).await?;
        if next_tick.is_some() {
            self.add_to_schedules(name).await?;
        }
        let next_tick = if next_tick.is_some() && self.schedule_pause(name).await?.is_some_and(|pause| pause.is_paused)
        {
            None
        } else {
            next_tick
        };
        let webhook_path = if plan.0.is_webhook() { self.webhook_path(name).await? } else { None };
        let pushed = |version, changed| Pushed {
            name: name.into(),
            version,
            changed,
            next_tick: next_tick.map(time::rfc3339),
            webhook_path: webhook_path.clone(),
            diagnostics: plan.diagnostics().to_vec(),
        };

        // Of two pushes that race for a version, the loser takes the next.
        loop {
            let version = match self.latest(name).await? {
                Some(latest) if latest.is_whole && latest.yaml == *yaml && latest.author >= author => {
                    return Ok(pushed(latest.version, false));
                }
                latest => latest.map_or(1, |latest| latest.version + 1),
            };
            let mut block =
                Block { page_name: name.into(), ..Block::new(WORKFLOW_VERSION, version_id(name, version), yaml) };
            block.metadata.extend([
                ("version".into(), version.into()),
                ("format".into(), plan.0.format.0.into()),
                ("digest".into(), digest::hex(yaml).into()),
                ("author".into(), serde_json::json!(author)),
                ("description".into(), plan.0.description.clone().into()),
                ("exposed".into(), plan.0.is_exposed.into()),
                ("input_schema".into(), plan.0.input_schema.as_ref().map(|(schema, _)| schema.clone()).into()),
            ]);
            block.metadata.extend(plan.0.webhook.iter().map(|webhook| ("webhook".into(), serde_json::json!(webhook))));
            block.metadata.extend(caller.client_info.name.iter().map(|name| ("pushed_by".into(), (**name).into())));
            if self.store.insert_block(block).await?.is_none() {
                return Ok(pushed(version, true));
            }
        }
    }

    pub async fn workflows(&self, page: Page) -> Result<Listing<WorkflowRow>> {
        let query = BlockQuery { after: page.position()?, ..BlockQuery::new(WORKFLOW_NAME, page.limit + 1) };
        let names = page.cut(self.store.blocks(&query).await?, |block| block.order);
        let mut rows = Vec::new();
        for name in &names.rows {
            rows.extend(self.latest(&name.id).await?.map(WorkflowRow::from));
        }
        Ok(Listing { rows, next_cursor: names.next_cursor })
    }

    pub async fn workflow(&self, name: &str) -> Result<StoredWorkflow> {
        Ok(StoredWorkflow { webhook_path: self.webhook_path(name).await?, ..self.required(name).await? })
    }

    pub async fn required(&self, name: &str) -> Result<StoredWorkflow> {
        if let Some(latest) = self.latest(name).await? {
            return Ok(latest);
        }
        let names = self.store.blocks(&BlockQuery::new(WORKFLOW_NAME, 1_000)).await?;
        let error =
            Error::new(ErrorKind::NotFound, format!("no workflow `{name}` is stored"), NextAction::ListWorkflows);
        let meant = text::closest(name, names.iter().map(|block| block.id.as_str()).filter(|other| *other != name));
        Err(meant.into_iter().fold(error, |error, meant| error.or(format!("or write `{meant}`"))))
    }

    pub async fn workflow_version(&self, name: &str, version: u64) -> Result<StoredWorkflow> {
        if let Some(block) = self.store.block(WORKFLOW_VERSION, &version_id(name, version)).await? {
            return Ok(block.into());
        }
        let next = format!("choose a version from 1 to {}", self.required(name).await?.version);
        Err(Error::new(ErrorKind::NotFound, format!("workflow `{name}` has no version {version}"), next))
    }

    /// Newest first.
    pub async fn versions(&self, name: &str, page: Page) -> Result<Listing<WorkflowRow>> {
        self.required(name).await?;
        let query = BlockQuery {
            newest_first: true,
            after: page.position()?,
            ..BlockQuery::of_page(WORKFLOW_VERSION, name, page.limit + 1)
        };
        Ok(page
            .cut(self.store.blocks(&query).await?, |block| block.order)
            .map(|block| StoredWorkflow::from(block).into()))
    }

    pub async fn rollback(&self, name: &str, version: u64, caller: &Caller) -> Result<Pushed> {
        self.push(&self.workflow_version(name, version).await?.checked()?.yaml, caller).await
    }

    pub async fn delete_workflow(&self, name: &str) -> Result<()> {
        // The latest version goes last, so that an interrupted removal can be repeated, and never brings back an old one.
        let latest = self.required(name).await?;
        latest.check_format()?;
        self.remove_from_schedules(name).await?;
        self.remove_name(name).await?;
        for version in 1..=latest.version {
            self.store.delete_block(WORKFLOW_VERSION, &version_id(name, version)).await?;
        }
        Ok(())
    }

    pub async fn diff(&self, yaml: &str) -> Result<Diff> {
        let plan = self.compile(&yaml.into()).await?;
        let latest = self.latest(plan.name()).await?;
        latest.iter().try_for_each(StoredWorkflow::check_format)?;
        let (version, text) = latest.map(|stored| (stored.version, stored.yaml)).unzip();
        Ok(Diff::new(version, &self.draft(&text.unwrap_or_default()), &plan.0))
    }

    pub async fn diff_versions(&self, name: &str, from: u64, to: u64) -> Result<Diff> {
        let (old, new) = (self.workflow_version(name, from).await?, self.workflow_version(name, to).await?);
        Ok(Diff::new(Some(from), &self.draft(&old.yaml), &self.draft(&new.yaml)))
    }

    /// As much of a stored text as can be read, whatever components it lacks here.
    pub fn draft(&self, yaml: &str) -> Graph {
        compile::draft(yaml, Components::Registered(&self.local.registry), false).graph
    }

    pub async fn latest(&self, name: &str) -> Result<Option<StoredWorkflow>> {
        let query =
            BlockQuery { page_name: Some(name.into()), newest_first: true, ..BlockQuery::new(WORKFLOW_VERSION, 1) };
        Ok(self.store.blocks(&query).await?.pop().map(Into::into))
    }
}
