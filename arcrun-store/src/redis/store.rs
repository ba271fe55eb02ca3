//! `RedisStore`: its connection, and how a script is run on it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arcrun_core::store::{BlockStore, StoreError, StoreResult};
use parking_lot::Mutex;
use redis::Value;
use uuid::Uuid;

use super::address::Address;
use super::call::{Call, CallIdentity};
use super::fault::Fault;
use super::link::{Link, Seeds};
use super::notifications::Subscriber;
use super::open::{self, Opened};
use super::shards::Shards;
use crate::whole::{UNFINISHED_COPY, refuse_if_unfinished_copy};

/// Bounds the memory of calls that were never repeated.
const UNANSWERED_KEPT: usize = 10_000;

/// Keeps executions and blocks in Redis 7 or later. Its clones share their connections, which are made again when they
/// break.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let store = arcrun_store::RedisStore::connect("redis://localhost:6379").await?;
/// for warning in store.warnings() {
///     eprintln!("{warning}");
/// }
/// let engine = arcrun_core::Engine::builder().store(store).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RedisStore(Arc<Inner>);

struct Inner {
    shown: String,
    link: Link,
    shards: Shards,
    warnings: Vec<String>,
    subscriber: Subscriber,
    /// Requests that may or may not have been carried out.
    unanswered: Mutex<HashMap<CallIdentity, Uuid>>,
}

impl RedisStore {
    /// Connects to `redis://[[user]:password@]host[:port][/database]`, or to a cluster with
    /// `redis+cluster://host:port,host:port`. The store works for as long as the calling Tokio runtime does.
    ///
    /// `rediss://` and `rediss+cluster://` use TLS and trust the system's roots, or with `?ca=FILE` those of a PEM file.
    /// They make aws-lc the process's rustls provider, unless it has one.
    ///
    /// An unreachable server gives `Unavailable`; a bad URL, password or certificate gives `Unusable`.
    pub async fn connect(url: &str) -> StoreResult<Self> {
        let address = Address::parse(url)?;
        let seeds = Seeds::of(&address).map_err(|fault| fault.at(&address.shown))?;
        let Opened { link, shards, warnings } =
            open::open(&address, &seeds).await.map_err(|fault| fault.at(&address.shown))?;
        let (shown, subscriber) = (address.shown, Subscriber::new(seeds.clients));
        let store = Self(Arc::new(Inner { shown, link, shards, warnings, subscriber, unanswered: Mutex::default() }));
        refuse_if_unfinished_copy(store.block("", UNFINISHED_COPY, "").await?.is_some()).map(|()| store)
    }

    /// The server's settings that could lose data, as they were when it was connected to. Each says what to set.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    pub(super) fn shards(&self) -> Shards {
        self.0.shards
    }

    pub(super) fn subscriber(&self) -> &Subscriber {
        &self.0.subscriber
    }

    pub(super) async fn run<T>(&self, call: Call, read: impl FnOnce(Value) -> Result<T, Fault>) -> StoreResult<T> {
        self.run_as(Uuid::new_v4(), call, read).await
    }

    /// For a call that would be refused the second time. If the same call went unanswered, its request id is reused.
    pub(super) async fn run_idempotent<T>(
        &self,
        call: Call,
        read: impl FnOnce(Value) -> Result<T, Fault>,
    ) -> StoreResult<T> {
        let identity = call.identity();
        let request = self.0.unanswered.lock().remove(&identity).unwrap_or_else(Uuid::new_v4);
        let result = self.run_as(request, call, read).await;
        if let Err(StoreError::Unavailable(_)) = result {
            let mut unanswered = self.0.unanswered.lock();
            if unanswered.len() >= UNANSWERED_KEPT {
                unanswered.clear();
            }
            unanswered.insert(identity, request);
        }
        result
    }

    pub(super) fn is_unanswered(&self, call: &Call) -> bool {
        self.0.unanswered.lock().contains_key(&call.identity())
    }

    async fn run_as<T>(
        &self,
        request: Uuid,
        call: Call,
        read: impl FnOnce(Value) -> Result<T, Fault>,
    ) -> StoreResult<T> {
        let reply = call.send(&self.0.link, request).await;
        reply.map_err(Fault::from).and_then(read).map_err(|fault| fault.at(&self.0.shown))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisStore").field(&self.0.shown).finish()
    }
}
