//! API keys. The store has only their hashes.

use serde::{Deserialize, Serialize};

use crate::base::{digest, time};
use crate::engine::Engine;
use crate::model::{Author, Error, ErrorKind, Result};
use crate::store::block_kinds::{API_KEY, SHARED_NAMESPACE};
use crate::store::{Block, BlockQuery};

const ID_DIGITS: usize = 16;

/// What a key may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// Only start stored workflows.
    Trigger,
    /// All that an AI agent may do, with an agent's trust.
    Agent,
    /// Everything, with a person's trust.
    Full,
}

impl Scope {
    fn allows(self, needed: Self) -> bool {
        self == needed || self == Self::Full || needed == Self::Trigger
    }
}

/// An API key, without its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ApiKey {
    /// The first 16 hex digits of its SHA-256, by which telemetry knows it too.
    pub id: String,
    /// The one namespace that it sees.
    pub namespace: String,
    /// What it may do.
    pub scope: Scope,
    /// What it is for.
    pub label: String,
    /// When it was made, in RFC 3339.
    pub created_at: String,
}

impl ApiKey {
    fn of(block: &Block) -> Self {
        let field = |name| block.metadata.get(name);
        Self {
            id: block.id.clone(),
            namespace: block.page_name.clone(),
            scope: field("scope").and_then(|scope| Scope::deserialize(scope).ok()).unwrap_or(Scope::Trigger),
            label: field("label").and_then(|label| label.as_str()).unwrap_or_default().into(),
            created_at: time::rfc3339(block.created_at),
        }
    }
}

impl Engine {
    /// Makes a key for this namespace. Its secret, `ak_…`, is given this once.
    pub async fn create_key(&self, scope: Scope, label: &str) -> Result<(ApiKey, String)> {
        self.check_may_manage_keys()?;
        let secret = format!("ak_{}", digest::new_secret());
        let hash = digest::sha256_hex(secret.as_bytes());
        let mut block = Block { page_name: self.namespace().into(), ..Block::new(API_KEY, &hash[..ID_DIGITS], &hash) };
        block.metadata.extend([("scope".into(), serde_json::json!(scope)), ("label".into(), label.into())]);
        let key = ApiKey::of(&block);
        self.0.blocks.put_block(SHARED_NAMESPACE, block).await?;
        Ok((key, secret))
    }

    /// The keys of this namespace, oldest first.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.check_may_manage_keys()?;
        let query = BlockQuery { page_name: Some(self.namespace().into()), ..BlockQuery::new(API_KEY, usize::MAX) };
        Ok(self.0.blocks.blocks(SHARED_NAMESPACE, &query).await?.iter().map(ApiKey::of).collect())
    }

    /// Ends a key of this namespace, given its id or its secret. No server takes it from then on.
    pub async fn revoke_key(&self, id_or_secret: &str) -> Result<ApiKey> {
        let hash = digest::sha256_hex(id_or_secret.as_bytes());
        let key = self.keys().await?.into_iter().find(|key| key.id == id_or_secret || key.id == hash[..ID_DIGITS]);
        let message = format!("the namespace `{}` has no such key", self.namespace());
        let key = key.ok_or_else(|| Error::new(ErrorKind::NotFound, message, "take its id from the list of keys"))?;
        self.0.blocks.delete_block(SHARED_NAMESPACE, API_KEY, &key.id).await?;
        Ok(key)
    }

    /// The same engine for whoever holds a key: in its namespace, with its trust. Fails unless it has the `needed` scope.
    pub async fn for_key(&self, secret: &str, needed: Scope) -> Result<(Self, ApiKey)> {
        let hash = digest::sha256_hex(secret.as_bytes());
        let block = self.0.blocks.block(SHARED_NAMESPACE, API_KEY, &hash[..ID_DIGITS]).await?;
        let key =
            block.filter(|block| digest::same(&block.content, &hash)).as_ref().map(ApiKey::of).ok_or_else(|| {
                Error::new(
                    ErrorKind::AuthInvalid,
                    "the key is unknown or was revoked",
                    "ask the operator to run `arcrun key create`",
                )
            })?;
        if !key.scope.allows(needed) {
            let [held, needed] = [key.scope, needed].map(|scope| format!("{scope:?}").to_lowercase());
            let next = format!("ask the operator to run `arcrun key create --scope {needed}`");
            return Err(Error::new(ErrorKind::Forbidden, format!("a key of the scope `{held}` cannot do this"), next));
        }
        let engine = self.in_namespace(&key.namespace)?.with(|caller| caller.client_info.key = key.id.as_str().into());
        Ok((if key.scope == Scope::Agent { engine.for_agent() } else { engine }, key))
    }

    fn check_may_manage_keys(&self) -> Result<()> {
        if self.author() == Author::Agent {
            return Err(Error::new(
                ErrorKind::Forbidden,
                "an agent cannot manage keys",
                "ask a person to run `arcrun key`",
            ));
        }
        Ok(())
    }
}
