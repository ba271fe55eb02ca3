//! The line of those that wait for a limit.
//!
//! The tickets of one execution are all alike: whichever of its steps has waited longest uses the first.

use std::collections::HashSet;

use super::places::Entries;
use super::{Gate, Header, starts};
use crate::journal::InboxMessage;
use crate::model::Result;
use crate::plan::Capacity;
use crate::runtime::{Runtime, SET_ASIDE};
use crate::store::block_kinds::LIMIT_TICKET;
use crate::store::{Block, BlockQuery, Entry};

const PAGE: usize = 32;

/// Where a claimant stands.
pub(super) struct Line {
    pub ahead: usize,
    /// Its first.
    pub ticket: Option<Block>,
    /// Whether one of those ahead could be passed over later, with no word to those behind.
    pub is_fragile: bool,
    pub is_empty: bool,
}

impl Default for Line {
    fn default() -> Self {
        Self { ahead: 0, ticket: None, is_fragile: false, is_empty: true }
    }
}

pub(super) enum Waiter {
    Gone,
    /// It keeps its ticket, in case it is resumed.
    PassedOver,
    Live {
        entry: Box<Entry>,
        is_dispatched: bool,
    },
}

impl Gate<'_> {
    /// Puts the claimant at the end of the line, once for each of its waiting steps.
    pub async fn join(&self, capacity: Capacity, count: usize) -> Result<()> {
        let tickets = (0..count).map(|_| self.block(LIMIT_TICKET, self.own_type(), capacity));
        Ok(self.runtime.store.put_blocks(tickets.collect()).await?)
    }

    /// For a claimant that no longer waits. It may have been woken in place of another.
    pub async fn leave(&self) -> Result<()> {
        if self.own_ticket().await?.is_some() {
            self.runtime.store.replace_blocks(&self.own_tickets(), Vec::new()).await?;
        }
        self.wake_waiters().await
    }

    /// It counts no more than `most` of those ahead.
    pub(super) async fn line(&self, most: usize) -> Result<Line> {
        let (mut query, mut entries, mut line) = (self.tickets(), Entries::new(), Line::default());
        while let Some(tickets) = self.runtime.store.next_blocks(&mut query).await? {
            if std::mem::take(&mut line.is_empty) {
                line.ticket = self.own_ticket().await?;
            }
            for ticket in tickets {
                if line.ahead == most || ticket.document_type == self.own_type() {
                    return Ok(line);
                }
                if let Waiter::Live { is_dispatched, .. } = self.runtime.waiter(&ticket, &mut entries).await? {
                    (line.ahead, line.is_fragile) = (line.ahead + 1, line.is_fragile || !is_dispatched);
                }
            }
        }
        Ok(line)
    }

    /// Wakes those whose turn has come. Each of them wakes the next in its turn, so a page of them is enough.
    pub(super) async fn wake_waiters(&self) -> Result<()> {
        let (mut query, mut entries, mut woken) = (self.tickets(), Entries::new(), HashSet::new());
        let (mut holders, mut ahead, mut needs_witness) = (None, 0, false);
        while ahead < PAGE
            && let Some(tickets) = self.runtime.store.next_blocks(&mut query).await?
        {
            for ticket in tickets {
                let Some(Header { capacity, .. }) = Header::of(&ticket) else { continue };
                let Waiter::Live { entry, is_dispatched } = self.runtime.waiter(&ticket, &mut entries).await? else {
                    continue;
                };
                if holders.is_none() && capacity.concurrency.is_some() {
                    holders = Some(self.places().await?.len());
                }
                let (reach, is_own) = (starts::reach(capacity), entry.incarnation == self.claimant.incarnation);
                let has_room =
                    ahead < reach && capacity.concurrency.is_none_or(|most| holders.unwrap_or(0) + ahead < most);
                if !has_room && !needs_witness {
                    return Ok(());
                }
                // Under a rate, those in between have set their alarms.
                let is_its_turn = has_room && (capacity.concurrency.is_some() || ahead == 0 || ahead + 1 == reach);
                // One that sleeps in a worker must see that those who were woken before it could die.
                if (is_its_turn || (needs_witness && is_dispatched))
                    && !is_own
                    && woken.insert(entry.incarnation.clone())
                {
                    self.runtime.nudge(&entry, InboxMessage::Freed(self.key.clone())).await?;
                }
                (ahead, needs_witness) = (ahead + 1, !is_dispatched && !is_own);
            }
        }
        Ok(())
    }

    fn tickets(&self) -> BlockQuery {
        BlockQuery::of_page(LIMIT_TICKET, &self.page, PAGE)
    }

    fn own_type(&self) -> String {
        format!("{}/{}/{}", self.claimant.incarnation, self.claimant.generation, self.page)
    }

    fn own_tickets(&self) -> BlockQuery {
        BlockQuery { document_type: Some(self.own_type()), ..BlockQuery::new(LIMIT_TICKET, 1) }
    }

    async fn own_ticket(&self) -> Result<Option<Block>> {
        Ok(self.runtime.store.blocks(&self.own_tickets()).await?.pop())
    }
}

impl Runtime {
    /// The ticket of one that is gone is removed.
    async fn waiter(&self, ticket: &Block, entries: &mut Entries) -> Result<Waiter> {
        let waiter = self.read_waiter(ticket, entries).await?;
        if let Waiter::Gone = waiter {
            self.store.delete_block(LIMIT_TICKET, &ticket.id).await?;
        }
        Ok(waiter)
    }

    pub(super) async fn read_waiter(&self, ticket: &Block, entries: &mut Entries) -> Result<Waiter> {
        let Some(header) = Header::of(ticket) else { return Ok(Waiter::Gone) };
        let Some(entry) = self.claimant(&header, entries).await? else { return Ok(Waiter::Gone) };
        let root = self.root_of(&entry).await?;
        let is_dispatched = root.needs.is_some_and(|needs| needs != [SET_ASIDE]);
        Ok(match is_dispatched || entry.owned || root.owned {
            true => Waiter::Live { entry: entry.into(), is_dispatched },
            false => Waiter::PassedOver,
        })
    }
}
