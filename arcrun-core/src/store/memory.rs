//! Journals in memory.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::memory_blocks::Blocks;
use super::{
    CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, Message, NewExecution, Offer, Range, Record, StoreError,
    StoreResult,
};
use crate::base::time::{self, Millis};

/// A store that ends with the process. Its clones share their contents.
#[derive(Clone, Default)]
pub struct MemoryStore {
    journals: Arc<Mutex<Journals>>,
    pub(super) blocks: Arc<Mutex<Blocks>>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

#[derive(Default)]
struct Journals {
    by_key: HashMap<Key, Journal>,
    created: u64,
}

#[derive(Default)]
struct Journal {
    entry: Entry,
    records: Vec<Record>,
    unread: Vec<Message>,
    stamps: HashMap<String, String>,
    token: u64,
    lease_until: Option<Millis>,
}

impl Journals {
    fn of(&mut self, key: &Key, incarnation: &str) -> StoreResult<&mut Journal> {
        self.by_key.get_mut(key).filter(|found| found.entry.incarnation == incarnation).ok_or(StoreError::NotFound)
    }

    fn held(&mut self, claim: &Claim) -> StoreResult<&mut Journal> {
        let journal = self.of(&claim.key, &claim.incarnation).ok();
        journal.filter(|found| found.token == claim.token && found.lease_until.is_some()).ok_or(StoreError::Fenced)
    }
}

impl Journal {
    fn is_owned(&self) -> bool {
        self.lease_until.is_some_and(|until| until > time::now())
    }

    fn is_due(&self) -> bool {
        let has_work = !self.unread.is_empty() || self.entry.wake_at.is_some_and(|at| at <= time::now());
        self.entry.needs.is_some() && has_work && !self.is_owned()
    }

    fn entry(&self) -> Entry {
        Entry { owned: self.is_owned(), has_messages: !self.unread.is_empty(), ..self.entry.clone() }
    }

    fn claim(&mut self, lease: Duration) -> Claim {
        self.token += 1;
        let follows_crash = self.lease_until.replace(lease_end(lease)) > Some(0);
        Claim { follows_crash, ..Claim::new(self.entry.key.clone(), &self.entry.incarnation, self.token) }
    }

    fn is_due_for(&self, offer: &Offer) -> bool {
        let Entry { key, needs, workflow, .. } = &self.entry;
        self.is_due()
            && offer.covers(&key.namespace, needs.as_deref().unwrap_or_default())
            && offer.workflow.as_ref().is_none_or(|wanted| wanted == workflow)
    }

    fn commit(&mut self, commit: Commit) -> StoreResult<()> {
        let length = commit.from + commit.records.len() as u64;
        if self.entry.length == commit.from {
            self.records.extend(commit.records);
        } else if self.entry.length != length {
            return Err(StoreError::Fenced);
        }
        self.unread.retain(|message| !commit.consumed.contains(&message.id));
        let entry = &mut self.entry;
        (entry.status, entry.summary, entry.wake_at) = (commit.status, commit.summary, commit.wake_at);
        entry.needs = commit.needs.or(entry.needs.take());
        (entry.length, entry.updated_at) = (length, time::now());
        Ok(())
    }
}

/// 0 for a lease that is given up, which tells it from one that has run out.
fn lease_end(lease: Duration) -> Millis {
    if lease.is_zero() { 0 } else { time::after(time::now(), lease) }
}

#[async_trait]
impl CheckpointStore for MemoryStore {
    fn is_durable(&self) -> bool {
        false
    }

    async fn create(&self, new: NewExecution) -> StoreResult<Claim> {
        let mut journals = self.journals.lock();
        match journals.by_key.get(&new.key) {
            Some(found) if found.entry.incarnation == new.incarnation => {
                return Ok(Claim::new(new.key, new.incarnation, 1));
            }
            Some(_) => return Err(StoreError::Exists),
            None => journals.created += 1,
        }
        let NewExecution { key, incarnation, workflow, lease, first } = new;
        let (order, created_at) = (journals.created, time::now());
        let entry = Entry { key: key.clone(), incarnation, workflow, order, created_at, ..Entry::default() };
        let mut journal = Journal { entry, ..Journal::default() };
        journal.commit(first)?;
        Ok(journals.by_key.entry(key).or_insert(journal).claim(lease))
    }

