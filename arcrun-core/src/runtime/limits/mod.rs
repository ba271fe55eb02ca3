//! Limits across executions. They need nothing of a store but blocks, and the order that it gives them.
//!
//! Each key has a page of three kinds of block:
//!
//! - A *place* for each holder (`places.rs`). Places alone keep a `concurrency`.
//! - A *start* for each recent one (`starts.rs`). Starts alone keep a `rate`.
//! - A *ticket* for each waiter (`tickets.rs`). Tickets only decide whose turn it is, and whom to wake.
//!
//! No block is believed by itself. Whether it still counts follows from the execution that it names, so none can leak.

mod listing;
mod places;
mod starts;
mod tickets;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use listing::LimitRow;

use super::Runtime;
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::journal::LimitKey;
use crate::model::Result;
use crate::plan::Capacity;
use crate::state::State;
use crate::store::{Block, Store};

/// How soon a waiter looks again by itself, at least and at most, if whoever is in its way could die unnoticed.
const CLOSE_WATCH_MS: (Millis, Millis) = (250, 5_000);
/// The same if it will be woken. This is only for a wake-up that a stalled process has spoiled.
const SAFETY_NET_MS: (Millis, Millis) = (300_000, 3_600_000);

/// The owner of an execution, as a holder or a waiter.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Claimant {
    id: String,
    incarnation: String,
    generation: u32,
    /// Of its lease.
    token: u64,
}

/// The metadata of a place or a ticket.
#[derive(Serialize, Deserialize)]
struct Header {
    key: LimitKey,
    claimant: Claimant,
    capacity: Capacity,
}

/// One key, as one claimant sees it.
pub(super) struct Gate<'a> {
    runtime: &'a Runtime,
    claimant: &'a Claimant,
    key: &'a LimitKey,
    page: String,
}

pub(super) enum Verdict {
    /// With the id of its place and its start, as far as the limit has either.
    Granted {
        place: Option<String>,
        start: Option<Box<Block>>,
    },
    Full {
        look_at: Millis,
        has_ticket: bool,
    },
}

impl Claimant {
    pub fn of(state: &State, token: u64) -> Self {
        let (id, incarnation) = (state.origin.id.to_string(), state.origin.incarnation.to_string());
        Self { id, incarnation, generation: state.program.defined.generation, token }
    }

    pub fn at<'a>(&'a self, runtime: &'a Runtime, key: &'a LimitKey) -> Gate<'a> {
        Gate { runtime, claimant: self, key, page: digest::hex(key) }
    }
}

impl Header {
    fn of(block: &Block) -> Option<Self> {
        Self::deserialize(&block.metadata).ok()
    }
}

impl Gate<'_> {
    /// Asks to start. `spare` is a place that the claimant has finished with, and is taken if it is used again.
    pub async fn enter(&self, capacity: Capacity, spare: &mut Option<String>) -> Result<Verdict> {
        let most = capacity.concurrency.unwrap_or(usize::MAX);
        let mut holders = self.holders(capacity, spare).await?;
        let mut line = self.line(most.saturating_sub(holders.len()).min(starts::reach(capacity)).max(1)).await?;
        // Only the first in line looks for the dead, or every waiter would read every holder.
        if holders.len() >= most && line.ahead == 0 {
            line.is_fragile |= self.drop_dead(&mut holders).await?;
        }
        let (now, has_room) = (time::now(), holders.len() + line.ahead < most);
        let opens_at = if has_room { self.opens_at(capacity, line.ahead).await? } else { None };
        if opens_at.is_some_and(|at| at <= now) {
            return self.take(capacity, spare, &line).await;
        }
        // Those ahead should be on their way. If a wake-up was lost, this makes up for it.
        if line.ahead > 0 && holders.len() < most && self.opens_at(capacity, 0).await?.is_some_and(|at| at <= now) {
            self.wake_waiters().await?;
        }
        let (least, longest) =
            if line.is_fragile || !self.runtime.is_worker() { CLOSE_WATCH_MS } else { SAFETY_NET_MS };
        let waited = line.ticket.as_ref().map_or(0, |ticket| now - ticket.created_at);
        let look_at = opens_at.unwrap_or(now + (waited / 4).clamp(least, longest));
        Ok(Verdict::Full { look_at, has_ticket: line.ticket.is_some() })
    }

    /// Another may have seen the same room, and only the writes can tell.
    async fn take(&self, capacity: Capacity, spare: &mut Option<String>, line: &tickets::Line) -> Result<Verdict> {
        let lost = Verdict::Full { look_at: time::now(), has_ticket: line.ticket.is_some() };
        let place = match (capacity.concurrency, spare.take()) {
            (Some(most), None) => match self.take_place(capacity, most).await? {
                None => return Ok(lost),
                place => place,
            },
            (_, spare) => spare,
        };
        let start = match capacity.rate {
            Some(rate) => match self.take_start(rate).await? {
                None => {
                    *spare = place;
                    return Ok(lost);
                }
                start => start,
            },
            None => None,
        };
        // An execution leaves the line once its admission is stored, so that a crash does not cost it its turn.
        if self.key.is_of_steps() && !line.is_empty {
            if let Some(ticket) = &line.ticket {
                self.runtime.store.delete_block(&ticket.kind, &ticket.id).await?;
            }
            self.wake_waiters().await?;
        }
        Ok(Verdict::Granted { place, start: start.map(Box::new) })
    }

    /// For a child that runs under the place of an ancestor. It does not queue, since those ahead may wait for that place.
    pub async fn enter_beneath(&self, capacity: Capacity) -> Result<Verdict> {
        let capacity = Capacity { concurrency: None, ..capacity };
        match self.opens_at(capacity, 0).await?.filter(|at| *at > time::now()) {
            Some(look_at) => Ok(Verdict::Full { look_at, has_ticket: true }),
            None => self.take(capacity, &mut None, &tickets::Line::default()).await,
        }
    }

    /// For places and starts. Those of a step need no sync of their own, since its commit follows before its call.
    fn writer(&self) -> Store {
        if self.key.is_of_steps() { self.runtime.store.unsynced() } else { self.runtime.store.clone() }
    }

    fn block(&self, kind: &str, document_type: String, capacity: Capacity) -> Block {
        let header = json!(Header { key: self.key.clone(), claimant: self.claimant.clone(), capacity });
        let metadata = header.as_object().cloned().unwrap_or_default();
        Block {
            page_name: self.page.clone(),
            document_type,
            metadata,
            ..Block::new(kind, digest::random_id(), &self.claimant.id)
        }
    }
}
