//! A real store with faults put in at chosen operations.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use arcrun_core::store::*;
use arcrun_core::{Engine, EngineBuilder, async_trait};
use tokio_util::sync::CancellationToken;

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
    /// Each deletion lands, and has its reply lost.
    LosesDeletions,
    /// The process freezes before the operation of this name, once so many of those have passed.
    StallsAt(&'static str, usize),
    /// No fault: the store only says that it has this optional ability.
    Supports(&'static str),
}

pub struct FaultyStore {
    inner: Arc<dyn CheckpointStore>,
    fault: Fault,
    commits: AtomicUsize,
    loads: AtomicUsize,
    stall: Arc<Stall>,
}

#[derive(Default)]
pub struct Stall {
    passed: AtomicUsize,
    pub begun: CancellationToken,
    pub ended: CancellationToken,
}

pub fn with_fault(builder: EngineBuilder, store: impl CheckpointStore + BlockStore, fault: Fault) -> EngineBuilder {
    with_stall(builder, store, fault, Arc::default())
}

pub fn stalling(
    builder: EngineBuilder,
    store: impl CheckpointStore + BlockStore,
    fault: Fault,
) -> (Engine, Arc<Stall>) {
    let stall = Arc::<Stall>::default();
    (with_stall(builder, store, fault, stall.clone()).build().unwrap(), stall)
}

fn with_stall(
    builder: EngineBuilder,
    store: impl CheckpointStore + BlockStore,
    fault: Fault,
    stall: Arc<Stall>,
) -> EngineBuilder {
    let store = Arc::new(store);
    builder
        .stores(Arc::new(FaultyStore { inner: store.clone(), fault, commits: 0.into(), loads: 0.into(), stall }), store)
}

impl FaultyStore {
    async fn pass(&self, operation: &str) {
        if matches!(self.fault, Fault::StallsAt(name, count) if name == operation && self.stall.passed.fetch_add(1, SeqCst) == count)
        {
            self.stall.begun.cancel();
        }
        if self.stall.begun.is_cancelled() {
            self.stall.ended.cancelled().await;
        }
    }
}

#[async_trait]
impl CheckpointStore for FaultyStore {
    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.pass("commit").await;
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
        self.pass("create").await;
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
        self.inner.delete(claim).await?;
        if self.fault == Fault::LosesDeletions {
            Err(StoreError::Unavailable("the line dropped".into()))
        } else {
            Ok(())
        }
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        self.pass("claim").await;
        self.inner.claim(key, lease).await
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        self.inner.claim_due(offer, lease).await
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        self.inner.count_due(namespace).await
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.pass("renew").await;
        self.inner.renew(claim, lease).await
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        self.inner.release(claim).await
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        self.pass("post").await;
        self.inner.post(key, incarnation, message).await
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        self.pass("inbox").await;
        self.inner.inbox(claim).await
    }
}
