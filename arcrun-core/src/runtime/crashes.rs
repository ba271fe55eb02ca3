//! Finds the execution that keeps killing its worker, without blaming those that only ran beside it.
//!
//! A worker that takes over from a dead one counts a crash for the execution before it does anything else, since even the
//! replay may be what kills. The count is cleared once the execution gets past the calls that the crash cut off. From the
//! third crash in a row, such executions run one at a time, and a crash counts only for the one whose turn it was.

use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Lease, Runtime, SET_ASIDE, WorkerState};
use crate::base::limits;
use crate::model::{Error, ErrorKind, NextAction, Result};
use crate::store::block_kinds::CRASHES;
use crate::store::{Block, Commit, Entry};

const ALONE_FROM: u64 = 3;
/// The first turn ends after this long, or innocent executions with slow steps would each wait for all the others.
const FIRST_TURN: Duration = Duration::from_secs(5);
/// One more than a step in flight may meet, since that step then asks what to do.
const SET_ASIDE_AT: u64 = limits::CRASHES as u64 + 1;
/// The key in the block's metadata.
const COUNT: &str = "count";

/// An execution whose last owner died.
pub(crate) struct Suspect {
    incarnation: String,
    count: u64,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Suspect {
    /// Waits for the execution's turn, and counts the crash. If that was one too many, it sets the execution aside and fails.
    pub async fn admit(runtime: &Runtime, worker: &WorkerState, lease: &Lease, entry: &Entry) -> Result<Self> {
        let (id, incarnation) = (entry.key.id.clone(), entry.incarnation.clone());
        // One that was set aside has since been resumed by hand, and starts afresh.
        let count = runtime.crashes_of(&incarnation).await? % SET_ASIDE_AT + 1;
        let turn = OptionFuture::from((count >= ALONE_FROM).then(async || {
            tokio::select! {
                biased;
                turn = worker.suspects.clone().lock_owned() => Some(turn),
                // Whoever sent a cancel or an answer is waiting for it to be read.
                () = lease.message_waits() => None,
            }
        }));
        let (turn, metadata) = (turn.await.flatten(), [(COUNT.into(), count.into())].into_iter().collect());
        runtime.store.put_block(Block { metadata, ..Block::new(CRASHES, &incarnation, &id) }).await?;
        if count < SET_ASIDE_AT {
            return Ok(Self { incarnation, count, turn });
        }
        lease.commit(Commit::with_needs(entry, vec![SET_ASIDE.into()])).await?;
        Err(Error::new(ErrorKind::LimitExceeded, set_aside(), NextAction::Resume(id)))
    }

    /// Holds the turn until `progress` is cancelled, and then clears the count.
    pub async fn clear_after(mut self, progress: &CancellationToken, runtime: &Runtime) {
        if self.count == ALONE_FROM && timeout(FIRST_TURN, progress.cancelled()).await.is_err() {
            drop(self.turn.take());
        }
        progress.cancelled().await;
        let _ = runtime.store.delete_block(CRASHES, &self.incarnation).await;
    }
}

impl Runtime {
    /// Why workers leave an execution alone, if it is for its crashes.
    pub(super) async fn crash_advice(&self, incarnation: &str) -> Result<Option<String>> {
        let advice = || format!("{}; resume it with more memory, or cancel it", set_aside());
        Ok((self.crashes_of(incarnation).await? == SET_ASIDE_AT).then(advice))
    }

    async fn crashes_of(&self, incarnation: &str) -> Result<u64> {
        let block = self.store.block(CRASHES, incarnation).await?;
        Ok(block.and_then(|block| block.metadata.get(COUNT)?.as_u64()).unwrap_or(0))
    }
}

fn set_aside() -> String {
    format!("{SET_ASIDE_AT} workers in a row died while they ran it, so it is set aside")
}
