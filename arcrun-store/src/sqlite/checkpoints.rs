//! Journals, claims and inboxes in SQLite.

use std::collections::BTreeSet;
use std::ops;
use std::path::Path;
use std::time::{Duration, SystemTime};

use arcrun_core::store::{
    CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, Message, NewExecution, Offer, Range, Record, StoreError,
    StoreResult,
};
use arcrun_core::{Status, async_trait};
use rusqlite::types::ToSql;
use rusqlite::{Row, params};

use super::db::{Db, signed};
use super::fault::Fault;
use super::store::SqliteStore;
use super::{backup, compaction};

/// The places of one execution's records, less one.
const LAST_POSITION: i64 = u32::MAX as i64;
/// A load stops after the record that passes this many bytes.
const LOAD_BYTES: usize = 4 << 20;

pub(super) const ENTRIES: &str = "SELECT key, namespace, id, incarnation, workflow, status, summary, wake_at, length, created_at, updated_at, \
     owner, lease_until, EXISTS (SELECT 1 FROM inbox WHERE execution = key AND body IS NOT NULL), needs \
     FROM executions";
pub(super) const HAS_MESSAGES: &str = "key IN (SELECT execution FROM inbox WHERE body IS NOT NULL)";

#[async_trait]
impl CheckpointStore for SqliteStore {
    fn is_durable(&self) -> bool {
        true
    }

    fn loses_replies(&self) -> bool {
        false
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        let lease = new.lease;
        self.write(move |db| {
            let claim = Claim::new(new.key, new.incarnation, 1);
            match db.entry(&claim.key)? {
                Some(entry) if entry.incarnation == claim.incarnation => return Ok(claim),
                Some(_) => return Err(StoreError::Exists.into()),
                None => {}
            }
            let (Key { namespace, id, .. }, owner) = (&claim.key, db.owners.own_name()?);
            db.execute(
                "INSERT INTO executions (namespace, id, incarnation, workflow, created_at, owner, lease_until, status, wake_at, \
                 updated_at, length, token, summary) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 1, x'')",
                params![namespace, id, claim.incarnation, new.workflow, now(), owner, lease_end(new.lease), new.first.status.as_str(), new.first.wake_at],
            )?;
            db.commit(db.sql.last_insert_rowid(), 0, new.first).map(|()| claim)
        })
        .await
        .inspect(|_| self.notifier().notify_of_lease(lease))
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        let key = key.clone();
        self.look_up(move |db| db.entry(&key)).await?.ok_or(StoreError::NotFound)
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        let query = query.clone();
        self.read(move |db| {
            // A `+` keeps SQLite off that index. Most executions have succeeded, so for them the workflow's is the narrower.
            let filter = match (&query.workflow, query.status) {
                (None, None) => "?2 IS NULL AND ?3 IS NULL",
                (None, Some(_)) => "?2 IS NULL AND status = ?3",
                (Some(_), None) => "workflow = ?2 AND ?3 IS NULL",
                (Some(_), Some(Status::Succeeded)) => "workflow = ?2 AND +status = ?3",
                (Some(_), Some(_)) => "+workflow = ?2 AND status = ?3",
            };
            let sql = format!(
                "{ENTRIES} WHERE namespace = ?1 AND {filter} \
                 AND updated_at < ?4 AND key < ?5 ORDER BY key DESC LIMIT ?6"
            );
            let (status, updated_before) =
                (query.status.map(|status| status.as_str()), query.updated_before.unwrap_or(i64::MAX));
            let before = query
                .before
                .map_or(i64::MAX, signed)
                .min(query.created_before.map_or(Ok(i64::MAX), |time| db.first_row_from(time))?);
            let values: [&dyn ToSql; 6] =
                [&query.namespace, &query.workflow, &status, &updated_before, &before, &signed(query.limit)];
            db.all(&sql, values, |row| db.read_entry(row))
        })
        .await
    }

