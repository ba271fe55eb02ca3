//! Removes the files that nobody holds, and the chunks of writers that died.

use super::Files;
use super::holds::LEAST_LIFE;
use crate::base::time::{self, Millis};
use crate::model::Result;
use crate::store::block_kinds::{FILE, FILE_CHUNK, FILE_UPLOAD};
use crate::store::{Block, BlockQuery, StoreResult};

impl Files {
    /// Gives how many files went.
    pub(crate) async fn sweep(&self, now: Millis) -> Result<u64> {
        self.remove_ended_holds(now).await?;
        let created_before = Some(now - time::millis(LEAST_LIFE));
        let (mut old_uploads, mut removed) = (BlockQuery { created_before, ..BlockQuery::new(FILE_UPLOAD, 100) }, 0);
        while let Some(uploads) = self.store.next_blocks(&mut old_uploads).await? {
            for upload in uploads {
                if let Some(file) = self.store.blocks(&of_upload(FILE, &upload.id, 1)).await?.pop() {
                    if !self.remove_unless_held(file).await? {
                        continue;
                    }
                    removed += 1;
                }
                self.remove_upload(&upload.id).await?;
            }
        }
        Ok(removed)
    }

    /// Says whether the file no longer leads to its upload.
    async fn remove_unless_held(&self, file: Block) -> StoreResult<bool> {
        if self.is_held(&file.id).await? {
            return Ok(false);
        }
        self.store.replace_blocks(&of_upload(FILE, &file.page_name, 0), Vec::new()).await?;
        // A writer that found the file standing just now has held it before, so this second look sees that.
        if !self.is_held(&file.id).await? {
            return Ok(true);
        }
        let upload = file.page_name.clone();
        Ok(self.store.insert_block(file).await?.is_some_and(|standing| standing.page_name != upload))
    }

    /// A chunk at a time, since one write for a large file would hold up every other.
    pub(super) async fn remove_upload(&self, upload: &str) -> StoreResult<()> {
        while let Some(chunk) = self.store.blocks(&of_upload(FILE_CHUNK, upload, 1)).await?.pop() {
            self.store.delete_block(FILE_CHUNK, &chunk.id).await?;
        }
        self.store.delete_block(FILE_UPLOAD, upload).await.map(drop)
    }
}

fn of_upload(kind: &str, upload: &str, limit: usize) -> BlockQuery {
    BlockQuery { page_name: Some(upload.into()), ..BlockQuery::new(kind, limit) }
}
