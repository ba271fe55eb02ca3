//! What a copy needs of a store, beyond what an engine does.

use arcrun_core::async_trait;
use arcrun_core::store::{BlockStore, CheckpointStore, Claim, Key, NewExecution, StoreError, StoreResult};

/// The kind of a block that stands in a copy until that is checked. Its namespace and its id are empty.
pub(crate) const UNFINISHED_COPY: &str = "arcrun-unfinished-copy";

/// Some of the executions of such a copy are missing, or have half a journal.
pub(crate) fn refuse_if_unfinished_copy(has_marker: bool) -> StoreResult<()> {
    let message =
        "the store is a copy that is not whole: wait for the copy to end, or remove this store and copy again";
    if has_marker { Err(StoreError::Damaged(message.into())) } else { Ok(()) }
}

/// What only its store knows of an execution.
#[derive(Debug)]
pub(crate) struct Hidden {
    /// The places of limits name it, so it must not start over.
    pub token: u64,
    /// The unread ones are in order.
    pub inbox: Vec<Posted>,
}

#[derive(Debug)]
pub(crate) struct Posted {
    pub id: String,
    pub stamp: String,
    /// `None` once it is read.
    pub body: Option<Vec<u8>>,
}

#[async_trait]
pub(crate) trait Whole: CheckpointStore + BlockStore {
    /// Those that have executions.
    async fn namespaces(&self) -> StoreResult<Vec<String>>;

    /// Each namespace and kind that has blocks.
    async fn shelves(&self) -> StoreResult<Vec<(String, String)>>;

    async fn hidden(&self, key: &Key) -> StoreResult<Hidden>;

    /// For a store whose order is the time of creation. `micros` rises from one call to the next.
    async fn create_at(&self, new: NewExecution, _micros: u64) -> StoreResult<Claim> {
        self.create(new).await
    }

    async fn backdate(&self, key: &Key, token: u64, created_at: i64, updated_at: i64) -> StoreResult<()>;
}