    async fn count(
        &self,
        namespace: &str,
        workflow: Option<&str>,
        created: ops::Range<i64>,
    ) -> StoreResult<Vec<(Status, u64)>> {
        let (namespace, workflow) = (namespace.to_owned(), workflow.map(String::from));
        self.read(move |db| db.count(&namespace, workflow.as_deref(), created)).await
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        let (key, incarnation) = (key.clone(), incarnation.to_owned());
        self.read(move |db| {
            let first = db.row_of(&key, &incarnation)? << 32;
            let payload = if range.payloads { "payload" } else { "x''" };
            let mut select =
                db.sql.prepare_cached(&format!("SELECT head, {payload} FROM records WHERE place BETWEEN ? AND ?"))?;
            let mut rows = select.query([first.saturating_add(signed(range.from)), first + LAST_POSITION])?;
            let (mut records, mut bytes) = (Vec::new(), 0);
            while records.len() < range.limit
                && bytes < LOAD_BYTES
                && let Some(row) = rows.next()?
            {
                let (head, payload): (Vec<u8>, Vec<u8>) = row.try_into()?;
                bytes += head.len() + payload.len();
                records.push(Record::new(head, payload));
            }
            Ok(records)
        })
        .await
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        self.write_fenced(claim, |db, row, _| {
            db.execute("DELETE FROM records WHERE place BETWEEN ? AND ?", [row << 32, (row << 32) + LAST_POSITION])?;
            db.execute("DELETE FROM inbox WHERE execution = ?", [row])?;
            db.execute("DELETE FROM executions WHERE key = ?", [row])
        })
        .await
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        let key = key.clone();
        self.for_leases()
            .write(move |db| match db.entry(&key)?.ok_or(StoreError::NotFound)? {
                entry if entry.owned => Err(StoreError::Owned.into()),
                entry => db.claim(entry, lease),
            })
            .await
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        // A caller who names no workflow has not seen that anything is due.
        if offer.workflow.is_none() && self.due_workflows(offer).await?.is_some_and(|due| due.is_empty()) {
            return Ok(None);
        }
        let offer = offer.clone();
        self.for_leases()
            .write(move |db| db.due(&offer)?.into_iter().next().map(|entry| db.claim(entry, lease)).transpose())
            .await
    }

    /// An idle worker gets no further than this read, so it never holds up a writer.
    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        let offer = offer.clone();
        let due = self.read(move |db| db.due(&offer)).await?;
        let workflows: BTreeSet<_> = due.into_iter().map(|entry| (entry.key.namespace, entry.workflow)).collect();
        Ok(Some(workflows.into_iter().collect()))
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        let namespace = namespace.to_owned();
        self.read(move |db| {
            let is_free = "+namespace = ?1 AND needs IS NOT NULL AND (owner IS NULL OR lease_until <= ?2)";
            // With a `UNION`, SQLite reads every execution so as to merge by key.
            let select = format!(
                "SELECT (SELECT count(*) FROM executions INDEXED BY executions_to_adopt WHERE wake_at <= ?2 AND {is_free}) \
                 + (SELECT count(*) FROM executions WHERE {HAS_MESSAGES} AND {is_free} AND (wake_at <= ?2) IS NOT TRUE)"
            );
            let count = db.one(&select, params![namespace, now()], |row| row.get::<_, i64>(0))?;
            Ok(count.unwrap_or_default().unsigned_abs())
        })
        .await
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.for_leases()
            .write_fenced(claim, move |db, row, _| {
                db.execute("UPDATE executions SET lease_until = ? WHERE key = ?", [lease_end(lease), row])
            })
            .await
            .inspect(|()| self.notifier().notify_of_lease(lease))
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        let is_released = self.for_leases().write_fenced(claim, |db, row, _| db.release(row)).await?;
        if is_released { Ok(()) } else { Err(StoreError::MessagesWaiting) }
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        let (key, incarnation) = (key.clone(), incarnation.to_owned());
        self.write(move |db| {
            let row = db.row_of(&key, &incarnation)?;
            let insert = "INSERT INTO inbox (execution, id, stamp, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
            db.execute(insert, params![row, message.id, message.stamp, &*message.body])?;
            let first =
                db.one("SELECT stamp FROM inbox WHERE execution = ? AND id = ?", params![row, message.id], |row| {
                    row.get(0)
                })?;
            Ok(first.unwrap_or(message.stamp))
        })
        .await
        .inspect(|_| self.notifier().notify_of_message())
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        let claim = claim.clone();
        self.read(move |db| db.unread(db.check_claim(&claim)?.0)).await
    }

    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.write_fenced(claim, |db, row, length| db.commit(row, length, commit)).await
    }

    async fn commit_last(&self, claim: &Claim, commit: Commit) -> StoreResult<bool> {
        self.write_fenced(claim, |db, row, length| db.commit(row, length, commit).and_then(|()| db.release(row))).await
    }

    async fn compact(&self) -> StoreResult<()> {
        self.on_own_connection(compaction::compact).await
    }

    async fn back_up(&self, path: &Path) -> StoreResult<bool> {
        let copy = path.to_owned();
        self.on_own_connection(move |store| backup::write(store, &copy)).await.map(|()| true)
    }

    async fn wait_for_messages(&self, claim: &Claim) -> StoreResult<()> {
        let select = "SELECT DISTINCT namespace, executions.id FROM inbox JOIN executions ON key = execution WHERE body IS NOT NULL";
        let key = |row: &Row<'_>| row.try_into().map(|(namespace, id): (String, String)| Key::new(namespace, id));
        self.notifier().wait_for_messages(&claim.key, || self.read(move |db| db.all(select, [], key))).await
    }

    async fn wait_for_work(&self, _: &Offer) -> StoreResult<()> {
        self.notifier().wait_for_work().await;
        Ok(())
    }
}

