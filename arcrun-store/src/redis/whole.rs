//! What a copy needs of Redis.

use std::collections::BTreeSet;

use arcrun_core::async_trait;
use arcrun_core::store::{Claim, Key, NewExecution, StoreResult};

use super::call::{Call, Row, nothing, rows};
use super::scripts;
use super::store::RedisStore;
use crate::whole::{Hidden, Posted, Whole};

#[async_trait]
impl Whole for RedisStore {
    async fn namespaces(&self) -> StoreResult<Vec<String>> {
        Ok(self.scan().await?.into_iter().filter_map(|(namespace, kind)| kind.is_none().then_some(namespace)).collect())
    }

    async fn shelves(&self) -> StoreResult<Vec<(String, String)>> {
        Ok(self.scan().await?.into_iter().filter_map(|(namespace, kind)| Some((namespace, kind?))).collect())
    }

    async fn hidden(&self, key: &Key) -> StoreResult<Hidden> {
        let posted = |mut row: Row| Ok(Posted { id: row.take()?, stamp: row.take()?, body: row.take()? });
        self.run(self.call_for_key(&scripts::HIDDEN, key), |reply| {
            let mut row = Row::of(reply)?;
            Ok(Hidden { token: row.take()?, inbox: rows(row.take()?, posted)? })
        })
        .await
    }

    async fn create_at(&self, new: NewExecution, micros: u64) -> StoreResult<Claim> {
        self.create_in_order(new, Some(micros)).await
    }

    async fn backdate(&self, key: &Key, token: u64, created_at: i64, updated_at: i64) -> StoreResult<()> {
        self.run(self.call_for_key(&scripts::BACKDATE, key).with(token).with(created_at).with(updated_at), nothing)
            .await
    }
}

impl RedisStore {
    /// Each namespace with each kind of its blocks, and with `None` if it has executions.
    async fn scan(&self) -> StoreResult<BTreeSet<(String, Option<String>)>> {
        let mut found = BTreeSet::new();
        for shard in self.shards().all() {
            let mut cursor = None;
            while cursor != Some(0_u64) {
                let call = Call::new(&scripts::SCAN_SHELVES, shard).with(cursor.unwrap_or_default());
                let (next, page) = self
                    .run(call, |reply| {
                        let mut row = Row::of(reply)?;
                        Ok((row.take()?, rows(row.take()?, |mut row| Ok((row.take()?, row.take()?)))?))
                    })
                    .await?;
                found.extend(page);
                cursor = Some(next);
            }
        }
        Ok(found)
    }
}
