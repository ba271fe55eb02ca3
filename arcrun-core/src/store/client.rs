//! The two stores as the layers above use them: in one namespace, and with or without retries.

use std::sync::Arc;

use super::block_kinds::SHARED_NAMESPACE;
use super::{
    Block, BlockQuery, BlockStore, CheckpointStore, Entry, EntryQuery, Key, StoreError, StoreResult, StoreRetry,
};
use crate::model::{Error, Result};

/// Cheap to clone. With a [`StoreRetry`], it repeats each operation through a transient fault.
#[derive(Clone)]
pub(crate) struct Store {
    backends: Arc<Backends>,
    namespace: Arc<str>,
    retry: Option<StoreRetry>,
}

struct Backends {
    checkpoints: Arc<dyn CheckpointStore>,
    blocks: Arc<dyn BlockStore>,
    unsynced: Option<Arc<Backends>>,
}

impl Store {
    pub fn new(checkpoints: Arc<dyn CheckpointStore>, blocks: Arc<dyn BlockStore>, namespace: &str) -> Self {
        // Only in one store does a commit make the blocks before it durable.
        let is_one = std::ptr::addr_eq(Arc::as_ptr(&checkpoints), Arc::as_ptr(&blocks));
        let unsynced = blocks
            .unsynced()
            .filter(|_| is_one)
            .map(|blocks| Backends { checkpoints: checkpoints.clone(), blocks, unsynced: None }.into());
        Self { backends: Backends { checkpoints, blocks, unsynced }.into(), namespace: namespace.into(), retry: None }
    }

    pub fn namespace(&self) -> &Arc<str> {
        &self.namespace
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// The same store, in the namespace that all others share.
    pub fn shared(&self) -> Self {
        self.in_namespace(SHARED_NAMESPACE)
    }

    /// The same store, for blocks that need to be durable only with the commit that follows them.
    pub fn unsynced(&self) -> Self {
        Self { backends: self.backends.unsynced.as_ref().unwrap_or(&self.backends).clone(), ..self.clone() }
    }

    pub fn with_retry(&self, retry: Option<StoreRetry>) -> Self {
        Self { backends: self.backends.clone(), namespace: self.namespace.clone(), retry }
    }

    pub fn retrying<T, F>(&self, operation: impl Fn() -> F) -> impl Future<Output = StoreResult<T>>
    where
        F: Future<Output = StoreResult<T>>,
    {
        StoreRetry::run(self.retry.as_ref(), operation)
    }

    /// For the operations on journals, whose keys and claims name their namespace.
    pub fn checkpoints(&self) -> &dyn CheckpointStore {
        &*self.backends.checkpoints
    }

    pub fn key(&self, id: &str) -> Key {
        Key::new(&*self.namespace, id)
    }

    pub async fn find(&self, id: &str) -> Result<Option<Entry>> {
        let key = self.key(id);
        match self.retrying(|| self.checkpoints().entry(&key)).await {
            Err(StoreError::NotFound) => Ok(None),
            found => found.map(Some).map_err(|fault| Error::in_execution(id, fault)),
        }
    }

    /// Like [`Store::find`], for an execution that must be there.
    pub async fn entry(&self, id: &str) -> Result<Entry> {
        self.find(id).await?.ok_or_else(|| Error::in_execution(id, StoreError::NotFound))
    }

    pub async fn list(&self, query: EntryQuery) -> StoreResult<Vec<Entry>> {
        let query = EntryQuery { namespace: self.namespace.to_string(), ..query };
        self.retrying(|| self.checkpoints().list(&query)).await
    }

    /// The next page, with the query moved past it.
    pub async fn next_entries(&self, query: &mut EntryQuery) -> StoreResult<Option<Vec<Entry>>> {
        let entries = self.list(query.clone()).await?;
        query.before = entries.last().map(|last| last.order);
        Ok(query.before.map(|_| entries))
    }

    pub async fn block(&self, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        self.retrying(|| self.backends.blocks.block(&self.namespace, kind, id)).await
    }

    pub async fn blocks(&self, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        self.retrying(|| self.backends.blocks.blocks(&self.namespace, query)).await
    }

    /// The next page, with the query moved past it.
    pub async fn next_blocks(&self, query: &mut BlockQuery) -> StoreResult<Option<Vec<Block>>> {
        let blocks = self.blocks(query).await?;
        query.after = blocks.last().map(|last| last.order);
        Ok(query.after.map(|_| blocks))
    }

    pub async fn search_blocks(&self, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        self.retrying(|| self.backends.blocks.search_blocks(&self.namespace, query, words)).await
    }

    pub async fn put_block(&self, block: Block) -> StoreResult<()> {
        self.retrying(|| self.backends.blocks.put_block(&self.namespace, block.clone())).await
    }

    pub async fn replace_blocks(&self, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        self.retrying(|| self.backends.blocks.replace_blocks(&self.namespace, query, blocks.clone())).await
    }

    /// Stores blocks of one kind in one write. None of that kind may be without a page.
    pub async fn put_blocks(&self, blocks: Vec<Block>) -> StoreResult<()> {
        let Some(first) = blocks.first() else { return Ok(()) };
        self.replace_blocks(&BlockQuery::of_page(&first.kind, "", 0), blocks).await
    }

    /// Removes a block, unless a later one of its page and type has taken its name.
    pub async fn delete_unchanged(&self, block: &Block) -> StoreResult<()> {
        let (document_type, created_before) = (Some(block.document_type.clone()), Some(block.created_at + 1));
        let unchanged =
            BlockQuery { document_type, created_before, ..BlockQuery::of_page(&block.kind, &block.page_name, 0) };
        self.replace_blocks(&unchanged, Vec::new()).await
    }

    /// After a lost reply, the block that stands may be this very one.
    pub async fn insert_block(&self, block: Block) -> StoreResult<Option<Block>> {
        self.retrying(|| self.backends.blocks.insert_block(&self.namespace, block.clone())).await
    }

    /// After a lost reply, it says that there was no such block.
    pub async fn delete_block(&self, kind: &str, id: &str) -> StoreResult<bool> {
        self.retrying(|| self.backends.blocks.delete_block(&self.namespace, kind, id)).await
    }
}