impl SqliteStore {
    /// Who owns an execution needs no sync. A power cut ends every owner, and the next commit syncs the log up to it anyway.
    fn for_leases(&self) -> Self {
        self.without_syncs()
    }

    /// For long work, which must hold up neither reads nor writes. `work` gets the file's path.
    async fn on_own_connection(
        &self,
        work: impl FnOnce(&Path) -> Result<(), Fault> + Send + 'static,
    ) -> StoreResult<()> {
        let path = self.path().to_owned();
        let done = tokio::task::spawn_blocking(move || work(&path).map_err(|fault| fault.at(&path)));
        done.await.unwrap_or_else(|stopped| Err(StoreError::Unavailable(format!("the store's {stopped}"))))
    }

    /// Writes only while the claim is the current one. `write` gets the execution's row and its journal's length.
    async fn write_fenced<T: Send + 'static>(
        &self,
        claim: &Claim,
        write: impl FnOnce(&Db, i64, i64) -> Result<T, Fault> + Send + 'static,
    ) -> StoreResult<T> {
        let claim = claim.clone();
        self.write(move |db| db.check_claim(&claim).and_then(|(row, length)| write(db, row, length))).await
    }
}

impl Db {
    fn entry(&self, key: &Key) -> Result<Option<Entry>, Fault> {
        self.one(&format!("{ENTRIES} WHERE namespace = ? AND id = ?"), [&key.namespace, &key.id], |row| {
            self.read_entry(row)
        })
    }

    pub fn read_entry(&self, row: &Row<'_>) -> rusqlite::Result<Entry> {
        let mut entry = Entry::default();
        entry.order = row.get::<_, i64>(0)?.unsigned_abs();
        entry.key = Key::new(row.get::<_, String>(1)?, row.get::<_, String>(2)?);
        (entry.incarnation, entry.workflow) = (row.get(3)?, row.get(4)?);
        (entry.wake_at, entry.length) = (row.get(7)?, row.get::<_, i64>(8)?.unsigned_abs());
        (entry.created_at, entry.updated_at) = (row.get(9)?, row.get(10)?);
        let (owner, lease_until): (Option<String>, i64) = (row.get(11)?, row.get(12)?);
        entry.owned = lease_until > now() && owner.is_some_and(|owner| self.owners.is_alive(&owner));
        entry.has_messages = row.get(13)?;
        let (status, needs): (Option<String>, Option<String>) = (row.get(5).ok(), row.get(14).ok().flatten());
        crate::entry::fill(&mut entry, &status.unwrap_or_default(), needs.as_deref(), row.get::<_, Vec<u8>>(6)?.into());
        Ok(entry)
    }

    fn row_of(&self, key: &Key, incarnation: &str) -> Result<i64, Fault> {
        let select = "SELECT key FROM executions WHERE namespace = ? AND id = ? AND incarnation = ?";
        Ok(self.one(select, [&key.namespace, &key.id, incarnation], |row| row.get(0))?.ok_or(StoreError::NotFound)?)
    }

