//! The store of everything that is not a journal.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::StoreResult;
use super::block_kinds::EXPIRES_AT;

/// Keeps typed blocks of text, such as workflow versions and cached results.
///
/// A block is named by its namespace, kind and id. Each method is atomic, and durable before it returns.
#[async_trait]
pub trait BlockStore: Send + Sync + 'static {
    /// Stores a block unless its name is taken. Gives the block that had the name, if one did.
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>>;

    /// Stores a block. One that it replaces hands on its `order`.
    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()>;

    /// The block of this name.
    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>>;

    /// A page of blocks, by `order`.
    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>>;

    /// Removes every block that fits a query, whatever its `after` and `limit`, and stores these in their place.
    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()>;

    /// The blocks of a query that have any of these [`words`](Block::words), best first by BM25 or the like.
    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>>;

    /// Removes a block, and says whether there was one.
    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool>;

    /// The same blocks, for writes that need to be durable only once a later write of the store is. Others see them at
    /// once, as ever. By default there is no such quicker way.
    fn unsynced(&self) -> Option<Arc<dyn BlockStore>> {
        None
    }
}

/// A piece of text with a kind, a name and some facts about it.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// What the engine uses it for, such as `arcrun-workflow`.
    pub kind: String,
    /// Its name among the blocks of its kind.
    pub id: String,
    /// A document's `type`.
    pub document_type: String,
    /// What it belongs to, to list by.
    pub page_name: String,
    /// The text.
    pub content: String,
    /// Labels to list by.
    pub tags: Vec<String>,
    /// What a search finds it by: letters and digits alone, with repeats. A store need not give these back.
    pub words: Vec<String>,
    /// Further facts.
    pub metadata: Map<String, Value>,
    /// When it was made, in milliseconds since the Unix epoch.
    pub created_at: i64,
    /// Set by the store: greater than that of every block that was there before. Limits rely on that, so a block must
    /// never become visible after one of a higher order.
    pub order: u64,
}

impl Block {
    /// A block made now.
    pub fn new(kind: impl Into<String>, id: impl Into<String>, content: impl Into<String>) -> Self {
        let created_at = crate::base::time::now();
        Self { kind: kind.into(), id: id.into(), content: content.into(), created_at, ..Self::default() }
    }

    pub(crate) fn expiring_at(mut self, at: i64) -> Self {
        self.metadata.insert(EXPIRES_AT.into(), at.into());
        self
    }

    pub(crate) fn expires_at(&self) -> i64 {
        self.metadata.get(EXPIRES_AT).and_then(Value::as_i64).unwrap_or(i64::MIN)
    }
}

/// Which blocks to list.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BlockQuery {
    /// Only of this kind.
    pub kind: String,
    /// Only of this type.
    pub document_type: Option<String>,
    /// Only with this tag.
    pub tag: Option<String>,
    /// Only without this tag.
    pub without_tag: Option<String>,
    /// Only those made after this time.
    pub created_after: Option<i64>,
    /// Only those made before this time.
    pub created_before: Option<i64>,
    /// Only of this page.
    pub page_name: Option<String>,
    /// Lists from the highest `order` down.
    pub newest_first: bool,
    /// Only those that come after this `order` in the listing.
    pub after: Option<u64>,
    /// The most to give.
    pub limit: usize,
}

impl BlockQuery {
    /// The oldest `limit` blocks of a kind.
    pub fn new(kind: impl Into<String>, limit: usize) -> Self {
        Self { kind: kind.into(), limit, ..Self::default() }
    }

    pub(crate) fn of_page(kind: &str, page_name: &str, limit: usize) -> Self {
        Self { page_name: Some(page_name.into()), ..Self::new(kind, limit) }
    }
}
