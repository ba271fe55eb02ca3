//! What was pushed, run and called, for the user's own review. It never holds a workflow's text, input or output.
//!
//! Events gather in memory and are stored a second later, so no caller waits for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::json;

use crate::base::text;
use crate::base::time::{self, Millis};
use crate::model::{ClientInfo, ErrorKind};
use crate::store::block_kinds::TELEMETRY;
use crate::store::{Block, BlockQuery, Store, StoreResult};

const DELAY: Duration = Duration::from_secs(1);
/// While the store is away, events past this many are dropped.
const MOST_WAITING: usize = 10_000;
const HOUR: Millis = 3_600_000;
const KEPT_FOR: Millis = 90 * 24 * HOUR;
/// In each namespace, so that telemetry never fills a store.
const MOST_KEPT: usize = 10_000;
/// Finding the oldest to keep reads them all, so it is done after one event in this many.
const TRIM_EVERY: u32 = 5_000;

pub(crate) struct Telemetry {
    store: Store,
    is_on: bool,
    /// Each with its namespace.
    waiting: Mutex<Vec<(Arc<str>, Block)>>,
    flushing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(crate) struct TelemetryEvent<'a> {
    pub event_type: &'a str,
    pub workflow: Option<&'a str>,
    pub component: Option<&'a str>,
    pub error: Option<ErrorKind>,
    pub duration: Duration,
}

impl Telemetry {
    pub fn new(store: Store, is_on: bool) -> Self {
        Self { store, is_on, waiting: Mutex::default(), flushing: Default::default() }
    }

    pub fn record(self: &Arc<Self>, namespace: &Arc<str>, client_info: &ClientInfo, event: TelemetryEvent<'_>) {
        if !self.is_on {
            return;
        }
        let metadata = [
            ("event_type", json!(event.event_type)),
            ("workflow_name", json!(event.workflow)),
            ("component_id", json!(event.component.map(|id| text::cut(id, 100)))),
            ("error_code", json!(event.error.map(ErrorKind::code))),
            ("duration_ms", json!(time::millis(event.duration))),
            ("api_key_hash", json!(client_info.key)),
            ("agent_user_agent", json!(client_info.client)),
        ];
        let block = Block {
            document_type: TELEMETRY.into(),
            page_name: client_info.key.to_string(),
            tags: vec![event.event_type.into()],
            metadata: metadata
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.into(), value))
                .collect(),
            // Ids that rise keep an insert at the end of the store's index.
            ..Block::new(TELEMETRY, format!("{:x}{:08x}", time::now(), uuid::Uuid::new_v4().as_fields().0), "")
        };
        let mut waiting = self.waiting.lock();
        if waiting.is_empty() {
            // Weak, so that dropping the engine still closes its store at once.
            let telemetry = Arc::downgrade(self);
            tokio::spawn(async move {
                tokio::time::sleep(DELAY).await;
                if let Some(telemetry) = telemetry.upgrade() {
                    telemetry.flush().await;
                }
            });
        }
        if waiting.len() < MOST_WAITING {
            waiting.push((namespace.clone(), block));
        }
    }

    /// Stores the events that wait.
    pub async fn flush(&self) {
        let _flushing = self.flushing.lock().await;
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let mut counts = HashMap::<_, u32>::new();
        waiting.iter().for_each(|(namespace, _)| *counts.entry(namespace.clone()).or_default() += 1);
        let put = async |(namespace, block): (Arc<str>, _)| self.store.in_namespace(&namespace).put_block(block).await;
        let stored = async {
            try_join_all(waiting.into_iter().map(put)).await?;
            try_join_all(counts.iter().map(|(namespace, count)| prune(self.store.in_namespace(namespace), *count)))
                .await
        };
        if let Err(fault) = stored.await {
            tracing::warn!(%fault, "telemetry cannot be stored");
        }
    }
}

/// It lets an hour's worth expire first, so that most calls only read one block.
async fn prune(store: Store, added: u32) -> StoreResult<()> {
    // By chance, since a process may store only one event.
    if uuid::Uuid::new_v4().as_fields().0 % TRIM_EVERY < added {
        trim(&store).await?;
    }
    let (oldest, cutoff) = (BlockQuery::new(TELEMETRY, 1), time::now() - KEPT_FOR);
    if store.blocks(&oldest).await?.iter().any(|block| block.created_at < cutoff - HOUR) {
        store.replace_blocks(&BlockQuery { created_before: Some(cutoff), ..oldest }, Vec::new()).await?;
    }
    Ok(())
}

/// Removes all but the latest events.
pub(crate) async fn trim(store: &Store) -> StoreResult<()> {
    const PAGE: usize = 1_000;
    let (mut newest, mut oldest_kept) = (BlockQuery { newest_first: true, ..BlockQuery::new(TELEMETRY, PAGE) }, None);
    for _ in 0..MOST_KEPT / PAGE {
        let page = store.next_blocks(&mut newest).await?.filter(|page| page.len() == PAGE);
        let Some(last) = page.as_ref().and_then(|page| page.last()) else { return Ok(()) };
        oldest_kept = Some(last.created_at);
    }
    store.replace_blocks(&BlockQuery { created_before: oldest_kept, ..BlockQuery::new(TELEMETRY, 1) }, Vec::new()).await
}
