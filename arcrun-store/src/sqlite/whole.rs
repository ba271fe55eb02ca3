//! What a copy needs of SQLite.

use arcrun_core::async_trait;
use arcrun_core::store::{Key, StoreError, StoreResult};
use rusqlite::params;

use super::db::signed;
use super::store::SqliteStore;
use crate::whole::{Hidden, Posted, Whole};

#[async_trait]
impl Whole for SqliteStore {
    async fn namespaces(&self) -> StoreResult<Vec<String>> {
        self.read(|db| db.all("SELECT DISTINCT namespace FROM executions", [], |row| row.get(0))).await
    }

    async fn shelves(&self) -> StoreResult<Vec<(String, String)>> {
        self.read(|db| db.all("SELECT DISTINCT namespace, kind FROM blocks", [], |row| row.try_into())).await
    }

    async fn hidden(&self, key: &Key) -> StoreResult<Hidden> {
        let key = key.clone();
        self.read(move |db| {
            let select = "SELECT key, token FROM executions WHERE namespace = ? AND id = ?";
            let found = db.one(select, [&key.namespace, &key.id], |row| row.try_into())?;
            let (row, token): (i64, i64) = found.ok_or(StoreError::NotFound)?;
            let inbox =
                db.all("SELECT id, stamp, body FROM inbox WHERE execution = ? ORDER BY rowid", [row], |row| {
                    Ok(Posted { id: row.get(0)?, stamp: row.get(1)?, body: row.get(2)? })
                })?;
            Ok(Hidden { token: token.unsigned_abs(), inbox })
        })
        .await
    }

    async fn backdate(&self, key: &Key, token: u64, created_at: i64, updated_at: i64) -> StoreResult<()> {
        let (key, update) = (
            key.clone(),
            "UPDATE executions SET token = ?, created_at = ?, updated_at = ? WHERE namespace = ? AND id = ?",
        );
        self.write(move |db| db.execute(update, params![signed(token), created_at, updated_at, key.namespace, key.id]))
            .await
    }
}
