//! Notes who needs a file. A hold is stored before whatever names the file, so no crash leaves that file unheld.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Files;
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::model::{FileValue, Result};
use crate::store::block_kinds::FILE_HOLD;
use crate::store::{Block, BlockQuery, StoreResult};

pub(super) const LEAST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// Covers the time until a new execution is stored, or until a step has stored what it took from the cache.
const GRACE: Duration = Duration::from_secs(600);
const HOLDS_IN_A_WRITE: usize = 500;

/// It keeps files until a time, and after that for as long as its execution is stored.
pub(crate) struct Holder<'a> {
    /// For an execution, its incarnation.
    name: &'a str,
    execution_id: &'a str,
    until: Millis,
}

impl<'a> Holder<'a> {
    pub fn until(name: &'a str, until: Millis) -> Self {
        Self { name, execution_id: "", until: time::after(until, GRACE) }
    }

    pub fn execution(execution_id: &'a str, incarnation: &'a str) -> Self {
        Self { execution_id, ..Self::until(incarnation, time::now()) }
    }

    fn block(&self, sha256: String) -> Block {
        let block = Block::new(FILE_HOLD, format!("{sha256}/{}", self.name), self.execution_id).expiring_at(self.until);
        Block { page_name: sha256, document_type: self.name.into(), ..block }
    }
}

impl Files {
    /// Holds every file that is in these values.
    pub(crate) async fn hold(&self, values: &[&Json], holder: &Holder<'_>) -> StoreResult<()> {
        let hashes = Vec::from_iter(values.iter().copied().flat_map(FileValue::hashes_in).collect::<BTreeSet<_>>());
        for hashes in hashes.chunks(HOLDS_IN_A_WRITE) {
            let holds = hashes.iter().map(|sha256| holder.block(sha256.clone())).collect();
            self.store.put_blocks(holds).await?;
        }
        Ok(())
    }

    pub(super) async fn is_held(&self, sha256: &str) -> StoreResult<bool> {
        let holds = BlockQuery { page_name: Some(sha256.into()), ..BlockQuery::new(FILE_HOLD, 1) };
        Ok(!self.store.blocks(&holds).await?.is_empty())
    }

    pub(super) async fn remove_ended_holds(&self, now: Millis) -> Result<()> {
        let mut query = BlockQuery::new(FILE_HOLD, HOLDS_IN_A_WRITE);
        while let Some(holds) = self.store.next_blocks(&mut query).await? {
            for hold in holds {
                if hold.expires_at() <= now && !self.has_its_execution(&hold).await? {
                    // A hold that has been renewed since is a newer block.
                    self.store.delete_unchanged(&hold).await?;
                }
            }
        }
        Ok(())
    }

    async fn has_its_execution(&self, hold: &Block) -> Result<bool> {
        Ok(!hold.content.is_empty()
            && self.store.find(&hold.content).await?.is_some_and(|entry| entry.incarnation == hold.document_type))
    }
}
