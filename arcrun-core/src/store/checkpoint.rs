//! The store of journals.

use std::ops;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::StoreResult;
use crate::model::Status;

/// Keeps an append-only journal, an inbox and an owner for each execution.
///
/// Each method is atomic, and durable before it returns. Those that take a [`Claim`] fail with `Fenced` once the
/// execution was released, claimed again or deleted. Times are milliseconds since the Unix epoch.
#[async_trait]
pub trait CheckpointStore: Send + Sync + 'static {
    /// Whether journals outlive the process.
    fn is_durable(&self) -> bool;

    /// Whether the store has an optional ability. By default it has none.
    ///
    /// A workflow that needs one that its store lacks is refused before it starts. Every other workflow runs.
    fn supports(&self, ability: &str) -> bool {
        let _ = ability;
        false
    }

    /// Stores a new execution, owned by the caller. A repeat succeeds; another incarnation of the id gets `Exists`.
    async fn create(&self, new: NewExecution) -> StoreResult<Claim>;

    /// What is known of an execution without reading its journal.
    async fn entry(&self, key: &Key) -> StoreResult<Entry>;

    /// A page of entries, newest first.
    async fn list(&self, query: &EntryQuery) -> StoreResult<Vec<Entry>>;

    /// How many executions of a namespace, or of one workflow in it, were created in a span of time. A status may be left
    /// out if it has none. By default it lists them all.
    async fn count(
        &self,
        namespace: &str,
        workflow: Option<&str>,
        created: ops::Range<i64>,
    ) -> StoreResult<Vec<(Status, u64)>> {
        let (namespace, workflow) = (namespace.into(), workflow.map(Into::into));
        let mut query = EntryQuery { namespace, workflow, limit: 1_000, ..EntryQuery::default() };
        let mut counts = Status::ALL.map(|status| (status, 0));
        while let page @ [.., last] = &self.list(&query).await?[..] {
            for entry in page.iter().filter(|entry| created.contains(&entry.created_at)) {
                counts.iter_mut().for_each(|(status, count)| *count += u64::from(*status == entry.status));
            }
            query.before = Some(last.order);
        }
        Ok(counts.into())
    }

    /// Records in order. It may give fewer than asked to bound memory, but gives one if there is one.
    async fn load(&self, key: &Key, incarnation: &str, range: Range) -> StoreResult<Vec<Record>>;

    /// Removes an execution with its journal and inbox.
    async fn delete(&self, claim: &Claim) -> StoreResult<()>;

    /// Becomes the owner, or fails with `Owned` while another one is alive and within its lease.
    async fn claim(&self, key: &Key, lease: Duration) -> StoreResult<Claim>;

    /// Claims any execution that is *due* and fits the offer. One is due if it was [dispatched to workers](Commit::needs), has no
    /// live owner, and has unread messages or has reached its `wake_at`.
    ///
    /// Those whose `wake_at` is 0 are a queue: they come after the others, and about in the order of their creation.
    async fn claim_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>>;

    /// The namespace and the name of each workflow that has a due execution which fits the offer, so that a worker can take
    /// turns among them. A store that tells must also keep to [`Offer::workflow`]. By default it does not tell.
    async fn due_workflows(&self, offer: &Offer) -> StoreResult<Option<Vec<(String, String)>>> {
        let _ = offer;
        Ok(None)
    }

    /// How many executions of a namespace are due, whatever they need. One whose owner has just died may be left out.
    async fn count_due(&self, namespace: &str) -> StoreResult<u64>;

    /// Lets the lease end this long from now. With no time at all, others may claim at once.
    async fn renew(&self, claim: &Claim, lease: Duration) -> StoreResult<()>;

    /// Gives up ownership, or fails with `MessagesWaiting` while the inbox holds unread messages.
    async fn release(&self, claim: &Claim) -> StoreResult<()>;

    /// Adds a message, unless one with its id was ever posted. Gives the stamp of the first with that id.
    async fn post(&self, key: &Key, incarnation: &str, message: Message) -> StoreResult<String>;

    /// The unread messages, oldest first.
    async fn inbox(&self, claim: &Claim) -> StoreResult<Vec<Message>>;

    /// Applies all of `commit` or nothing. Repeating the last commit succeeds and adds no records.
    async fn commit(&self, claim: &Claim, commit: Commit) -> StoreResult<()>;

    /// Whether a write may have been applied although it failed with `Unavailable`, as over a network.
    #[doc(hidden)]
    fn loses_replies(&self) -> bool {
        true
    }

    /// A commit that may also [release](Self::release) the claim, and says whether it did. Only a store that loses no
    /// replies is asked for one.
    #[doc(hidden)]
    async fn commit_last(&self, claim: &Claim, commit: Commit) -> StoreResult<bool> {
        self.commit(claim, commit).await.map(|()| false)
    }

    /// Gives the space of what was deleted back to the system. By default it does nothing.
    async fn compact(&self) -> StoreResult<()> {
        Ok(())
    }

    /// Writes the whole store, as it is at one moment, to a new file that opens as a store. Says whether it can, which by default
    /// it cannot.
    async fn back_up(&self, path: &Path) -> StoreResult<bool> {
        let _ = path;
        Ok(false)
    }

    /// Returns once the inbox may hold a message. By default it looks ten times a second.
    async fn wait_for_messages(&self, claim: &Claim) -> StoreResult<()> {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if !self.inbox(claim).await?.is_empty() {
                return Ok(());
            }
        }
    }

    /// Returns once an execution that fits the offer may be due. By default that is after a tenth of a second.
    async fn wait_for_work(&self, offer: &Offer) -> StoreResult<()> {
        let _ = offer;
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    }
}

