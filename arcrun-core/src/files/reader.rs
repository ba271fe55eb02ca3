//! Reads a file back, a chunk at a time.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};

use super::{Files, chunk_id};
use crate::base::text;
use crate::model::{Error, ErrorKind, FileValue, Result};
use crate::store::block_kinds::{FILE, FILE_CHUNK};
use crate::store::{Store, StoreError};

/// Gives the bytes of a stored file.
pub struct FileReader {
    store: Store,
    file: FileValue,
    upload: String,
    hasher: Sha256,
    chunks: u64,
    read: u64,
}

impl Files {
    /// Opens the file that has this SHA-256.
    pub async fn open(&self, sha256: &str) -> Result<FileReader> {
        let Some(block) = self.store.block(FILE, &sha256.to_ascii_lowercase()).await? else {
            let message = format!("the namespace `{}` has no file `{}`", self.store.namespace(), text::cut(sha256, 80));
            let next = "check the hash, the store and the namespace; if the file was pruned, store it again";
            return Err(Error::new(ErrorKind::NotFound, message, next));
        };
        let file = serde_json::from_str(&block.content).map_err(|_| damaged(&block.id))?;
        let (store, upload) = (self.store.clone(), block.page_name);
        Ok(FileReader { store, file, upload, hasher: Sha256::new(), chunks: 0, read: 0 })
    }
}

impl FileReader {
    /// The file's true size, and the media type that it was first stored with. The store keeps no name.
    pub fn file(&self) -> &FileValue {
        &self.file
    }

    /// The next bytes, or `None` at the end. A damaged file fails before its last bytes are given.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        if self.read >= self.file.size {
            return Ok(None);
        }
        let block = self.store.block(FILE_CHUNK, &chunk_id(&self.upload, self.chunks)).await?;
        let chunk = block.and_then(|block| BASE64_STANDARD.decode(block.content).ok());
        let chunk = chunk.ok_or_else(|| damaged(&self.file.sha256))?;
        self.hasher.update(&chunk);
        (self.chunks, self.read) = (self.chunks + 1, self.read + chunk.len() as u64);
        if self.read >= self.file.size && hex::encode(self.hasher.finalize_reset()) != self.file.sha256 {
            return Err(damaged(&self.file.sha256));
        }
        Ok(Some(chunk))
    }
}

fn damaged(sha256: &str) -> Error {
    StoreError::Damaged(format!("the file `{sha256}` is damaged")).into()
}

impl std::fmt::Debug for FileReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileReader").field("file", &self.file).finish_non_exhaustive()
    }
}
