//! `PostgresStore`: its connections and its writers.

use std::fmt;
use std::sync::Arc;

use arcrun_core::store::{BlockStore, StoreResult};

use super::address::Address;
use super::connections::Connections;
use super::hints::Hints;
use super::open;
use super::writer::Writer;
use crate::notifier::Notifier;
use crate::whole::{UNFINISHED_COPY, refuse_if_unfinished_copy};

/// Keeps executions and blocks in PostgreSQL 14 or later, in a schema that it makes. Its clones share their connections.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let store = arcrun_store::PostgresStore::connect("postgres://app@localhost/shop").await?;
/// let engine = arcrun_core::Engine::builder().store(store).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresStore(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub connections: Arc<Connections>,
    pub execution_writer: Writer,
    /// Apart, so that no step's commit waits for the lock of a shelf.
    pub block_writer: Writer,
    pub notifier: Arc<Notifier>,
    pub hints: Hints,
    warnings: Vec<String>,
}

impl PostgresStore {
    /// Connects to `postgres://[user[:password]@]host[:port]/database`. The store works for as long as the calling Tokio
    /// runtime does.
    ///
    /// `?schema=` names its schema, which is `arcrun` by default. A server on another machine must have TLS, unless the URL has
    /// `?sslmode=disable`. Its certificate is checked against the system's roots, or those of `?sslrootcert=FILE`.
    ///
    /// An unreachable server gives `Unavailable`; a bad URL, password, certificate or privilege gives `Unusable`.
    pub async fn connect(url: &str) -> StoreResult<Self> {
        let connections = Arc::new(Connections::new(Address::parse(url)?)?);
        // So that no commit and no lease waits behind slow reads.
        let for_writes = Arc::new(connections.with_own_pool(2)?);
        let opened = open::open(&connections).await;
        let store = Self(Arc::new(Inner {
            warnings: opened.map_err(|fault| fault.at(&connections.address.shown))?,
            execution_writer: Writer::start(for_writes.clone()),
            block_writer: Writer::start(for_writes),
            notifier: Arc::default(),
            hints: Hints::start(connections.clone()),
            connections,
        }));
        refuse_if_unfinished_copy(store.block("", UNFINISHED_COPY, "").await?.is_some()).map(|()| store)
    }

    /// The server's settings that could lose data, as they were when it was connected to. Each says what to set.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    pub(super) fn connections(&self) -> &Connections {
        &self.0.connections
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.0.connections.address.shown).finish()
    }
}
