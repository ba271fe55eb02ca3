//! Removing what is finished and old.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

use crate::base::time::{self, Millis};
use crate::model::{ErrorKind, Result};
use crate::replay::snapshots;
use crate::runtime::Runtime;
use crate::store::block_kinds::{
    CACHED_RESULT, CRASHES, EVENT_WATCH, LABEL, LAST_PRUNE, LIMIT_PLACE, LIMIT_START, LIMIT_TICKET, RUN_KEY, TASK,
};
use crate::store::{Block, BlockQuery, EntryQuery};
use crate::telemetry;

const PAGE: usize = 100;
const KEY_RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);
const RETENTION_INTERVAL: Duration = Duration::from_secs(3600);

/// What a prune removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Finished executions.
    pub executions: u64,
    /// Results of `policy.cache` that had expired.
    pub cached_results: u64,
    /// Files that nothing held any more.
    pub files: u64,
}

/// Prunes in the background, at most once an hour in each namespace.
pub(crate) struct Retention {
    keep_for: Option<Duration>,
    pub keep_keys_for: Duration,
    /// By namespace.
    pruned_at: Mutex<HashMap<Arc<str>, Instant>>,
}

impl Retention {
    /// With no `keep_for`, every execution is kept.
    pub fn new(keep_for: Option<Duration>, keep_keys_for: Option<Duration>) -> Self {
        Self { keep_for, keep_keys_for: keep_keys_for.unwrap_or(KEY_RETENTION), pruned_at: Mutex::default() }
    }

    pub fn apply(&self, runtime: &Runtime) {
        let Some(keep_for) = self.keep_for else { return };
        let (namespace, mut pruned_at) = (runtime.store.namespace(), self.pruned_at.lock());
        if pruned_at.get(namespace).is_none_or(|at| at.elapsed() >= RETENTION_INTERVAL) {
            pruned_at.insert(namespace.clone(), Instant::now());
            let (own, keep_keys_for) = (runtime.clone(), self.keep_keys_for);
            runtime.process.tasks.spawn(async move {
                if let Some(Err(error)) =
                    own.process.shutdown.interrupts(prune_if_due(&own, keep_for, keep_keys_for)).await
                {
                    tracing::warn!(%error, "old executions cannot be pruned");
                }
            });
        }
    }
}

/// The time of the last prune is stored, or each short-lived process would prune at its start.
async fn prune_if_due(runtime: &Runtime, keep_for: Duration, keep_keys_for: Duration) -> Result<()> {
    let mark = Block::new(LAST_PRUNE, LAST_PRUNE, time::millis(keep_for).to_string());
    let last = runtime.store.block(LAST_PRUNE, LAST_PRUNE).await?.filter(|last| last.content == mark.content);
    if last.is_some_and(|last| {
        (0..time::millis(RETENTION_INTERVAL.min(keep_for))).contains(&(mark.created_at - last.created_at))
    }) {
        return Ok(());
    }
    prune(runtime, keep_for, keep_keys_for).await?;
    Ok(runtime.store.put_block(mark).await?)
}

pub(crate) async fn prune(runtime: &Runtime, older_than: Duration, keep_keys_for: Duration) -> Result<Pruned> {
    let (now, mut executions) = (time::now(), 0);
    let cutoff = now.saturating_sub(time::millis(older_than));
    // Each pass frees the children of the parents that it removed.
    while let removed @ 1.. = prune_executions(runtime, cutoff).await? {
        executions += removed;
    }
    for kind in [TASK, CRASHES, EVENT_WATCH, LIMIT_PLACE, LIMIT_TICKET] {
        prune_pointers(runtime, kind, cutoff).await?;
    }
    // A label is stored just before its execution is.
    prune_pointers(runtime, LABEL, cutoff.min(now - time::millis(RETENTION_INTERVAL))).await?;
    prune_expired(runtime, LIMIT_START, now).await?;
    runtime.prune_events(now).await?;
    prune_pointers(runtime, RUN_KEY, time::now().saturating_sub(time::millis(keep_keys_for))).await?;
    Ok(Pruned {
        executions,
        cached_results: prune_expired(runtime, CACHED_RESULT, now).await?,
        files: runtime.files().sweep(now).await?,
    })
}

/// Only when somebody asks for a prune. Under a `retention`, new executions soon take the space again.
///
/// The prune has happened by now, so a failure here is only logged.
pub(crate) async fn give_space_back(runtime: &Runtime) {
    let given = async {
        telemetry::trim(&runtime.store).await?;
        snapshots::remove_orphans(&runtime.store).await?;
        Result::<()>::Ok(runtime.store.checkpoints().compact().await?)
    };
    if let Err(error) = given.await {
        tracing::warn!(
            cause = error.message(),
            "the store cannot shrink now; new executions will use the freed space, or prune again later"
        );
    }
}

async fn prune_executions(runtime: &Runtime, cutoff: Millis) -> Result<u64> {
    let mut query = EntryQuery { updated_before: Some(cutoff + 1), limit: PAGE, ..EntryQuery::default() };
    let mut removed = 0;
    while let Some(entries) = runtime.store.next_entries(&mut query).await? {
        for entry in entries.iter().filter(|entry| entry.status.is_finished()) {
            if runtime.parent_of(entry).await?.is_none() {
                match runtime.drop_finished(entry).await {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::Conflict | ErrorKind::NotFound | ErrorKind::NewerFormat
                        ) => {}
                    dropped => removed += dropped.map(|()| 1)?,
                }
            }
        }
    }
    Ok(removed)
}

/// Removes the blocks of a kind whose content is the id of an execution that is gone.
async fn prune_pointers(runtime: &Runtime, kind: &str, cutoff: Millis) -> Result<()> {
    let mut query = BlockQuery::new(kind, PAGE);
    while let Some(blocks) = runtime.store.next_blocks(&mut query).await? {
        for block in blocks.iter().filter(|block| block.created_at <= cutoff) {
            if runtime.store.find(&block.content).await?.is_none() {
                runtime.store.delete_block(kind, &block.id).await?;
            }
        }
    }
    Ok(())
}

async fn prune_expired(runtime: &Runtime, kind: &str, now: Millis) -> Result<u64> {
    let (mut query, mut removed) = (BlockQuery::new(kind, PAGE), 0);
    while let Some(blocks) = runtime.store.next_blocks(&mut query).await? {
        for block in blocks.into_iter().filter(|block| block.expires_at() <= now) {
            removed += u64::from(runtime.store.delete_block(kind, &block.id).await?);
        }
    }
    Ok(removed)
}
