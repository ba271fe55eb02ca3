//! The keys that are in use, with who holds and who waits.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Header;
use super::places::Entries;
use super::tickets::Waiter;
use crate::journal::LimitKey;
use crate::model::{Listing, Page, Result};
use crate::runtime::Runtime;
use crate::store::BlockQuery;
use crate::store::block_kinds::{LIMIT_PLACE, LIMIT_TICKET};

const PAGE: usize = 500;
const LISTED_IDS: usize = 100;

/// A key of a limit that something holds or waits for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitRow {
    /// The key.
    pub key: String,
    /// What it counts: `executions` or `steps`.
    pub counts: String,
    /// How many places are held.
    pub held: u64,
    /// The first 100 executions that hold one.
    pub holders: Vec<String>,
    /// How many executions or steps wait.
    pub waiting: u64,
    /// The first 100 executions that wait, in the order of their turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiters: Vec<String>,
}

impl Runtime {
    /// In the order of the keys.
    pub async fn limits(&self, page: Page) -> Result<Listing<LimitRow>> {
        let mut rows = BTreeMap::<String, LimitRow>::new();
        for kind in [LIMIT_PLACE, LIMIT_TICKET] {
            let mut query = BlockQuery::new(kind, PAGE);
            while let Some(blocks) = self.store.next_blocks(&mut query).await? {
                let mut entries = Entries::new();
                for (header, block) in blocks.iter().filter_map(|block| Some((Header::of(block)?, block))) {
                    let empty = empty_row(&header.key);
                    let is_past_the_page = rows.len() > page.limit
                        && rows.last_key_value().is_some_and(|(last, _)| *last < cursor(&empty));
                    if is_past_the_page || page.cursor.as_ref().is_some_and(|after| *after >= cursor(&empty)) {
                        continue;
                    }
                    if kind == LIMIT_PLACE && self.holder(&header, &mut entries).await?.is_some() {
                        let row = rows.entry(cursor(&empty)).or_insert(empty);
                        row.held += 1;
                        list(&mut row.holders, &block.content);
                    } else if kind == LIMIT_TICKET
                        && let Waiter::Live { .. } = self.read_waiter(block, &mut entries).await?
                    {
                        let row = rows.entry(cursor(&empty)).or_insert(empty);
                        row.waiting += 1;
                        list(&mut row.waiters, &block.content);
                    }
                    (rows.len() > page.limit + 1).then(|| rows.pop_last());
                }
            }
        }
        Ok(page.cut(rows.into_values().collect(), cursor))
    }
}

fn list(ids: &mut Vec<String>, id: &String) {
    if ids.len() < LISTED_IDS && !ids.contains(id) {
        ids.push(id.clone());
    }
}

fn empty_row(key: &LimitKey) -> LimitRow {
    let counts = if key.is_of_steps() { "steps" } else { "executions" }.into();
    LimitRow { key: key.text().into(), counts, ..LimitRow::default() }
}

fn cursor(row: &LimitRow) -> String {
    format!("{}:{}", row.counts, row.key)
}