    fn check_claim(&self, claim: &Claim) -> Result<(i64, i64), Fault> {
        let select = "SELECT key, length FROM executions \
                      WHERE namespace = ? AND id = ? AND incarnation = ? AND token = ? AND owner IS NOT NULL";
        let values = params![claim.key.namespace, claim.key.id, claim.incarnation, signed(claim.token)];
        Ok(self.one(select, values, |row| row.try_into())?.ok_or(StoreError::Fenced)?)
    }

    fn claim(&self, entry: Entry, lease: Duration) -> Result<Claim, Fault> {
        let was_held = "SELECT owner IS NOT NULL AND lease_until > 0 FROM executions WHERE key = ?";
        let follows_crash = self.one(was_held, [signed(entry.order)], |row| row.get(0))? == Some(true);
        let update =
            "UPDATE executions SET token = token + 1, owner = ?, lease_until = ? WHERE key = ? RETURNING token";
        let values = params![self.owners.own_name()?, lease_end(lease), signed(entry.order)];
        let token: i64 = self.one(update, values, |row| row.get(0))?.ok_or(StoreError::NotFound)?;
        let mut claim = Claim::new(entry.key, entry.incarnation, token.unsigned_abs());
        claim.follows_crash = follows_crash;
        Ok(claim)
    }

    /// Says whether it did, which it does not while a message is unread.
    fn release(&self, row: i64) -> Result<bool, Fault> {
        let update = "UPDATE executions SET owner = NULL \
                      WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM inbox WHERE execution = ?1 AND body IS NOT NULL)";
        Ok(self.sql.prepare_cached(update)?.execute([row])? == 1)
    }

    fn unread(&self, row: i64) -> Result<Vec<Message>, Fault> {
        self.all(
            "SELECT id, stamp, body FROM inbox WHERE execution = ? AND body IS NOT NULL ORDER BY rowid",
            [row],
            |row| row.try_into().map(|(id, stamp, body): (String, String, Vec<u8>)| Message::new(id, stamp, body)),
        )
    }

    fn commit(&self, row: i64, length: i64, commit: Commit) -> Result<(), Fault> {
        let (from, new_length) =
            (signed(commit.from), signed(commit.from).saturating_add(signed(commit.records.len())));
        if new_length > LAST_POSITION {
            return Err(StoreError::Unusable(format!("a journal is past the limit of {LAST_POSITION} records")).into());
        }
        if length == from {
            let mut insert = self.sql.prepare_cached("INSERT INTO records (place, head, payload) VALUES (?, ?, ?)")?;
            for (position, record) in (from..).zip(&commit.records) {
                insert.execute(params![(row << 32) + position, &*record.head, &*record.payload])?;
            }
        } else if length != new_length {
            return Err(StoreError::Fenced.into());
        }
        if let Some(needs) = commit.needs {
            let needs = serde_json::Value::from(needs).to_string();
            self.execute("UPDATE executions SET needs = ? WHERE key = ?", params![needs, row])?;
        }
        for id in &commit.consumed {
            self.execute("UPDATE inbox SET body = NULL WHERE execution = ? AND id = ?", params![row, id])?;
        }
        let values = params![row, new_length, &*commit.summary, now(), commit.status.as_str(), commit.wake_at];
        // To set a column rewrites its indexes even if its value is the same, and most commits change neither of these two.
        let set = "UPDATE executions SET length = ?2, summary = ?3, updated_at = ?4";
        match self
            .sql
            .prepare_cached(&format!("{set} WHERE key = ?1 AND status = ?5 AND wake_at IS ?6"))?
            .execute(values)?
        {
            0 => self.execute(&format!("{set}, status = ?5, wake_at = ?6 WHERE key = ?1"), values),
            _ => Ok(()),
        }
    }
}

pub(super) fn now() -> i64 {
    signed(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis())
}

/// 0 for a lease that is given up, which tells it from one that has run out.
fn lease_end(lease: Duration) -> i64 {
    if lease.is_zero() { 0 } else { now().saturating_add(signed(lease.as_millis())) }
}
