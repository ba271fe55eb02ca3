//! Stores a file as its bytes come.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};

use super::holds::LEAST_LIFE;
use super::{Files, Holder, chunk_id};
use crate::base::digest;
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::model::{Error, ErrorKind, FileValue, Result};
use crate::store::Block;
use crate::store::block_kinds::{FILE, FILE_CHUNK, FILE_UPLOAD};

/// As Base64, a chunk takes 1 MiB.
pub(super) const CHUNK_BYTES: usize = 3 << 18;

/// Takes the bytes of a new file. If it is dropped before [`finish`](Self::finish), nothing of the file is kept.
pub struct FileWriter {
    files: Files,
    media_type: String,
    hasher: Sha256,
    size: u64,
    /// The bytes that are in no chunk yet.
    unstored: Vec<u8>,
    /// The end of the last chunk, since a secret may lie across two.
    overlap: Vec<u8>,
    chunks: u64,
    /// While there may be blocks that no file leads to.
    upload: Option<String>,
    began: Millis,
}

impl Files {
    /// Starts a new file of a media type, such as `image/png`.
    pub fn create(&self, media_type: impl Into<String>) -> FileWriter {
        FileWriter {
            files: self.clone(),
            media_type: self.secrets.text(&media_type.into()).into(),
            hasher: Sha256::new(),
            size: 0,
            unstored: Vec::new(),
            overlap: Vec::new(),
            chunks: 0,
            upload: None,
            began: time::now(),
        }
    }

    /// Refuses a size past the limit, for a source that tells its size before its bytes.
    #[doc(hidden)]
    pub fn check_size(&self, size: u64) -> Result<()> {
        if size <= self.limit {
            return Ok(());
        }
        let message = format!("the file is past the limit of {} bytes", self.limit);
        Err(Error::new(ErrorKind::LimitExceeded, message, "split the file, or ask the operator to raise `file_limit`"))
    }
}

impl FileWriter {
    /// Adds bytes to the end. After an error, drop the writer.
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        self.files.check_size(self.size)?;
        while !bytes.is_empty() {
            if self.unstored.len() == CHUNK_BYTES {
                self.refuse_secrets()?;
                self.store_chunk().await?;
            }
            let (taken, rest) = bytes.split_at(bytes.len().min(CHUNK_BYTES - self.unstored.len()));
            self.hasher.update(taken);
            self.unstored.extend_from_slice(taken);
            bytes = rest;
        }
        Ok(())
    }

    /// Makes the file readable, and gives its value.
    pub async fn finish(mut self) -> Result<FileValue> {
        self.refuse_secrets()?;
        let (sha256, now) = (hex::encode(self.hasher.finalize_reset()), time::now());
        let file = FileValue { sha256, size: self.size, media_type: self.media_type.clone(), name: None };
        // A sweep takes the chunks of an older upload for those of a process that has died.
        if time::between(self.began, now) > LEAST_LIFE / 2 {
            let message = "the file's bytes took more than 12 hours to arrive";
            return Err(Error::new(ErrorKind::LimitExceeded, message, "send it faster, or in parts"));
        }
        // The hold comes first, so that no sweep removes a file that is found standing.
        let value = Json::of(&file);
        self.files.hold(&[&value], &Holder::until("upload", time::after(now, LEAST_LIFE))).await?;
        if self.files.store.block(FILE, &file.sha256).await?.is_none() {
            self.store_chunk().await?;
            // From here on the file may lead to these chunks, even if no reply comes.
            let upload = self.upload.take().unwrap_or_default();
            let block = Block { page_name: upload.clone(), ..Block::new(FILE, &file.sha256, value.to_string()) };
            let standing = self.files.store.insert_block(block).await?;
            self.upload = standing.filter(|standing| standing.page_name != upload).map(|_| upload);
        }
        Ok(file)
    }

    fn refuse_secrets(&mut self) -> Result<()> {
        let secrets = &self.files.secrets;
        let Some(longest) = secrets.longest_echo() else { return Ok(()) };
        self.overlap.extend_from_slice(&self.unstored);
        if let Some(mask) = secrets.first_in(&self.overlap) {
            let message = format!("the file holds {mask}, and a file cannot be masked");
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "read it as text, in which the credential is masked",
            ));
        }
        self.overlap.drain(..self.overlap.len().saturating_sub(longest));
        Ok(())
    }

    async fn store_chunk(&mut self) -> Result<()> {
        let (store, upload) = (&self.files.store, self.upload.get_or_insert_with(digest::random_id).clone());
        if self.chunks == 0 {
            store.put_block(Block::new(FILE_UPLOAD, &upload, "")).await?;
        }
        let chunk = Block::new(FILE_CHUNK, chunk_id(&upload, self.chunks), BASE64_STANDARD.encode(&self.unstored));
        store.put_block(Block { page_name: upload, ..chunk }).await?;
        self.chunks += 1;
        self.unstored.clear();
        Ok(())
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        if let Some((upload, runtime)) = self.upload.take().zip(tokio::runtime::Handle::try_current().ok()) {
            let files = self.files.clone();
            // What this fails to remove, a sweep does.
            self.files.tasks.spawn_on(async move { files.remove_upload(&upload).await }, &runtime);
        }
    }
}

impl std::fmt::Debug for FileWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileWriter").field("size", &self.size).finish_non_exhaustive()
    }
}
