//! Each stored workflow's webhook token, for senders that cannot set a header.
//!
//! The token is the content of the block of the workflow's name. A block under its hash leads back to the namespace.

use crate::base::digest;
use crate::engine::Engine;
use crate::expr;
use crate::model::{Error, ErrorKind, Result};
use crate::store::Block;
use crate::store::block_kinds::{SHARED_NAMESPACE, WEBHOOK, WORKFLOW_NAME};

impl Engine {
    /// The same engine in the namespace of the workflow `name`, if `token` is its webhook's.
    pub async fn for_webhook(&self, token: &str, name: &str) -> Result<Self> {
        if let Some(pointer) = self.0.blocks.block(SHARED_NAMESPACE, WEBHOOK, &digest::hex(&token)).await? {
            let engine = self.in_namespace(&pointer.content)?;
            if engine.webhook_token(name).await?.is_some_and(|own| digest::same(&own, token)) {
                return Ok(engine.with(|caller| caller.client_info.key = digest::short_hex(&token).into()));
            }
        }
        let next = "take the path from the workflow's `webhook_path`, which `arcrun get NAME` shows";
        Err(Error::new(ErrorKind::AuthInvalid, "the token is not that of this workflow's webhook", next))
    }

    pub(crate) async fn webhook_path(&self, name: &str) -> Result<Option<String>> {
        let path = |token| format!("/webhooks/named/{token}/{}/trigger", expr::encode_component(name));
        Ok(self.webhook_token(name).await?.map(path))
    }

    /// Lists a name, with a token that stays the same through later versions.
    pub(crate) async fn add_name(&self, name: &str) -> Result<()> {
        let new = Block::new(WORKFLOW_NAME, name, digest::new_secret());
        let token = self.0.blocks.insert_block(self.namespace(), new.clone()).await?.unwrap_or(new).content;
        let pointer = Block::new(WEBHOOK, digest::hex(&token), self.namespace());
        Ok(self.0.blocks.insert_block(SHARED_NAMESPACE, pointer).await.map(drop)?)
    }

    pub(crate) async fn remove_name(&self, name: &str) -> Result<()> {
        if let Some(token) = self.webhook_token(name).await? {
            self.0.blocks.delete_block(SHARED_NAMESPACE, WEBHOOK, &digest::hex(&token)).await?;
        }
        Ok(self.0.blocks.delete_block(self.namespace(), WORKFLOW_NAME, name).await.map(drop)?)
    }

    async fn webhook_token(&self, name: &str) -> Result<Option<String>> {
        Ok(self.0.blocks.block(self.namespace(), WORKFLOW_NAME, name).await?.map(|block| block.content))
    }
}
