//! One process's line to the store: slow, faulty, and the place where blows strike.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::process::Process;
use super::scenario::Moment;
use super::world::World;
use crate::store::{
    Block, BlockQuery, BlockStore, CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, MemoryStore, Message,
    NewExecution, Offer, Range, Record, StoreError, StoreResult,
};

pub(super) struct FaultyStore {
    process: Arc<Process>,
    /// The executions whose last heartbeat failed. A second failure would cost the lease, which is no passing fault.
    missed_heartbeats: Mutex<BTreeSet<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It is counted, and a blow may strike at it.
    Write,
    /// The same, but if it lands its reply is not lost.
    SureWrite,
    Other,
    NeverFailing,
}

/// The result of an operation of a [`MemoryStore`], which never waits.
pub(super) fn at_once<T>(operation: impl Future<Output = T>) -> T {
    operation.now_or_never().unwrap()
}

impl FaultyStore {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, missed_heartbeats: Mutex::default() }
    }

    fn world(&self) -> &Arc<World> {
        &self.process.world
    }

    fn inner(&self) -> &MemoryStore {
        &self.world().store
    }

    async fn travel(&self) {
        self.world().pause_up_to(self.world().scenario.longest_store_delay_ms).await;
        self.process.until_awake().await;
    }

    async fn strike(&self, write: Option<usize>, moment: Moment) {
        if let Some(blow) = write.and_then(|write| self.world().blow_at(write, moment)) {
            self.process.suffer(blow);
            self.process.until_awake().await;
        }
    }

    async fn send<T>(
        &self,
        (name, id, kind): (&str, &str, Kind),
        operation: impl FnOnce() -> StoreResult<T>,
    ) -> StoreResult<T> {
        let world = self.world();
        self.travel().await;
        world.count_operation().await;
        let write = matches!(kind, Kind::Write | Kind::SureWrite).then(|| world.next_write());
        self.strike(write, Moment::BeforeItLands).await;
        let fault = match kind {
            Kind::NeverFailing => None,
            Kind::SureWrite => world.passing_fault().map(|_| Moment::BeforeItLands),
            Kind::Write | Kind::Other => world.passing_fault(),
        };
        let dropped = || Err(StoreError::Unavailable("the line dropped".into()));
        let result = if fault == Some(Moment::BeforeItLands) { dropped() } else { operation() };
        if write.is_some() || fault.is_some() {
            let (process, refusal) = (self.process.number, result.as_ref().err());
            world.note(|| format!("process {process}: {name} {id}, write {write:?}, fault {fault:?}, {refusal:?}"));
        }
        self.strike(write, Moment::BeforeItsReply).await;
        self.travel().await;
        if fault.is_some() { dropped() } else { result }
    }

    async fn relay<T>(&self, name: &str, id: &str, operation: BoxFuture<'_, StoreResult<T>>) -> StoreResult<T> {
        self.send((name, id, Kind::Other), || at_once(operation)).await
    }

    fn land(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.world().check_sinks();
        at_once(self.inner().commit(claim, commit)).map(|()| self.world().see_commit(self.process.number, claim))
    }

    fn claimed(&self, claim: &Claim) {
        self.world().see_claim(self.process.number, claim);
    }
}

/// A worker's presence is kept as an execution too, outside the namespace.
fn write_to<'a>(name: &'a str, key: &'a Key) -> (&'a str, &'a str, Kind) {
    (name, &key.id, if key.namespace.is_empty() { Kind::Other } else { Kind::Write })
}

#[async_trait]
impl CheckpointStore for FaultyStore {
    fn is_durable(&self) -> bool {
        true
    }

