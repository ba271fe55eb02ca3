//! The starts of a `rate`.
//!
//! Starts are numbered, and the store gives each number once. With a rate of N, a start must come a whole period after the one
//! N before it.

use std::time::Duration;

use super::Gate;
use crate::base::time::{self, Millis};
use crate::model::Result;
use crate::plan::{Capacity, Rate};
use crate::runtime::Runtime;
use crate::store::block_kinds::LIMIT_START;
use crate::store::{Block, BlockQuery};

/// So many waiters set their own alarm. Each of the others is woken when it gets that near.
const MOST_REACH: usize = 16;
/// Another limit with the same key may have a longer period.
const KEPT_AT_LEAST_MS: Millis = 60_000;
const SWEEP_EVERY: u64 = 64;
/// A claimant that took longer than this was stalled, and the starts that it read may be gone.
const LONGEST_TAKE: Duration = Duration::from_secs(10);
/// A call that starts this much after its start was stored moves that start.
const LATE_MS: Millis = 20;

/// How many waiters may be ahead of one whose time can be told.
pub(super) fn reach(capacity: Capacity) -> usize {
    capacity.rate.map_or(usize::MAX, |rate| rate.starts.min(MOST_REACH))
}

impl Gate<'_> {
    /// When the rate has room for one more than `ahead`. `None` if that cannot be told yet.
    pub(super) async fn opens_at(&self, capacity: Capacity, ahead: usize) -> Result<Option<Millis>> {
        let Some(rate) = capacity.rate else { return Ok(Some(0)) };
        if ahead >= reach(capacity) {
            return Ok(None);
        }
        let next = self.last_start().await?.map_or(0, |(number, _)| number + 1);
        // A start that was moved can be later than those after it.
        let behind_them = if ahead == 0 { 0 } else { self.earliest(rate, next + ahead as u64).await? };
        Ok(Some(behind_them.max(self.earliest(rate, next).await?)))
    }

    pub(super) async fn take_start(&self, rate: Rate) -> Result<Option<Block>> {
        let (began, store, last) = (time::now(), self.writer(), self.last_start().await?);
        let mut number = last.as_ref().map_or(0, |(number, _)| number + 1);
        let kept = last.map_or(0, |(_, last)| last.expires_at().saturating_sub(last.created_at));
        let kept = kept.max(rate.period_ms.saturating_add(KEPT_AT_LEAST_MS));
        while self.earliest(rate, number).await? <= time::now() && time::between(began, time::now()) < LONGEST_TAKE {
            let start = Block::new(LIMIT_START, self.start_id(number), number.to_string());
            let expires_at = start.created_at.saturating_add(kept);
            let start = Block { page_name: self.page.clone(), ..start }.expiring_at(expires_at);
            // After a lost reply this wastes a start, which no rate minds.
            if store.insert_block(start.clone()).await?.is_some() {
                number += 1;
                continue;
            }
            if number % SWEEP_EVERY == SWEEP_EVERY - 1 {
                let created_before = Some(began.saturating_sub(kept));
                store
                    .replace_blocks(
                        &BlockQuery { created_before, ..BlockQuery::of_page(LIMIT_START, &self.page, 0) },
                        Vec::new(),
                    )
                    .await?;
            }
            return Ok(Some(start));
        }
        Ok(None)
    }

    /// The margin is for the varying time that a call takes to reach its service.
    async fn earliest(&self, rate: Rate, number: u64) -> Result<Millis> {
        let Some(earlier) = number.checked_sub(rate.starts as u64) else { return Ok(0) };
        let earlier = self.runtime.store.block(LIMIT_START, &self.start_id(earlier)).await?;
        let margin = (rate.period_ms / 20).clamp(1, 50);
        Ok(earlier.map_or(0, |earlier| earlier.created_at.saturating_add(rate.period_ms).saturating_add(margin)))
    }

    async fn last_start(&self) -> Result<Option<(u64, Block)>> {
        let newest = BlockQuery { newest_first: true, ..BlockQuery::of_page(LIMIT_START, &self.page, 1) };
        Ok(self.runtime.store.blocks(&newest).await?.pop().and_then(|start| Some((start.content.parse().ok()?, start))))
    }

    fn start_id(&self, number: u64) -> String {
        format!("{}/{number}", self.page)
    }
}

impl Runtime {
    /// Call it when the calls of these starts begin. A slow commit may have held them up.
    pub(in crate::runtime) async fn move_late_starts(&self, starts: Vec<Block>) -> Result<()> {
        let now = time::now();
        let late = starts.into_iter().filter(|start| (LATE_MS..KEPT_AT_LEAST_MS).contains(&(now - start.created_at)));
        let moved = late.map(|start| {
            let expires_at = start.expires_at().saturating_add(now - start.created_at);
            Block { created_at: now, ..start }.expiring_at(expires_at)
        });
        Ok(self.store.put_blocks(moved.collect()).await?)
    }
}
