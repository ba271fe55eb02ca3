//! Which workers are alive. Each holds the claim on an empty journal, so the store's own leases and locks tell.

use serde::{Deserialize, Serialize};

use super::{Lease, Runtime};
use crate::base::{digest, json, time};
use crate::model::Result;
use crate::store::block_kinds::SHARED_NAMESPACE;
use crate::store::{Commit, Entry, EntryQuery, Key, NewExecution, Offer, StoreError, StoreResult};

/// A worker that is alive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorkerRow {
    /// Its [name](crate::Worker::name), or else a random id.
    pub name: String,
    /// When it started, in RFC 3339.
    pub started_at: String,
    /// Whether it works for every namespace.
    pub in_every_namespace: bool,
    /// How many executions it drives at once. The first release does not tell.
    pub concurrency: Option<usize>,
    /// Its version of arcrun. The first release does not tell.
    pub version: Option<String>,
}

/// The summary of a worker's journal.
#[derive(Serialize, Deserialize)]
struct Presence {
    #[serde(flatten)]
    offer: Offer,
    name: Option<String>,
    concurrency: Option<usize>,
    version: Option<String>,
    public_url: Option<String>,
}

impl Runtime {
    /// Those of this namespace, newest first.
    pub async fn live_workers(&self) -> Result<Vec<WorkerRow>> {
        let row = |(entry, presence): (Entry, Presence)| WorkerRow {
            name: presence.name.unwrap_or(entry.key.id),
            started_at: time::rfc3339(entry.created_at),
            in_every_namespace: presence.offer.namespace.is_none(),
            concurrency: presence.concurrency,
            version: presence.version,
        };
        Ok(self.present().await?.map(row).collect())
    }

    /// This process's public URL, or else that of a live server.
    pub(super) async fn any_public_url(&self) -> Result<Option<String>> {
        match &self.process.public_url {
            None => Ok(self.present().await?.find_map(|(_, presence)| presence.public_url)),
            own => Ok(own.clone()),
        }
    }

    async fn present(&self) -> Result<impl Iterator<Item = (Entry, Presence)>> {
        let alive = self.workers().await?.into_iter().filter(|entry| entry.owned);
        let read =
            alive.filter_map(|entry| serde_json::from_slice(&entry.summary).ok().map(|presence| (entry, presence)));
        Ok(read.filter(|(_, presence): &(_, Presence)| presence.offer.covers(self.store.namespace(), &[])))
    }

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
        Ok(self.present().await?.filter_map(|(_, presence)| self.lacking(&presence.offer, needs)).min_by_key(Vec::len))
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
        let options = self.worker.as_ref().map(|worker| &worker.options);
        let presence = Presence {
            offer: offer.clone(),
            name: options.and_then(|options| options.name.clone()),
            concurrency: options.map(|options| options.concurrency),
            version: Some(env!("CARGO_PKG_VERSION").into()),
            public_url: self.process.public_url.clone(),
        };
        let name = digest::random_id();
        let new = NewExecution {
            key: Key::new(SHARED_NAMESPACE, &name),
            incarnation: name,
            lease: self.lease(),
            first: Commit { summary: json::to_bytes(&presence).into(), ..Commit::default() },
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
