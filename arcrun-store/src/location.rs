//! Which store a path or a URL names, for the programs that let their users choose.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcrun_core::store::{BlockStore, CheckpointStore, MemoryStore};
use arcrun_core::{EngineBuilder, Error, ErrorKind, NextAction, Result};

use crate::whole::Whole;
use crate::{Durability, EncryptedCredentials, SqliteStore};

const MISTYPED: [&str; 7] = ["postgres:", "postgresql:", "redis:", "rediss:", "host=", "dbname=", "user="];

/// Where a store is.
#[derive(Clone, PartialEq)]
pub enum Location {
    /// In this process.
    Memory,
    /// In a file.
    Sqlite(PathBuf, Durability),
    /// At a URL.
    #[cfg(feature = "postgres")]
    Postgres(String),
    /// At a URL.
    #[cfg(feature = "redis")]
    Redis(String),
}

/// A store of any kind.
pub struct OpenStore {
    checkpoints: Arc<dyn CheckpointStore>,
    blocks: Arc<dyn BlockStore>,
    pub(crate) whole: Option<Arc<dyn Whole>>,
    /// Its own files, which no workflow may touch.
    pub files: Vec<PathBuf>,
    /// How it could lose data.
    pub warnings: Vec<String>,
}

impl Location {
    /// A relative path starts from `base`. No message repeats a whole URL, since it may hold a password.
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        let (path, options) = match url.split_once("://") {
            None if url == "memory:" => return Ok(Self::Memory),
            // A file of that name would hold the password, and be taken for the server's store.
            None if MISTYPED.iter().any(|start| url.starts_with(start)) && !base.join(url).exists() => {
                let message = "the store is neither a URL with `://` nor a file that exists";
                return Err(Error::new(ErrorKind::Invalid, message, NextAction::ChooseStore));
            }
            None => (url, ""),
            Some(("sqlite", rest)) => rest.split_once('?').unwrap_or((rest, "")),
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => return Ok(Self::Postgres(url.into())),
            #[cfg(feature = "redis")]
            Some((scheme, _)) if scheme.starts_with("redis") => return Ok(Self::Redis(url.into())),
            Some((scheme, _)) => {
                let message = format!("this arcrun has no `{scheme}://` store");
                return Err(Error::new(ErrorKind::StoreUnavailable, message, NextAction::ChooseStore));
            }
        };
        let durability = match options.to_lowercase().as_str() {
            "" | "sync=full" => Durability::Full,
            "sync=normal" => Durability::Normal,
            _ => {
                let next = "write `?sync=normal`, or no option";
                return Err(Error::new(ErrorKind::Invalid, "the SQLite store has no such option", next));
            }
        };
        if path.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "the store's path is empty", NextAction::ChooseStore));
        }
        Ok(Self::Sqlite(base.join(path), durability))
    }

    /// Opens the store, and makes it if there is none.
    pub async fn open(&self) -> Result<OpenStore> {
        Ok(match self {
            Self::Memory => {
                let store = Arc::new(MemoryStore::new());
                OpenStore {
                    checkpoints: store.clone(),
                    blocks: store,
                    whole: None,
                    files: Vec::new(),
                    warnings: Vec::new(),
                }
            }
            Self::Sqlite(path, durability) => {
                let store = SqliteStore::open_with(path, *durability)?;
                OpenStore { files: store.files(), ..OpenStore::of(store) }
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => {
                let store = crate::PostgresStore::connect(url).await?;
                OpenStore { warnings: store.warnings(), ..OpenStore::of(store) }
            }
            #[cfg(feature = "redis")]
            Self::Redis(url) => {
                let store = crate::RedisStore::connect(url).await?;
                OpenStore { warnings: store.warnings(), ..OpenStore::of(store) }
            }
        })
    }
}

impl OpenStore {
    fn of(store: impl Whole) -> Self {
        let store = Arc::new(store);
        Self {
            checkpoints: store.clone(),
            blocks: store.clone(),
            whole: Some(store),
            files: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Whether it outlives the process.
    pub fn is_durable(&self) -> bool {
        self.checkpoints.is_durable()
    }

    /// Has an engine keep everything here, and its credentials under the key in `key_file`.
    pub fn give_to(&self, builder: EngineBuilder, key_file: Option<PathBuf>) -> EngineBuilder {
        let builder = builder.stores(self.checkpoints.clone(), self.blocks.clone()).require_resume(self.is_durable());
        match key_file.filter(|_| self.is_durable()) {
            Some(file) => builder.credentials(EncryptedCredentials::of_shared(self.blocks.clone(), file)),
            None => builder,
        }
    }
}

/// Every program must use the same, or it could not read the credentials that another has stored.
pub fn usual_key_file(config_folder: PathBuf) -> PathBuf {
    config_folder.join("arcrun").join("credentials.key")
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path, durability) => f.debug_tuple("Sqlite").field(path).field(durability).finish(),
            _ => f.debug_struct("Location").finish_non_exhaustive(),
        }
    }
}

impl std::fmt::Debug for OpenStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenStore").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_url_names_its_store() {
        let parse = |url| Location::parse(url, Path::new("base"));
        assert_eq!(parse("memory:").unwrap(), Location::Memory);
        assert_eq!(parse("a?b.db").unwrap(), Location::Sqlite("base/a?b.db".into(), Durability::Full));
        assert_eq!(
            parse("sqlite:///runs.db?sync=normal").unwrap(),
            Location::Sqlite("/runs.db".into(), Durability::Normal)
        );
        assert_eq!(parse("sqlite://runs.db?sync=off").unwrap_err().kind(), ErrorKind::Invalid);
        for wrong in ["mysql://me:hunter2@db", "postgres:/me:hunter2@db", "host=db password=hunter2"] {
            assert!(!parse(wrong).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
