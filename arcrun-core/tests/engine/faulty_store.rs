//! A real store with faults put in at chosen commits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use arcrun_core::store::*;
use arcrun_core::{EngineBuilder, async_trait};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// From this commit on, nothing more is stored, as after a crash.
    DiesAt(usize),
    /// Of every three commits the first is refused, and the second lands and has its reply lost.
    Flaky,
    /// Every other read of a journal is refused.
    FlakyLoads,
    /// No read of a journal may include the record at this position.
    Unreadable(u64),
    /// The second and third commits find the disk full.
    FullForAWhile,
    /// No fault: the store only says that it has this optional ability.
    Supports(&'static str),
}

pub struct FaultyStore {
    inner: Arc<dyn CheckpointStore>,
    fault: Fault,
    commits: AtomicUsize,
    loads: AtomicUsize,
}

pub fn with_fault(builder: EngineBuilder, store: impl CheckpointStore + BlockStore, fault: Fault) -> EngineBuilder {
    let store = Arc::new(store);
    builder.stores(Arc::new(FaultyStore { inner: store.clone(), fault, commits: 0.into(), loads: 0.into() }), store)
}

#[async_trait]
impl CheckpointStore for FaultyStore {
    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        let passing = Err(StoreError::Unavailable("the line dropped".into()));
        match (self.fault, self.commits.fetch_add(1, SeqCst)) {
            (Fault::DiesAt(last), count) if count >= last => Err(StoreError::Unusable("the power is cut".into())),
            (Fault::FullForAWhile, 1..=2) => Err(StoreError::Unusable("the disk is full".into())),
            (Fault::Flaky, count) if count % 3 == 0 => passing,
            (Fault::Flaky, count) if count % 3 == 1 => self.inner.commit(claim, commit).await.and(passing),
            _ => self.inner.commit(claim, commit).await,
        }
    }

    fn is_durable(&self) -> bool {
        self.inner.is_durable()
    }

    fn supports(&self, ability: &str) -> bool {
        matches!(self.fault, Fault::Supports(own) if own == ability)
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        self.inner.create(new).await
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        self.inner.entry(key).await
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        self.inner.list(query).await
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        if self.fault == Fault::FlakyLoads && self.loads.fetch_add(1, SeqCst).is_multiple_of(2) {
            return Err(StoreError::Unavailable("the line dropped".into()));
        }
        let (from, records) = (range.from, self.inner.load(key, incarnation, range).await?);
        match self.fault {
            Fault::Unreadable(at) if (from..from + records.len() as u64).contains(&at) => {
                Err(StoreError::Unusable("the sector is bad".into()))
            }
            _ => Ok(records),
        }
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        self.inner.delete(claim).await
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        self.inner.claim(key, lease).await
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        self.inner.claim_due(offer, lease).await
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        self.inner.count_due(namespace).await
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.inner.renew(claim, lease).await
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        self.inner.release(claim).await
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        self.inner.post(key, incarnation, message).await
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        self.inner.inbox(claim).await
    }
}
