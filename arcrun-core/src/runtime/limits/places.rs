//! The places of a `concurrency`.
//!
//! To take one, a claimant stores a block and then counts those of a lower order. Of any claimants that race, the later
//! sees the earlier, so no place is given twice.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::try_join_all;

use super::{Claimant, Gate, Header};
use crate::journal::Summary;
use crate::model::Result;
use crate::plan::Capacity;
use crate::runtime::Runtime;
use crate::store::block_kinds::LIMIT_PLACE;
use crate::store::{Block, BlockQuery, Entry};

impl Gate<'_> {
    pub(super) async fn places(&self) -> Result<Vec<Block>> {
        Ok(self.runtime.store.blocks(&BlockQuery::of_page(LIMIT_PLACE, &self.page, usize::MAX)).await?)
    }

    /// The places other than `spare`, which is dropped if another has found it dead.
    pub(super) async fn holders(&self, capacity: Capacity, spare: &mut Option<String>) -> Result<Vec<Block>> {
        if capacity.concurrency.is_none() {
            return Ok(Vec::new());
        }
        let (own, others): (Vec<_>, _) =
            self.places().await?.into_iter().partition(|place| Some(&place.id) == spare.as_ref());
        spare.take_if(|_| own.is_empty());
        Ok(others)
    }

    pub(super) async fn take_place(&self, capacity: Capacity, most: usize) -> Result<Option<String>> {
        let place = self.block(LIMIT_PLACE, self.claimant.incarnation.clone(), capacity);
        self.writer().put_block(place.clone()).await?;
        if self.places().await?.iter().take(most).any(|stored| stored.id == place.id) {
            return Ok(Some(place.id));
        }
        self.release(&[place.id]).await.map(|()| None)
    }

    pub async fn release(&self, places: &[String]) -> Result<()> {
        let store = self.writer();
        try_join_all(places.iter().map(|id| store.delete_block(LIMIT_PLACE, id))).await?;
        self.wake_waiters().await
    }

    /// Removes the places that no longer count. Says whether one of the rest could end without a word to the waiters.
    pub(super) async fn drop_dead(&self, places: &mut Vec<Block>) -> Result<bool> {
        let (mut entries, mut is_fragile) = (HashMap::new(), false);
        for place in std::mem::take(places) {
            let header = Header::of(&place).filter(|header| !self.claimant.succeeds(&header.claimant));
            let holder = match &header {
                Some(header) => self.runtime.holder(header, &mut entries).await?,
                None => None,
            };
            match holder {
                Some(entry) => {
                    is_fragile |= entry.owned && (self.key.is_of_steps() || entry.needs.is_none());
                    places.push(place);
                }
                None => _ = self.runtime.store.delete_block(LIMIT_PLACE, &place.id).await?,
            }
        }
        Ok(is_fragile)
    }

    /// Whether an execution that waits for the claimant holds a place.
    pub async fn is_held_by_an_ancestor(&self) -> Result<bool> {
        let ancestors = self.runtime.ancestors(&self.runtime.store.entry(&self.claimant.id).await?).await?;
        let is_of_an_ancestor =
            |place: &Block| ancestors.iter().any(|ancestor| ancestor.incarnation == place.document_type);
        Ok(!ancestors.is_empty() && self.places().await?.iter().any(is_of_an_ancestor))
    }
}

impl Claimant {
    /// Whether `other` was an earlier owner of the same execution.
    fn succeeds(&self, other: &Self) -> bool {
        self.incarnation == other.incarnation && self.token > other.token
    }

    /// Frees the places that earlier owners took: those of steps, and that of the execution unless it `keeps` it.
    pub async fn release_earlier(&self, runtime: &Runtime, keeps: bool) -> Result<()> {
        let is_kept =
            |header: &Header| keeps && !header.key.is_of_steps() && header.claimant.generation == self.generation;
        self.release_where(runtime, |header| self.succeeds(&header.claimant) && !is_kept(header)).await.map(drop)
    }

    /// For an execution that has ended, which a retry may already follow. Says whether it had a place.
    pub async fn release_all(&self, runtime: &Runtime) -> Result<bool> {
        self.release_where(runtime, |header| header.claimant.generation <= self.generation).await
    }

    /// For an execution that has been removed.
    pub fn of_removed(entry: &Entry) -> Self {
        Self { id: entry.key.id.clone(), incarnation: entry.incarnation.clone(), generation: u32::MAX, token: u64::MAX }
    }

    async fn release_where(&self, runtime: &Runtime, is_free: impl Fn(&Header) -> bool) -> Result<bool> {
        let own =
            BlockQuery { document_type: Some(self.incarnation.clone()), ..BlockQuery::new(LIMIT_PLACE, usize::MAX) };
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for place in runtime.store.blocks(&own).await? {
            if let Some(header) = Header::of(&place).filter(&is_free) {
                by_key.entry(header.key).or_default().push(place.id);
            }
        }
        for (key, places) in &by_key {
            self.at(runtime, key).release(places).await?;
        }
        Ok(!by_key.is_empty())
    }
}

/// By incarnation: the executions that have been read, and `None` for one that has ended.
pub(super) type Entries = HashMap<String, Option<Entry>>;

impl Runtime {
    /// The execution of a place or a ticket, unless that generation of it has ended.
    pub(super) async fn claimant(
        &self,
        Header { claimant, .. }: &Header,
        entries: &mut Entries,
    ) -> Result<Option<Entry>> {
        if !entries.contains_key(&claimant.incarnation) {
            entries
                .insert(claimant.incarnation.clone(), self.find_unfinished(&claimant.id, &claimant.incarnation).await?);
        }
        let is_current =
            |entry: &Entry| Summary::of(entry).is_ok_and(|summary| summary.generation() <= claimant.generation);
        Ok(entries[&claimant.incarnation].clone().filter(is_current))
    }

    /// The execution of a place that still counts. That of a step ends with its owner.
    pub(super) async fn holder(&self, header: &Header, entries: &mut Entries) -> Result<Option<Entry>> {
        Ok(self.claimant(header, entries).await?.filter(|entry| entry.owned || !header.key.is_of_steps()))
    }
}
