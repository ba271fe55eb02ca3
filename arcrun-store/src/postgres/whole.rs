//! What a copy needs of PostgreSQL.

use arcrun_core::async_trait;
use arcrun_core::store::{Key, StoreError, StoreResult};
use tokio_postgres::Row;

use super::store::PostgresStore;
use super::values::{Arguments, count_at, signed, text, text_at};
use crate::whole::{Hidden, Posted, Whole};

#[async_trait]
impl Whole for PostgresStore {
    async fn namespaces(&self) -> StoreResult<Vec<String>> {
        let select = "SELECT DISTINCT namespace FROM arcrun.executions";
        self.connections().read(select, Arguments::default(), |row| text_at(row, 0)).await
    }

    async fn shelves(&self) -> StoreResult<Vec<(String, String)>> {
        let select = "SELECT DISTINCT namespace, kind FROM arcrun.blocks";
        self.connections().read(select, Arguments::default(), |row| Ok((text_at(row, 0)?, text_at(row, 1)?))).await
    }

    async fn hidden(&self, key: &Key) -> StoreResult<Hidden> {
        let select = "SELECT token, i.id, stamp, body FROM arcrun.executions e LEFT JOIN arcrun.inbox i ON execution = e.place \
             WHERE e.name = $1 ORDER BY i.place";
        let read = |row: &Row| {
            let posted = match row.try_get::<_, Option<Vec<u8>>>(1)? {
                Some(id) => Some(Posted { id: text(id)?, stamp: text_at(row, 2)?, body: row.try_get(3)? }),
                None => None,
            };
            Ok((count_at(row, 0)?, posted))
        };
        let rows = self.connections().read(select, Arguments::default().key(key), read).await?;
        let token = rows.first().ok_or(StoreError::NotFound)?.0;
        Ok(Hidden { token, inbox: rows.into_iter().filter_map(|(_, posted)| posted).collect() })
    }

    async fn backdate(&self, key: &Key, token: u64, created_at: i64, updated_at: i64) -> StoreResult<()> {
        let update = "UPDATE arcrun.executions SET token = $2, created_at = $3, updated_at = $4 WHERE name = $1";
        let arguments = Arguments::default().key(key).number(signed(token)).number(created_at).number(updated_at);
        self.connections().read(update, arguments, |_| Ok(())).await.map(drop)
    }
}
