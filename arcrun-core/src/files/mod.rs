//! The bytes behind file values. They are kept in blocks, so every store has them, a user's own included.
//!
//! | Kind of block | Id | Holds |
//! |---|---|---|
//! | Upload | Random | When the first chunk was written. It outlasts the chunks, so a sweep finds all that a crash leaves |
//! | Chunk | The upload and a number | A piece of the bytes, in Base64 |
//! | File | The SHA-256 | The file value, and the upload that has its bytes. It is written last |
//! | Hold | The SHA-256 and a holder | A reason to keep the file |

mod holds;
mod reader;
mod sweep;
#[cfg(test)]
mod tests;
mod writer;

use tokio_util::task::TaskTracker;

pub(crate) use holds::Holder;
pub use reader::FileReader;
pub use writer::FileWriter;

use crate::credentials::Masks;
use crate::store::Store;

pub(crate) const DEFAULT_LIMIT: u64 = 2 << 30;

/// The files of one namespace. Equal bytes are stored once. Cheap to clone.
///
/// A file lasts at least a day. After that, a [prune](crate::Engine::prune) removes it with the last execution or cached
/// result that holds its [value](crate::FileValue).
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), arcrun_core::Error> {
/// let files = arcrun_core::Engine::builder().build()?.files();
/// let mut writer = files.create("image/png");
/// writer.write(b"\x89PNG").await?;
/// let logo = writer.finish().await?;
///
/// let (mut reader, mut bytes) = (files.open(&logo.sha256).await?, Vec::new());
/// while let Some(chunk) = reader.next_chunk().await? {
///     bytes.extend(chunk);
/// }
/// assert_eq!(bytes, b"\x89PNG");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Files {
    store: Store,
    limit: u64,
    /// For removing the chunks of a writer that is dropped.
    tasks: TaskTracker,
    /// What no new file may hold.
    secrets: Masks,
}

impl Files {
    pub(crate) fn new(store: Store, limit: u64, tasks: TaskTracker) -> Self {
        Self { store, limit, tasks, secrets: Masks::default() }
    }

    pub(crate) fn refusing(self, secrets: Masks) -> Self {
        Self { secrets, ..self }
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Files").field("namespace", self.store.namespace()).finish_non_exhaustive()
    }
}

fn chunk_id(upload: &str, number: u64) -> String {
    format!("{upload}/{number}")
}
