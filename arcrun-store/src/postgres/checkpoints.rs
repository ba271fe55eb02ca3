//! Journals, claims and inboxes in PostgreSQL.

use std::collections::BTreeSet;
use std::ops;
use std::time::Duration;

use arcrun_core::store::{
    CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, Message, NewExecution, Offer, Range, Record, StoreError,
    StoreResult,
};
use arcrun_core::{Status, async_trait};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::fault::Fault;
use super::store::PostgresStore;
use super::values::{Arguments, count_at, hash, lane_prefix, signed, text, text_at};
use super::writer::{Fields, Write};

/// A load stops after the record that passes this many bytes.
const LOAD_BYTES: i64 = 4 << 20;
const LOAD_RECORDS: usize = 2_000;

const ENTRIES: &str = "SELECT place, namespace, id, incarnation, workflow, status, summary, wake_at, length, created_at, \
     updated_at, CASE WHEN lease_until > arcrun.now() THEN lease_until END, unread > 0, needs FROM arcrun.executions";

#[async_trait]
impl CheckpointStore for PostgresStore {
    fn is_durable(&self) -> bool {
        true
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        let NewExecution { key, incarnation, workflow, lease, first, .. } = new;
        let arguments = Arguments::default().key(&key).bytes(&*incarnation).bytes(&*key.namespace).bytes(&*key.id);
        let arguments = arguments.bytes(&*workflow).bytes(lane_prefix(Some(&key.namespace), Some(&workflow)));
        self.write(&key, "create_execution", with_commit(arguments.lease(lease), first)).await?;
        self.notify_of_lease(lease);
        Ok(Claim::new(key, incarnation, 1))
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        let select = format!("{ENTRIES} WHERE name = $1");
        self.connections()
            .read(&select, Arguments::default().key(key), read_entry)
            .await?
            .pop()
            .ok_or(StoreError::NotFound)
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        let select = format!(
            "{ENTRIES} WHERE namespace = $1 AND ($2 IS NULL OR status = $2) AND ($3 IS NULL OR workflow = $3) \
             AND ($4 IS NULL OR updated_at < $4) AND ($5 IS NULL OR created_at < $5) AND ($6 IS NULL OR place < $6) \
             ORDER BY place DESC LIMIT $7"
        );
        let arguments = Arguments::default()
            .bytes(&*query.namespace)
            .with(query.status.map(Status::as_str), Type::TEXT)
            .optional(query.workflow.as_deref())
            .number(query.updated_before)
            .number(query.created_before)
            .number(query.before.map(signed))
            .number(signed(query.limit));
        self.connections().read(&select, arguments, read_entry).await
    }

    async fn count(
        &self,
        namespace: &str,
        workflow: Option<&str>,
        created: ops::Range<i64>,
    ) -> StoreResult<Vec<(Status, u64)>> {
        let select = "SELECT status, count(*) FROM arcrun.executions \
             WHERE namespace = $1 AND ($2 IS NULL OR workflow = $2) AND created_at >= $3 AND created_at < $4 GROUP BY status";
        let arguments =
            Arguments::default().bytes(namespace).optional(workflow).number(created.start).number(created.end);
        let read = |row: &Row| Ok(row.try_get::<_, &str>(0)?.parse().ok().zip(Some(count_at(row, 1)?)));
        Ok(self.connections().read(select, arguments, read).await?.into_iter().flatten().collect())
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        // The length of a large value is known without reading it.
        let payload = if range.payloads { "payload" } else { "''::bytea" };
        let select = format!(
            "SELECT head, loaded FROM arcrun.executions LEFT JOIN LATERAL ( \
                 SELECT position, head, {payload} AS loaded, coalesce(sum(length(head) + length({payload})) \
                     OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS bytes_before \
                 FROM arcrun.records WHERE execution = place AND position >= $3 AND position < $4 \
             ) page ON bytes_before < {LOAD_BYTES} WHERE name = $1 AND incarnation = $2 ORDER BY position"
        );
        let end = range.from.saturating_add(range.limit.min(LOAD_RECORDS) as u64);
        let arguments = Arguments::default().key(key).bytes(incarnation).number(signed(range.from)).number(signed(end));
        let read = |row: &Row| {
            let parts = row.try_get::<_, Option<Vec<u8>>>(0)?.zip(row.try_get::<_, Option<Vec<u8>>>(1)?);
            Ok(parts.map(|(head, payload)| Record::new(head, payload)))
        };
        joined(self.connections().read(&select, arguments, read).await?).ok_or(StoreError::NotFound)
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        self.write(&claim.key, "delete_execution", Arguments::default().claim(claim)).await.map(drop)
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        self.read_claim(self.write(key, "claim", Arguments::default().key(key).lease(lease)).await?)
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        // Last in its statement, since it never waits for a row, but others could wait for the one that it takes.
        let calls = vec![("claim_due", of_offer(offer).lease(lease))];
        match self.0.execution_writer.write(Write { calls, row: [u8::MAX; 32], shelves: BTreeSet::new() }).await {
            Err(StoreError::NotFound) => Ok(None),
            claimed => self.read_claim(claimed?).map(Some),
        }
    }

    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        let select = "SELECT DISTINCT namespace, workflow FROM arcrun.lanes($1) WHERE needs <@ $2";
        self.connections().read(select, of_offer(offer), |row| Ok((text_at(row, 0)?, text_at(row, 1)?))).await.map(Some)
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        let select = "SELECT (SELECT count(*) FROM arcrun.executions e WHERE e.lane = l.lane AND e.due_at <= arcrun.now()) \
             FROM arcrun.lanes($1) l";
        let arguments = Arguments::default().bytes(lane_prefix(Some(namespace), None));
        Ok(self.connections().read(select, arguments, |row| count_at(row, 0)).await?.into_iter().sum())
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.write(&claim.key, "renew", Arguments::default().claim(claim).lease(lease)).await?;
        self.notify_of_lease(lease);
        Ok(())
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        self.write(&claim.key, "release", Arguments::default().claim(claim)).await.map(drop)
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        let arguments = Arguments::default().key(key).bytes(incarnation).bytes(hash(&[&message.id]));
        let mut fields =
            self.write(key, "post", arguments.bytes(message.id).bytes(message.stamp).bytes(message.body)).await?;
        self.0.notifier.notify_of_message();
        self.0.hints.send();
        text(fields.pop().unwrap_or_default()).map_err(|fault| fault.at(&self.connections().address.shown))
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        let select = "SELECT i.id, stamp, body FROM arcrun.executions e LEFT JOIN arcrun.inbox i ON execution = e.place AND body IS NOT NULL \
             WHERE e.name = $1 AND incarnation = $2 AND token = $3 AND lease_until IS NOT NULL ORDER BY i.place";
        let read = |row: &Row| {
            let body = row.try_get::<_, Option<Vec<u8>>>(2)?;
            body.map(|body| Ok(Message::new(text_at(row, 0)?, text_at(row, 1)?, body))).transpose()
        };
        joined(self.connections().read(select, Arguments::default().claim(claim), read).await?)
            .ok_or(StoreError::Fenced)
    }

    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        let arguments = Arguments::default().claim(claim).list(commit.consumed.iter().map(|id| hash(&[id])));
        self.write(&claim.key, "commit", with_commit(arguments, commit)).await.map(drop)
    }

    async fn wait_for_messages(&self, claim: &Claim) -> StoreResult<()> {
        let select = "SELECT namespace, id FROM arcrun.executions WHERE unread > 0 AND lease_until IS NOT NULL";
        let read = |row: &Row| Ok(Key::new(text_at(row, 0)?, text_at(row, 1)?));
        self.0
            .notifier
            .wait_for_messages(&claim.key, || self.connections().read(select, Arguments::default(), read))
            .await
    }

    async fn wait_for_work(&self, _: &Offer) -> StoreResult<()> {
        self.0.hints.listen(&self.0.notifier);
        self.0.notifier.wait_for_work().await;
        Ok(())
    }
}