    fn loses_replies(&self) -> bool {
        !self.world().scenario.is_like_sqlite
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        let create = || {
            let is_new = at_once(self.inner().entry(&new.key)).is_err();
            let claim = at_once(self.inner().create(new.clone()))?;
            if is_new {
                self.claimed(&claim);
                self.world().see_commit(self.process.number, &claim);
            }
            Ok(claim)
        };
        let (name, id, kind) = write_to("create", &new.key);
        self.send((name, id, if kind == Kind::Write && !self.loses_replies() { Kind::SureWrite } else { kind }), create)
            .await
    }

    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.send(write_to("commit", &claim.key), || self.land(claim, commit)).await
    }

    async fn commit_last(&self, claim: &Claim, commit: Commit) -> StoreResult<bool> {
        let both = || self.land(claim, commit).map(|()| at_once(self.inner().release(claim)).is_ok());
        self.send(("commit_last", &claim.key.id, Kind::SureWrite), both).await
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        let claim = || at_once(self.inner().claim(key, lease)).inspect(|claim| self.claimed(claim));
        self.send(write_to("claim", key), claim).await
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        let claim = || Ok(at_once(self.inner().claim_due(offer, lease))?.inspect(|claim| self.claimed(claim)));
        self.send(("claim_due", "", Kind::Other), claim).await
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        self.send(write_to("release", &claim.key), || at_once(self.inner().release(claim))).await
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        let post = || {
            self.world().note(|| format!("{} gets the message {}", key.id, message.id));
            self.world().posted_to.notify_waiters();
            at_once(self.inner().post(key, incarnation, message))
        };
        self.send(write_to("post", key), post).await
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        let id = &claim.key.id;
        let kind = if self.missed_heartbeats.lock().remove(id) { Kind::NeverFailing } else { Kind::Other };
        let renewed = self.send(("renew", id, kind), || at_once(self.inner().renew(claim, lease))).await;
        renewed.inspect_err(|_| _ = self.missed_heartbeats.lock().insert(id.clone()))
    }

    async fn wait_for_messages(&self, claim: &Claim) -> StoreResult<()> {
        loop {
            let posted = self.world().posted_to.notified();
            if !self.inbox(claim).await?.is_empty() {
                self.world().pause_up_to(100).await;
                return Ok(());
            }
            posted.await;
        }
    }

    async fn wait_for_work(&self, _: &Offer) -> StoreResult<()> {
        tokio::time::sleep(Duration::from_millis(300)).await;
        Ok(())
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        self.relay("entry", &key.id, self.inner().entry(key)).await
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        self.relay("list", "", self.inner().list(query)).await
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        self.relay("load", &key.id, self.inner().load(key, incarnation, range)).await
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        let delete = || {
            let entry = at_once(self.inner().entry(&claim.key));
            at_once(self.inner().delete(claim)).map(|()| self.world().see_delete(&self.process, &entry.unwrap()))
        };
        self.send(write_to("delete", &claim.key), delete).await
    }

    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        self.relay("due_workflows", "", self.inner().due_workflows(offer)).await
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        self.relay("count_due", "", self.inner().count_due(namespace)).await
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        self.relay("inbox", &claim.key.id, self.inner().inbox(claim)).await
    }
}

#[async_trait]
impl BlockStore for FaultyStore {
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>> {
        let insert = || at_once(self.world().blocks.insert_block(namespace, block.clone()));
        self.send(("insert_block", &block.kind, Kind::Write), insert).await
    }

    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()> {
        let put = || at_once(self.world().blocks.put_block(namespace, block.clone()));
        self.send(("put_block", &block.kind, Kind::Write), put).await
    }

    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool> {
        self.send(("delete_block", kind, Kind::Write), || {
            at_once(self.world().blocks.delete_block(namespace, kind, id))
        })
        .await
    }

    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        let kind = if self.world().operations.as_ref().is_some_and(|operations| operations.sagas.is_some()) {
            Kind::Write
        } else {
            Kind::Other
        };
        self.send(("replace_blocks", &query.kind, kind), || {
            at_once(self.world().blocks.replace_blocks(namespace, query, blocks))
        })
        .await
    }

    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        self.relay("block", kind, self.world().blocks.block(namespace, kind, id)).await
    }

    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        self.relay("blocks", &query.kind, self.world().blocks.blocks(namespace, query)).await
    }

    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        self.relay("search_blocks", &query.kind, self.world().blocks.search_blocks(namespace, query, words)).await
    }
}
