//! What starts a stored workflow without a caller: its webhook token, and its place in the list of schedules.
//!
//! The token is the content of the block of the workflow's name. A block under its hash leads back to the namespace.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Catalog, routes};
use crate::base::digest;
use crate::base::time::Millis;
use crate::model::{Author, Result};
use crate::store::Block;
use crate::store::block_kinds::{SCHEDULE_PAUSE, SCHEDULED, WEBHOOK, WORKFLOW_NAME};

/// The last pause or resume of a workflow's schedule.
#[derive(Serialize, Deserialize)]
pub(crate) struct SchedulePause {
    pub is_paused: bool,
    pub by: Author,
    pub at: Millis,
}

impl Catalog<'_> {
    pub(super) async fn webhook_path(&self, name: &str) -> Result<Option<String>> {
        Ok(self.webhook_token(name).await?.map(|token| routes::webhook_path(&token, name)))
    }

    /// Lists a name, with a token that stays the same through later versions.
    pub(super) async fn add_name(&self, name: &str) -> Result<()> {
        let new = Block::new(WORKFLOW_NAME, name, digest::new_secret());
        let token = self.store.insert_block(new.clone()).await?.unwrap_or(new).content;
        let pointer = Block::new(WEBHOOK, digest::hex(&token), &**self.store.namespace());
        Ok(self.store.shared().insert_block(pointer).await.map(drop)?)
    }

    pub(super) async fn remove_name(&self, name: &str) -> Result<()> {
        if let Some(token) = self.webhook_token(name).await? {
            self.store.shared().delete_block(WEBHOOK, &digest::hex(&token)).await?;
        }
        Ok(self.store.delete_block(WORKFLOW_NAME, name).await.map(drop)?)
    }

    pub async fn webhook_token(&self, name: &str) -> Result<Option<String>> {
        Ok(self.store.block(WORKFLOW_NAME, name).await?.map(|block| block.content))
    }

    /// Schedulers look only at the workflows that are listed here. One that has lost its `cron` does no harm.
    pub(super) async fn add_to_schedules(&self, name: &str) -> Result<()> {
        let block = Block::new(SCHEDULED, digest::hex(&(self.store.namespace(), name)), name);
        let block = Block { page_name: self.store.namespace().to_string(), ..block };
        Ok(self.store.shared().insert_block(block).await.map(drop)?)
    }

    pub async fn schedule_pause(&self, name: &str) -> Result<Option<SchedulePause>> {
        Ok(self.store.block(SCHEDULE_PAUSE, name).await?.and_then(|block| serde_json::from_str(&block.content).ok()))
    }

    pub async fn set_schedule_pause(&self, name: &str, pause: SchedulePause) -> Result<()> {
        Ok(self.store.put_block(Block::new(SCHEDULE_PAUSE, name, json!(pause).to_string())).await?)
    }

    pub(super) async fn remove_from_schedules(&self, name: &str) -> Result<()> {
        self.store.delete_block(SCHEDULE_PAUSE, name).await?;
        Ok(self
            .store
            .shared()
            .delete_block(SCHEDULED, &digest::hex(&(self.store.namespace(), name)))
            .await
            .map(drop)?)
    }
}