impl PostgresStore {
    async fn write(&self, key: &Key, function: &'static str, arguments: Arguments) -> StoreResult<Fields> {
        let (calls, row) = (vec![(function, arguments)], hash(&[&key.namespace, &key.id]));
        self.0.execution_writer.write(Write { calls, row, shelves: BTreeSet::new() }).await
    }

    fn notify_of_lease(&self, lease: Duration) {
        self.0.notifier.notify_of_lease(lease);
        if lease.is_zero() {
            self.0.hints.send();
        }
    }

    fn read_claim(&self, fields: Fields) -> StoreResult<Claim> {
        let read = || {
            let [namespace, id, incarnation, token, last_lease] = fields.try_into().ok()?;
            let number = |field: Vec<u8>| field.try_into().ok().map(u64::from_be_bytes);
            let key = Key::new(text(namespace).ok()?, text(id).ok()?);
            let mut claim = Claim::new(key, text(incarnation).ok()?, number(token)?);
            claim.follows_crash = number(last_lease)? > 0;
            Some(claim)
        };
        read().ok_or_else(|| Fault::Damaged("a claim cannot be read".into()).at(&self.connections().address.shown))
    }
}

/// The rows of a left join; `None` if there was nothing to join them to.
fn joined<T>(rows: Vec<Option<T>>) -> Option<Vec<T>> {
    (!rows.is_empty()).then(|| rows.into_iter().flatten().collect())
}

fn of_offer(offer: &Offer) -> Arguments {
    let prefix = lane_prefix(offer.namespace.as_deref(), offer.workflow.as_deref());
    Arguments::default().bytes(prefix).list(offer.abilities.iter().map(String::as_str))
}

fn with_commit(arguments: Arguments, commit: Commit) -> Arguments {
    let (heads, payloads): (Vec<_>, Vec<_>) =
        commit.records.into_iter().map(|record| (record.head, record.payload)).unzip();
    let needs_hash = hash(commit.needs.as_deref().unwrap_or_default());
    arguments
        .number(signed(commit.from))
        .list(heads)
        .list(payloads)
        .with(commit.status.as_str(), Type::TEXT)
        .bytes(commit.summary)
        .number(commit.wake_at)
        .optional_list(commit.needs)
        .bytes(&needs_hash[..16])
}

fn read_entry(row: &Row) -> Result<Entry, Fault> {
    let mut entry = Entry::default();
    (entry.order, entry.key) = (count_at(row, 0)?, Key::new(text_at(row, 1)?, text_at(row, 2)?));
    (entry.incarnation, entry.workflow) = (text_at(row, 3)?, text_at(row, 4)?);
    crate::entry::fill(&mut entry, row.try_get(5)?, None, row.try_get::<_, Vec<u8>>(6)?.into());
    (entry.wake_at, entry.length) = (row.try_get(7)?, count_at(row, 8)?);
    (entry.created_at, entry.updated_at) = (row.try_get(9)?, row.try_get(10)?);
    (entry.lease_until, entry.has_messages) = (row.try_get(11)?, row.try_get(12)?);
    entry.owned = entry.lease_until.is_some();
    let needs = row.try_get::<_, Option<Vec<Vec<u8>>>>(13)?;
    entry.needs = needs.map(|needs| needs.into_iter().map(text).collect()).transpose()?;
    Ok(entry)
}
