//! Gives the pages of deleted rows back to the file system.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

use super::fault::Fault;
use super::open;

/// Pages to move in one transaction. Other writers get their turn between two.
const PAGES_AT_ONCE: i64 = 8_192;
const INCREMENTAL: i64 = 2;

pub(super) fn compact(path: &Path) -> Result<(), Fault> {
    let sql = open::connect(path)?;
    let number = |pragma| sql.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
    let free = number("freelist_count")?;
    if number("auto_vacuum")? == INCREMENTAL {
        for _ in 0..=free / PAGES_AT_ONCE {
            run(&sql, &format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})"))?;
        }
    } else if free * 4 >= number("page_count")? {
        // A file of the first release has to be rewritten once, which holds up every writer. So that waits until it pays.
        sql.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    }
    // The file shrinks when the log is folded into it. A reader that is in the way only puts that off.
    sql.busy_timeout(Duration::from_millis(500))?;
    run(&sql, "PRAGMA wal_checkpoint(TRUNCATE)")
}

/// These pragmas do their work as their rows are read.
fn run(sql: &Connection, pragma: &str) -> Result<(), Fault> {
    Ok(sql.prepare(pragma)?.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?)
}