    async fn entry(&self, key: &Key) -> StoreResult<Entry> {
        self.journals.lock().by_key.get(key).map(Journal::entry).ok_or(StoreError::NotFound)
    }

    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>> {
        let fits = |entry: &Entry| {
            entry.key.namespace == query.namespace
                && query.status.is_none_or(|status| status == entry.status)
                && query.workflow.as_ref().is_none_or(|workflow| *workflow == entry.workflow)
                && query.updated_before.is_none_or(|time| entry.updated_at < time)
                && query.before.is_none_or(|order| entry.order < order)
        };
        let journals = self.journals.lock();
        let mut found: Vec<_> = journals.by_key.values().filter(|journal| fits(&journal.entry)).collect();
        found.sort_unstable_by_key(|journal| std::cmp::Reverse(journal.entry.order));
        Ok(found.into_iter().take(query.limit).map(Journal::entry).collect())
    }

    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>> {
        let mut journals = self.journals.lock();
        let records = journals.of(key, incarnation)?.records.iter().skip(range.from as usize).take(range.limit);
        Ok(records
            .map(|found| if range.payloads { found.clone() } else { Record::new(found.head.clone(), "") })
            .collect())
    }

    async fn delete(&self, claim: &Claim) -> StoreResult<()> {
        let mut journals = self.journals.lock();
        journals.held(claim)?;
        journals.by_key.remove(&claim.key);
        Ok(())
    }

    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim> {
        let mut journals = self.journals.lock();
        let journal = journals.by_key.get_mut(key).ok_or(StoreError::NotFound)?;
        if journal.is_owned() { Err(StoreError::Owned) } else { Ok(journal.claim(lease)) }
    }

    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        let mut journals = self.journals.lock();
        let due = journals.by_key.values_mut().filter(|journal| journal.is_due_for(offer));
        let first = due.min_by_key(|journal| (journal.entry.wake_at == Some(0), journal.entry.order));
        Ok(first.map(|journal| journal.claim(lease)))
    }

    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        let journals = self.journals.lock();
        let due = journals.by_key.values().filter(|journal| journal.is_due_for(offer)).map(|journal| &journal.entry);
        let workflows: BTreeSet<_> = due.map(|entry| (&entry.key.namespace, &entry.workflow)).collect();
        Ok(Some(workflows.into_iter().map(|(namespace, workflow)| (namespace.clone(), workflow.clone())).collect()))
    }

    async fn count_due(&self, namespace: &str) -> StoreResult<u64> {
        let journals = self.journals.lock();
        Ok(journals.by_key.iter().filter(|(key, journal)| key.namespace == namespace && journal.is_due()).count()
            as u64)
    }

    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()> {
        self.journals.lock().held(claim)?.lease_until = Some(lease_end(lease));
        Ok(())
    }

    async fn release(&self, claim: &Claim) -> StoreResult<()> {
        let mut journals = self.journals.lock();
        let journal = journals.held(claim)?;
        if !journal.unread.is_empty() {
            return Err(StoreError::MessagesWaiting);
        }
        journal.lease_until = None;
        Ok(())
    }

    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String> {
        let mut journals = self.journals.lock();
        let Journal { stamps, unread, .. } = journals.of(key, incarnation)?;
        let stamp = stamps.entry(message.id.clone()).or_insert_with(|| {
            let stamp = message.stamp.clone();
            unread.push(message);
            stamp
        });
        Ok(stamp.clone())
    }

    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>> {
        Ok(self.journals.lock().held(claim)?.unread.clone())
    }

    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()> {
        self.journals.lock().held(claim)?.commit(commit)
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
