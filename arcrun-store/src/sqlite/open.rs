//! Opening a file. Nothing is written until it is known to be empty, or a store that this arcrun can use.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use arcrun_core::store::StoreError;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::durability::Durability;
use super::fault::Fault;
use super::migrations::SCHEMA;
use super::paths;
use crate::whole::{UNFINISHED_COPY, refuse_if_unfinished_copy};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn connect(path: &Path) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let sql = Connection::open_with_flags(path, flags)?;
    sql.busy_timeout(LOCK_TIMEOUT)?;
    sql.set_prepared_statement_cache_capacity(64);
    // Or SQLite would compile a statement again for each value that is bound to its `LIMIT`.
    sql.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(sql)
}

/// Gives the file's real path, which all processes agree on, and the connection to write with.
pub(super) fn prepare(given: &Path, durability: Durability) -> Result<(PathBuf, Connection), Fault> {
    if given == Path::new(":memory:") {
        return Err(StoreError::Unusable(
            "`:memory:` is no file; a store in memory is `MemoryStore`, or `memory:`".into(),
        )
        .into());
    }
    let path = std::path::absolute(given)?;
    path.parent().map(fs::create_dir_all).transpose()?;
    refuse_if_emptied(&path)?;
    let mut sql = connect(&path)?;
    let pending = SCHEMA.pending(&sql, given)?;
    // A step changes two pages, and the log takes them whole. This does nothing to a file that has its pages.
    sql.pragma_update(None, "page_size", 2048)?;
    use_write_ahead_log(&sql, SCHEMA.is_whole(pending))?;
    sql.pragma_update(None, "synchronous", durability.pragma())?;
    // On macOS a plain sync leaves the data in the drive's cache.
    sql.pragma_update(None, "fullfsync", true)?;
    if !pending.is_empty() {
        match SCHEMA.migrate(&mut sql, given) {
            // As of a backup. A read needs nothing that a migration of the same format adds.
            Err(Fault::Sql(error))
                if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) && SCHEMA.keep_the_format(pending) => {}
            migrated => migrated?,
        }
    }
    let marker = "SELECT EXISTS (SELECT 1 FROM blocks WHERE namespace = '' AND kind = ?)";
    refuse_if_unfinished_copy(sql.query_row(marker, [UNFINISHED_COPY], |row| row.get(0))?)?;
    Ok((path.canonicalize()?, sql))
}

/// SQLite would take an emptied file for a new one, and drop the log beside it.
fn refuse_if_emptied(path: &Path) -> Result<(), StoreError> {
    let (Ok(path), size) = (path.canonicalize(), |path: &Path| fs::metadata(path).ok().map(|found| found.len())) else {
        return Ok(());
    };
    // The log first: a store that another process is making has its first page before it has a log.
    let log = paths::write_ahead_log(&path);
    if size(&log) > Some(0) && size(&path) == Some(0) {
        let (path, log) = (path.display(), log.display());
        return Err(StoreError::Damaged(format!(
            "the store `{path}` is damaged: it is empty, yet `{log}` shows that it held data"
        )));
    }
    Ok(())
}

/// The switch to WAL can find the file busy without waiting for it, when several processes make the store at once.
fn use_write_ahead_log(sql: &Connection, is_new: bool) -> Result<(), Fault> {
    // A prune can shrink a file only if that was chosen before its first page was written. The switch syncs that page.
    let switch = if is_new {
        "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL"
    } else {
        "PRAGMA journal_mode = WAL"
    };
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        match sql.execute_batch(switch) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return Ok(result?),
        }
    }
}
