//! Removing what is finished and old.

use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use crate::base::time::{self, Millis};
use crate::engine::Engine;
use crate::journal::Summary;
use crate::model::{Error, ErrorKind, Result};
use crate::store::block_kinds::{CACHED_RESULT, EXPIRES_AT, RUN_KEY, TASK};
use crate::store::{Block, BlockQuery, Entry, EntryQuery};

const PAGE: usize = 100;
const RETENTION_INTERVAL: Duration = Duration::from_secs(3600);

/// What a prune removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Finished executions.
    pub executions: u64,
    /// Results of `policy.cache` that had expired.
    pub cached_results: u64,
}

impl Engine {
    /// Removes the executions that finished longer ago than this, their idempotency keys, and expired cached results.
    ///
    /// A child stays as long as its parent does, since a retry of the parent needs it.
    pub async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let (now, mut executions) = (time::now(), 0);
        let cutoff = now.saturating_sub(time::millis(older_than));
        // Each pass frees the children of the parents that it removed.
        while let removed @ 1.. = self.prune_executions(cutoff).await? {
            executions += removed;
        }
        for kind in [RUN_KEY, TASK] {
            self.prune_pointers(kind, cutoff).await?;
        }
        Ok(Pruned { executions, cached_results: self.prune_cache(now).await? })
    }

    /// Removes one execution that no process is driving, however it stands. It needs no readable journal.
    pub async fn delete_execution(&self, id: &str) -> Result<()> {
        let lease = self.claim(id).await?.ok_or_else(|| Error::owned(id))?;
        lease.delete().await.map_err(|fault| Error::in_execution(id, fault))
    }

    pub(crate) fn apply_retention(&self) {
        let Some(retention) = self.0.retention else { return };
        let mut pruned_at = self.0.pruned_at.lock();
        if pruned_at.get(self.namespace()).is_none_or(|at| at.elapsed() >= RETENTION_INTERVAL) {
            pruned_at.insert(self.1.namespace.clone(), Instant::now());
            let engine = self.clone();
            self.0.tasks.spawn(async move {
                if let Some(Err(error)) = engine.0.stop.run_until_cancelled(engine.prune(retention)).await {
                    tracing::warn!(%error, "old executions cannot be pruned");
                }
            });
        }
    }

    async fn prune_executions(&self, cutoff: Millis) -> Result<u64> {
        let namespace = self.namespace().to_owned();
        let mut query =
            EntryQuery { namespace, updated_before: Some(cutoff + 1), limit: PAGE, ..EntryQuery::default() };
        let mut removed = 0;
        loop {
            let entries = self.0.checkpoints.list(&query).await?;
            let Some(last) = entries.last() else { return Ok(removed) };
            query.before = Some(last.order);
            for entry in entries.iter().filter(|entry| entry.status.is_finished()) {
                if !self.has_parent(entry).await? {
                    match self.drop_finished(entry).await {
                        Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {}
                        dropped => removed += dropped.map(|()| 1)?,
                    }
                }
            }
        }
    }

    pub(crate) async fn has_parent(&self, entry: &Entry) -> Result<bool> {
        let Ok(Summary { parent: Some(parent), .. }) = Summary::of(entry) else { return Ok(false) };
        Ok(self.find(&parent.id).await?.is_some_and(|found| found.incarnation == parent.incarnation))
    }

    /// Removes the blocks of a kind whose content is the id of an execution that is gone.
    async fn prune_pointers(&self, kind: &str, cutoff: Millis) -> Result<()> {
        let mut query = BlockQuery::new(kind, PAGE);
        while let Some(blocks) = self.next_blocks(&mut query).await? {
            for block in blocks.iter().filter(|block| block.created_at <= cutoff) {
                if self.find(&block.content).await?.is_none() {
                    self.0.blocks.delete_block(self.namespace(), kind, &block.id).await?;
                }
            }
        }
        Ok(())
    }

    async fn prune_cache(&self, now: Millis) -> Result<u64> {
        let has_expired = |block: &Block| block.metadata.get(EXPIRES_AT).and_then(|at| at.as_i64()) <= Some(now);
        let (mut query, mut removed) = (BlockQuery::new(CACHED_RESULT, PAGE), 0);
        while let Some(blocks) = self.next_blocks(&mut query).await? {
            for block in blocks.into_iter().filter(has_expired) {
                removed += u64::from(self.0.blocks.delete_block(self.namespace(), CACHED_RESULT, &block.id).await?);
            }
        }
        Ok(removed)
    }

    /// The next page, with the query moved past it.
    pub(crate) async fn next_blocks(&self, query: &mut BlockQuery) -> Result<Option<Vec<Block>>> {
        let blocks = self.0.blocks.blocks(self.namespace(), query).await?;
        query.after = blocks.last().map(|last| last.order);
        Ok(query.after.map(|_| blocks))
    }
}
