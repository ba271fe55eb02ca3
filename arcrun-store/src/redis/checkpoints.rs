//! Journals, claims and inboxes in Redis.

use std::cmp::Reverse;
use std::ops;
use std::time::Duration;

use arcrun_core::store::{
    CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, Message, NewExecution, Offer, Range, Record, StoreError,
    StoreResult,
};
use arcrun_core::{Status, async_trait};
use futures_util::future::try_join_all;
use serde_json::Value;

use super::call::{Call, Row, nothing, read_claim, rows, value};
use super::fault::Fault;
use super::scripts::{self, Script};
use super::shards::Shard;
use super::store::RedisStore;

#[async_trait]
impl CheckpointStore for RedisStore {
    fn is_durable(&self) -> bool {
        true
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        // One counter orders all executions, and a script reaches it only from the counter's own shard.
        let order: Option<u64> = match self.shards().of_execution(&new.key) {
            Shard::FIRST => None,
            _ => Some(self.run(Call::new(&scripts::NEXT_ORDER, Shard::FIRST), value).await?),
        };
        self.create_in_order(new, order).await
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        self.run(self.call_for_key(&scripts::ENTRY, key), |reply| read_entry(&key.namespace, Row::of(reply)?)).await
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        // A second more, since the counter's clock may be another shard's.
        let by_time =
            query.created_before.map(|time| time.saturating_add(1_000).saturating_mul(1_000).max(0).unsigned_abs());
        let before = query.before.into_iter().chain(by_time).min();
        let list = |shard| {
            let call = Call::new(&scripts::LIST, shard)
                .with(&query.namespace)
                .with_optional(query.status.map(|status| status.as_str()))
                .with_optional(query.workflow.as_ref())
                .with_optional(query.updated_before)
                .with_optional(before)
                .with(query.limit);
            self.run(call, |reply| rows(reply, |row| read_entry(&query.namespace, row)))
        };
        let mut entries: Vec<_> = try_join_all(self.shards().all().map(list)).await?.into_iter().flatten().collect();
        entries.sort_by_key(|entry| Reverse(entry.order));
        entries.truncate(query.limit);
        Ok(entries)
    }

    async fn count(
        &self,
        namespace: &str,
        workflow: Option<&str>,
        created: ops::Range<i64>,
    ) -> StoreResult<Vec<(Status, u64)>> {
        let [from, to] = [created.start, created.end].map(|time| time.saturating_mul(1_000));
        let count = |shard| {
            let call = Call::new(&scripts::COUNT, shard).with(namespace).with_optional(workflow).with(from).with(to);
            self.run(call.with(&Status::ALL.map(Status::as_str)[..]), value::<Vec<u64>>)
        };
        let of_shards = try_join_all(self.shards().all().map(count)).await?;
        let sum = |place: usize| of_shards.iter().filter_map(|counts| counts.get(place)).sum();
        Ok(Status::ALL.into_iter().enumerate().map(|(place, status)| (status, sum(place))).collect())
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        let call = self.call_for_key(&scripts::LOAD, key).with(incarnation);
        let call = call.with(range.from).with(range.limit).with(range.payloads);
        self.run(call, |reply| rows(reply, |mut row| Ok(Record::new(row.take_bytes()?, row.take_bytes()?)))).await
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        self.run_idempotent(self.call_for_claim(&scripts::DELETE, claim), nothing).await
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        let call = self.call_for_key(&scripts::CLAIM, key).with_lease(lease);
        self.run_idempotent(call, |reply| read_claim(Row::of(reply)?)).await
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        self.claim_first_due(offer, lease).await
    }

    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        self.list_due_workflows(offer).await.map(Some)
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        let count = |shard| self.run(Call::new(&scripts::COUNT_DUE, shard).with(namespace), value::<u64>);
        Ok(try_join_all(self.shards().all().map(count)).await?.into_iter().sum())
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.run(self.call_for_claim(&scripts::RENEW, claim).with_lease(lease), nothing).await
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        self.run_idempotent(self.call_for_claim(&scripts::RELEASE, claim), nothing).await
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        let call = self.call_for_key(&scripts::POST, key).with(incarnation);
        self.run(call.with(message.id).with(message.stamp).with(&*message.body), value).await
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        let read = |mut row: Row| Ok(Message::new(row.take::<String>()?, row.take::<String>()?, row.take_bytes()?));
        self.run(self.call_for_claim(&scripts::INBOX, claim), |reply| rows(reply, read)).await
    }

    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.run(with_commit(self.call_for_claim(&scripts::COMMIT, claim), commit), nothing).await
    }

    async fn wait_for_messages(&self, claim: &Claim) -> StoreResult<()> {
        // Subscribe before the first poll, so that nothing is missed between the two.
        let mut inbox = self.subscriber().watch_inbox(&claim.key);
        loop {
            match self.run(self.call_for_claim(&scripts::PEEK_INBOX, claim), value).await {
                // The watch also wakes when Redis is back.
                Ok(false) | Err(StoreError::Unavailable(_)) => inbox.wait().await,
                found => return found.map(drop),
            }
        }
    }

    async fn wait_for_work(&self, offer: &Offer) -> StoreResult<()> {
        self.wait_until_due(offer).await
    }
}

impl RedisStore {
    pub(super) async fn create_in_order(&self, new: NewExecution, order: Option<u64>) -> StoreResult<Claim> {
        let call = self.call_for_key(&scripts::CREATE, &new.key).with(&new.incarnation).with(&new.workflow);
        self.run(with_commit(call.with_lease(new.lease).with_optional(order), new.first), nothing).await?;
        Ok(Claim::new(new.key, new.incarnation, 1))
    }

    pub(super) fn call_for_key(&self, script: &'static Script, key: &Key) -> Call {
        Call::new(script, self.shards().of_execution(key)).with_key(key)
    }

    fn call_for_claim(&self, script: &'static Script, claim: &Claim) -> Call {
        Call::new(script, self.shards().of_execution(&claim.key)).with_claim(claim)
    }
}

fn with_commit(call: Call, commit: Commit) -> Call {
    let mut call = call
        .with(commit.from)
        .with(commit.records.len())
        .with(commit.status.as_str())
        .with(&*commit.summary)
        .with(commit.wake_at.map(|time| time.to_string()).unwrap_or_default())
        .with_optional(commit.needs.map(|needs| Value::from(needs).to_string()))
        .with(commit.consumed.len())
        .with(commit.consumed);
    for (position, record) in (commit.from..=u64::MAX).zip(&commit.records) {
        call = call.with(position).with(&*record.head);
        if !record.payload.is_empty() {
            call = call.with(format!("{position}p")).with(&*record.payload);
        }
    }
    call
}

fn read_entry(namespace: &str, mut row: Row) -> Result<Entry, Fault> {
    let mut entry = Entry::default();
    entry.key = Key::new(namespace, row.take::<String>()?);
    (entry.incarnation, entry.workflow, entry.order) = (row.take()?, row.take()?, row.take()?);
    let (status, summary): (String, _) = (row.take()?, row.take_bytes()?);
    entry.wake_at = row.take()?;
    crate::entry::fill(&mut entry, &status, row.take::<Option<String>>()?.as_deref(), summary);
    (entry.length, entry.created_at, entry.updated_at) = (row.take()?, row.take()?, row.take()?);
    (entry.lease_until, entry.has_messages) = (row.take()?, row.take()?);
    entry.owned = entry.lease_until.is_some();
    Ok(entry)
}
