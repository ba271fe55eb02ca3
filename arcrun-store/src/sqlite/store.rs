//! `SqliteStore`: its two connections, and how an operation gets to one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcrun_core::store::StoreResult;

use super::connection_thread::{Access, ConnectionThread};
use super::db::Db;
use super::durability::Durability;
use super::fault::Fault;
use super::owners::OwnerLocks;
use super::{open, paths};
use crate::notifier::Notifier;

/// Keeps executions and blocks in a SQLite file. Its clones share their connections.
///
/// Commits that arrive together share one disk sync. The file must be on a local disk.
#[derive(Clone)]
pub struct SqliteStore {
    inner: Arc<Inner>,
    durability: Durability,
}

struct Inner {
    path: PathBuf,
    // Reads have a connection of their own, so that neither a long read nor a locked file holds up the other kind.
    reader: ConnectionThread,
    writer: ConnectionThread,
    notifier: Notifier,
}

impl SqliteStore {
    /// Opens the store at `path`, and makes it and its folder if they are missing.
    pub fn open(path: impl AsRef<Path>) -> StoreResult<Self> {
        Self::open_with(path, Durability::Full)
    }

    /// Like [`open`](Self::open), with a choice between safety and speed.
    pub fn open_with(path: impl AsRef<Path>, durability: Durability) -> StoreResult<Self> {
        let given = path.as_ref();
        let opened = || -> Result<Inner, Fault> {
            let (path, sql) = open::prepare(given, durability)?;
            let owners = Arc::new(OwnerLocks::beside(&path));
            let reader = ConnectionThread::start(
                Access::Read,
                &path,
                Db { sql: open::connect(&path)?, owners: owners.clone() },
            )?;
            let writer = ConnectionThread::start(Access::Write(durability), &path, Db { sql, owners })?;
            Ok(Inner { reader, writer, path, notifier: Notifier::default() })
        };
        opened().map(|inner| Self { inner: inner.into(), durability }).map_err(|fault| fault.at(given))
    }

    /// The database file and those that go with it, which no workflow should be allowed to read or write.
    pub fn files(&self) -> Vec<PathBuf> {
        paths::all(&self.inner.path)
    }

    pub(super) fn path(&self) -> &Path {
        &self.inner.path
    }

    pub(super) fn notifier(&self) -> &Notifier {
        &self.inner.notifier
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        self.inner.reader.run(Access::Read, read).await
    }

    /// For a read of one statement, which an index keeps to a few rows.
    pub(super) async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        self.inner.reader.look_up(query).await
    }

    pub(super) fn without_syncs(&self) -> Self {
        Self { durability: Durability::Normal, ..self.clone() }
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        self.inner.writer.run(Access::Write(self.durability), write).await
    }
}

impl std::fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.inner.path).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use arcrun_core::store::StoreError;
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_write_that_fails_halfway_leaves_nothing_and_its_neighbours_may_try_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path().join("runs.db")).unwrap();
        let insert = |db: &Db, place: i64| db.execute("INSERT INTO records VALUES (?, x'', x'')", [place]);
        let in_one_group = async |fault: StoreError, writes_first: bool| {
            let ((has_begun, begun), (release, released)) =
                (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
            let mut holder = Box::pin(store.write(move |_| {
                has_begun.send(()).unwrap();
                released.recv().unwrap();
                Ok(())
            }));
            assert!((&mut holder).now_or_never().is_none());
            begun.recv().unwrap();
            let neighbour = store.write(move |db| insert(db, 1));
            let failing = store.write(move |db| -> Result<(), Fault> {
                if writes_first {
                    insert(db, 2)?;
                }
                Err(fault.into())
            });
            let (neighbour, failing, ()) =
                tokio::join!(biased; neighbour, failing, async { release.send(()).unwrap() });
            let stored = store.read(|db| db.all("SELECT place FROM records", [], |row| row.get::<_, i64>(0)));
            (neighbour, failing.unwrap_err(), stored.await.unwrap())
        };
        let full = StoreError::Unusable("full".into());
        assert_eq!(in_one_group(full.clone(), true).await, (Err(StoreError::Unavailable("full".into())), full, vec![]));
        assert_eq!(in_one_group(StoreError::Fenced, false).await, (Ok(()), StoreError::Fenced, vec![1]));
    }

    #[tokio::test]
    async fn the_settings_are_those_that_the_durability_promises() {
        let folder = tempfile::tempdir().unwrap();
        for (durability, synchronous) in [(Durability::Full, 2), (Durability::Normal, 1)] {
            let store = SqliteStore::open_with(folder.path().join("runs.db"), durability).unwrap();
            let query = "SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous";
            for (store, synchronous) in [(&store, synchronous), (&store.without_syncs(), 1), (&store, synchronous)] {
                let read = store.write(move |db| Ok(db.sql.query_row(query, [], |row| row.try_into())?));
                assert_eq!(read.await, Ok((String::from("wal"), synchronous)));
            }
        }
    }
}
