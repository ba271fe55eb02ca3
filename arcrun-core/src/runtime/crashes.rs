//! Finds the execution that keeps killing its worker, without blaming those that only ran beside it.
//!
//! A worker that takes over from a dead one counts a crash for the execution before it does anything else, since even the
//! replay may be what kills. The execution's next result clears the count. From the third crash in a row, such executions
//! run one at a time, and a crash counts only for the one whose turn it was.

use tokio::sync::OwnedMutexGuard;

use super::{Runtime, WorkerState};
use crate::base::limits;
use crate::model::{Error, ErrorKind, NextAction, Result};
use crate::store::block_kinds::CRASHES;
use crate::store::{Block, Claim};

const ALONE_FROM: u64 = 3;
/// One more than a step in flight may meet, since that step then asks what to do.
const SET_ASIDE_AT: u64 = limits::CRASHES as u64 + 1;
/// The key in the block's metadata.
const COUNT: &str = "count";

/// An execution whose last owner died.
pub(crate) struct Suspect {
    incarnation: String,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Suspect {
    /// Waits for the execution's turn, and counts the crash. It fails if that was one too many.
    pub async fn admit(runtime: &Runtime, worker: &WorkerState, claim: &Claim) -> Result<Self> {
        // One that was set aside has since been resumed by hand, and starts afresh.
        let count = runtime.crashes_of(&claim.incarnation).await? % SET_ASIDE_AT + 1;
        let turn = if count >= ALONE_FROM { Some(worker.suspects.clone().lock_owned().await) } else { None };
        let metadata = [(COUNT.into(), count.into())].into_iter().collect();
        runtime.store.put_block(Block { metadata, ..Block::new(CRASHES, &claim.incarnation, &claim.key.id) }).await?;
        match count {
            SET_ASIDE_AT => {
                Err(Error::new(ErrorKind::LimitExceeded, set_aside(), NextAction::Resume(claim.key.id.clone())))
            }
            _ => Ok(Self { incarnation: claim.incarnation.clone(), _turn: turn }),
        }
    }

    pub async fn clear(self, runtime: &Runtime) {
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
