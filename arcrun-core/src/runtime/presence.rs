//! Which workers are alive. Each holds the claim on an empty journal, so the store's own leases and locks tell.

use super::{Lease, Runtime};
use crate::base::{digest, json};
use crate::model::Result;
use crate::store::block_kinds::SHARED_NAMESPACE;
use crate::store::{Commit, Entry, EntryQuery, Key, NewExecution, Offer, StoreError, StoreResult};

impl Runtime {
    /// Whether a live worker of this namespace has all that is needed.
    pub(crate) async fn has_worker(&self, needs: &[String]) -> Result<bool> {
        let own = self.worker.as_ref().filter(|_| !self.process.shutdown.has_begun());
        if own.is_some_and(|worker| self.lacking(&worker.offer, needs).is_some_and(|lacking| lacking.is_empty())) {
            return Ok(true);
        }
        Ok(self.least_lacking(needs).await?.is_some_and(|lacking| lacking.is_empty()))
    }

    /// The needs that the best live worker of this namespace does not meet; `None` if there is no worker.
    pub(super) async fn least_lacking<'a>(&self, needs: &'a [String]) -> Result<Option<Vec<&'a str>>> {
        let alive = self.workers().await?.into_iter().filter(|entry| entry.owned);
        let offers = alive.filter_map(|entry| serde_json::from_slice(&entry.summary).ok());
        Ok(offers.filter_map(|offer| self.lacking(&offer, needs)).min_by_key(Vec::len))
    }

    fn lacking<'a>(&self, offer: &Offer, needs: &'a [String]) -> Option<Vec<&'a str>> {
        let lacking = needs.iter().map(String::as_str).filter(|need| !super::needs::meets(offer, need));
        offer.covers(self.store.namespace(), &[]).then(|| lacking.collect())
    }

    async fn workers(&self) -> StoreResult<Vec<Entry>> {
        self.store.shared().list(EntryQuery { limit: 10_000, ..EntryQuery::default() }).await
    }

    /// Shows a worker as alive for as long as the claim is kept, and clears away those that have died.
    pub(crate) async fn announce(&self, offer: &Offer) -> StoreResult<Lease> {
        let store = self.store.checkpoints();
        for dead in self.workers().await?.into_iter().filter(|entry| !entry.owned) {
            if let Ok(claim) = store.claim(&dead.key, self.lease()).await {
                let _ = store.delete(&claim).await;
            }
        }
        let name = digest::random_id();
        let new = NewExecution {
            key: Key::new(SHARED_NAMESPACE, &name),
            incarnation: name,
            lease: self.lease(),
            first: Commit { summary: json::to_bytes(offer).into(), ..Commit::default() },
            ..NewExecution::default()
        };
        Ok(Lease::new(self, store.create(new).await?))
    }

    /// A worker that was stalled past its lease may have been cleared away, and then announces itself again.
    pub(crate) async fn stay_announced(&self, offer: &Offer, mut presence: Lease) {
        while self.process.shutdown.interrupts(presence.notified()).await.is_some() {
            if presence.inbox().await == Err(StoreError::Fenced)
                && let Ok(renewed) = self.announce(offer).await
            {
                presence = renewed;
            }
        }
        let _ = presence.delete().await;
    }
}
