//! Brings a file's schema up to date. A new store is an empty file that takes every migration.

use std::path::Path;

use arcrun_core::store::StoreError;
use rusqlite::{Connection, TransactionBehavior};

use super::fault::Fault;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"arcr");

/// A migration that has been released never changes. A new one goes at the end.
pub(super) const SCHEMA: Schema<'_> = Schema(&[
    Migration { format: 1, sql: include_str!("schema.sql") },
    Migration { format: 1, sql: include_str!("indexes.sql") },
]);

pub(super) struct Schema<'a>(&'a [Migration]);

#[derive(Clone, Copy)]
pub(super) struct Migration {
    /// The oldest format whose programs can use the file afterwards, kept in `user_version`. One that only adds what
    /// they can ignore, such as an index or a table, keeps the format, so that they can still share the file.
    format: i32,
    sql: &'static str,
}

impl Schema<'_> {
    /// The migrations that the file lacks. A file of another program or of a newer format is refused.
    pub fn pending(&self, sql: &Connection, path: &Path) -> Result<&[Migration], Fault> {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), \
                     EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'migrations') \
                     FROM pragma_application_id, pragma_user_version";
        let store = path.display();
        let applied: u32 = match sql.query_row(query, [], |row| <(i32, i32, i64, bool)>::try_from(row))? {
            (0, 0, 0, _) => 0,
            (APPLICATION_ID, format, ..) if format > self.format() => return Err(self.too_new(format, path)),
            (APPLICATION_ID, 1.., _, false) => 1,
            (APPLICATION_ID, 1.., _, true) => {
                sql.query_row("SELECT max(number) FROM migrations", [], |row| row.get(0))?
            }
            _ => {
                let message = format!("`{store}` is the SQLite database of another program, and was left untouched");
                return Err(StoreError::Unusable(message).into());
            }
        };
        Ok(self.0.get(applied as usize..).unwrap_or_default())
    }

    pub fn is_whole(&self, pending: &[Migration]) -> bool {
        pending.len() == self.0.len()
    }

    pub fn keep_the_format(&self, pending: &[Migration]) -> bool {
        self.0.iter().rev().nth(pending.len()).is_some_and(|applied| applied.format == self.format())
    }

    /// Applies all that is pending or nothing. It looks again under the write lock, as another process may have been first.
    pub fn migrate(&self, sql: &mut Connection, path: &Path) -> Result<(), Fault> {
        let transaction = sql.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let pending = self.pending(&transaction, path)?;
        for (number, migration) in (1_u32..).zip(self.0).skip(self.0.len() - pending.len()) {
            transaction.execute_batch(migration.sql)?;
            transaction.pragma_update(None, "user_version", migration.format)?;
            if number == 1 {
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            } else {
                transaction.execute("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY) STRICT", [])?;
                transaction.execute("INSERT INTO migrations VALUES (?)", [number])?;
            }
        }
        Ok(transaction.commit()?)
    }

    /// For each write transaction, since a newer arcrun may migrate the file while this one has it open.
    pub fn check_format(&self, sql: &Connection, path: &Path) -> Result<(), Fault> {
        let format = sql.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
        if format > self.format() { Err(self.too_new(format, path)) } else { Ok(()) }
    }

    fn too_new(&self, format: i32, path: &Path) -> Fault {
        let (store, newest) = (path.display(), self.format());
        let message = format!(
            "the store `{store}` is from a newer arcrun: it has format {format}, and this one reads up to {newest}"
        );
        StoreError::NewerFormat(message).into()
    }

    fn format(&self) -> i32 {
        self.0.last().map_or(0, |last| last.format)
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;
    use std::sync::Barrier;

    use super::*;
    use crate::SqliteStore;

    const ADDS: Migration = Migration { format: 0, sql: "CREATE TABLE added (n); INSERT INTO added VALUES (1);" };
    const RESHAPES: Migration =
        Migration { format: 0, sql: "UPDATE added SET n = n + 1; ALTER TABLE records RENAME TO journal;" };
    const FAILS: Migration = Migration { format: 0, sql: "CREATE TABLE half (n); DROP TABLE no_such_table;" };

    /// A store of today, with a record in it.
    fn store() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("runs.db");
        drop(SqliteStore::open(&path).unwrap());
        Connection::open(&path).unwrap().execute("INSERT INTO records VALUES (7, x'', x'')", []).unwrap();
        (folder, path)
    }

    /// Opens the file as a later arcrun would. Each of its migrations comes with how far it raises today's format.
    fn open_later(path: &Path, later: &[(Migration, i32)]) -> Result<(), StoreError> {
        let later = later.iter().map(|&(migration, raise)| Migration { format: SCHEMA.format() + raise, ..migration });
        let migrations: Vec<_> = SCHEMA.0.iter().copied().chain(later).collect();
        Schema(&migrations).migrate(&mut Connection::open(path).unwrap(), path).map_err(|fault| fault.at(path))
    }

    fn number(path: &Path, query: &str) -> i64 {
        Connection::open(path).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn each_migration_is_applied_once_however_many_open_the_file_together() {
        let ((_folder, path), start) = (store(), Barrier::new(8));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    open_later(&path, &[(ADDS, 0), (RESHAPES, 1)]).unwrap();
                });
            }
        });
        assert_eq!((number(&path, "SELECT sum(n) FROM added"), number(&path, "SELECT place FROM journal")), (2, 7));
    }

    #[test]
    fn only_a_migration_that_raises_the_format_locks_an_older_arcrun_out() {
        let (_folder, path) = store();
        open_later(&path, &[(ADDS, 0)]).unwrap();
        drop(SqliteStore::open(&path).unwrap());
        open_later(&path, &[(ADDS, 0), (RESHAPES, 1)]).unwrap();
        assert!(matches!(SqliteStore::open(&path), Err(StoreError::NewerFormat(_))));
    }

    #[test]
    fn a_migration_that_fails_undoes_those_before_it() {
        let (_folder, path) = store();
        let schema = || number(&path, "SELECT count(*) * 100 + user_version FROM sqlite_schema, pragma_user_version");
        let before = schema();
        open_later(&path, &[(ADDS, 0), (RESHAPES, 1), (FAILS, 1)]).unwrap_err();
        assert_eq!((schema(), number(&path, "SELECT place FROM records")), (before, 7));
    }
}