/// What a worker can run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offer {
    /// Only executions of this namespace; `None` for those of any.
    pub namespace: Option<String>,
    /// Only those whose every [need](Commit::needs) is among these.
    pub abilities: Vec<String>,
    /// Only those of the workflow of this name; `None` for those of any. It comes with a namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
}

impl Offer {
    /// Whether it covers an execution of this namespace that has these needs. It does not look at the workflow.
    pub fn covers(&self, namespace: &str, needs: &[String]) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
            && needs.iter().all(|need| self.abilities.contains(need))
    }
}

/// Names an execution.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Key {
    /// The namespace that it belongs to. The empty one is the engine's own.
    pub namespace: String,
    /// Its id in that namespace.
    pub id: String,
}

impl Key {
    /// The key of `id` in `namespace`.
    pub fn new(namespace: impl Into<String>, id: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), id: id.into() }
    }
}

/// The right to write to one incarnation of an execution.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The execution.
    pub key: Key,
    /// Which start of that id.
    pub incarnation: String,
    /// The fencing token, which rises with each claim.
    pub token: u64,
    /// Whether the last owner died or lost its lease, and did not give it up. A store need not tell.
    pub follows_crash: bool,
}

impl Claim {
    /// For a store to hand out.
    pub fn new(key: Key, incarnation: impl Into<String>, token: u64) -> Self {
        Self { key, incarnation: incarnation.into(), token, follows_crash: false }
    }
}

/// One record of a journal.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The small part, which is always loaded.
    pub head: Bytes,
    /// The part that may be large; empty when it was not asked for.
    pub payload: Bytes,
}

impl Record {
    /// A record of these bytes.
    pub fn new(head: impl Into<Bytes>, payload: impl Into<Bytes>) -> Self {
        Self { head: head.into(), payload: payload.into() }
    }
}

/// Which records to load.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Range {
    /// The position of the first, from 0.
    pub from: u64,
    /// The most to give.
    pub limit: usize,
    /// Whether to load payloads too.
    pub payloads: bool,
}

impl Range {
    /// At most `limit` whole records from position `from`.
    pub fn new(from: u64, limit: usize) -> Self {
        Self { from, limit, payloads: true }
    }

    /// Sets whether to load payloads too.
    #[must_use]
    pub fn with_payloads(self, payloads: bool) -> Self {
        Self { payloads, ..self }
    }
}

/// A message to an execution's owner.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Only the first message with this id counts.
    pub id: String,
    /// A short mark of the body, kept after the message is read, by which a sender knows whether it was first.
    pub stamp: String,
    /// What it says.
    pub body: Bytes,
}

impl Message {
    /// A message of these parts.
    pub fn new(id: impl Into<String>, stamp: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { id: id.into(), stamp: stamp.into(), body: body.into() }
    }
}

/// What one commit writes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Commit {
    /// The position of the first new record, which is the journal's length before the commit.
    pub from: u64,
    /// The records to append.
    pub records: Vec<Record>,
    /// The ids of the messages that are now read.
    pub consumed: Vec<String>,
    /// The execution's status from now on.
    pub status: Status,
    /// The execution's summary from now on.
    pub summary: Bytes,
    /// When the execution next has work to do without being told; 0 if it has some now.
    pub wake_at: Option<i64>,
    /// Dispatches the execution to workers that offer all of these, from now on. `None` leaves that as it was.
    pub needs: Option<Vec<String>>,
}

impl Commit {
    /// Changes nothing but the needs.
    pub(crate) fn with_needs(entry: &Entry, needs: Vec<String>) -> Self {
        let Entry { length, status, summary, wake_at, .. } = entry.clone();
        Self { from: length, status, summary, wake_at, needs: Some(needs), ..Self::default() }
    }
}

/// An execution to create.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewExecution {
    /// Its name.
    pub key: Key,
    /// Random, and different for each start of an id.
    pub incarnation: String,
    /// The name of its workflow, to list by.
    pub workflow: String,
    /// The lease of its first owner. With no time at all, a worker may claim it at once.
    pub lease: Duration,
    /// Its first records.
    pub first: Commit,
}

/// An execution as its store lists it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its name.
    pub key: Key,
    /// Which start of that id.
    pub incarnation: String,
    /// The name of its workflow.
    pub workflow: String,
    /// Greater than that of every execution that was in the store when this one was created.
    pub order: u64,
    /// The status of the last commit.
    pub status: Status,
    /// The summary of the last commit.
    pub summary: Bytes,
    /// The `wake_at` of the last commit.
    pub wake_at: Option<i64>,
    /// The `needs` of the last commit that had any; `None` if it was never dispatched to workers.
    pub needs: Option<Vec<String>>,
    /// How many records its journal has.
    pub length: u64,
    /// When it was created.
    pub created_at: i64,
    /// When the last commit was made.
    pub updated_at: i64,
    /// Whether a live owner holds it.
    pub owned: bool,
    /// While it is owned, when the lease ends. Only a store that cannot see an owner die needs to say.
    pub lease_until: Option<i64>,
    /// Whether its inbox holds unread messages.
    pub has_messages: bool,
}

/// Which entries to list.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EntryQuery {
    /// Only of this namespace.
    pub namespace: String,
    /// Only with this status.
    pub status: Option<Status>,
    /// Only of this workflow.
    pub workflow: Option<String>,
    /// Only those last committed to before this time.
    pub updated_before: Option<i64>,
    /// The caller wants only those created before this time. A store may give later ones too.
    pub created_before: Option<i64>,
    /// Only those of a lower [`order`](Entry::order).
    pub before: Option<u64>,
    /// The most to give.
    pub limit: usize,
}
