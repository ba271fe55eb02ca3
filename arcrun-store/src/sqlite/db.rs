//! A connection, as an operation sees it.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::fault::Fault;
use super::owners::OwnerLocks;

pub(super) struct Db {
    pub sql: Connection,
    pub owners: Arc<OwnerLocks>,
}

impl Db {
    pub fn execute(&self, sql: &str, values: impl Params) -> Result<(), Fault> {
        self.sql.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Fault> {
        Ok(self.sql.prepare_cached(sql)?.query_row(values, read).optional()?)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Fault> {
        Ok(self.sql.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }
}

/// SQLite's integers are signed.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
