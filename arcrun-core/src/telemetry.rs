//! What was pushed, run and called, for the user's own review. It never holds a workflow's text, input or output.
//!
//! Events gather in memory and are stored a second later, so no caller waits for them.

use std::collections::HashSet;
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
        let namespaces: HashSet<_> = waiting.iter().map(|(namespace, _)| namespace.clone()).collect();
        let put = async |(namespace, block): (Arc<str>, _)| self.store.in_namespace(&namespace).put_block(block).await;
        let stored = async {
            try_join_all(waiting.into_iter().map(put)).await?;
            try_join_all(namespaces.iter().map(|namespace| prune(self.store.in_namespace(namespace)))).await
        };
        if let Err(fault) = stored.await {
            tracing::warn!(%fault, "telemetry cannot be stored");
        }
    }
}

/// It lets an hour's worth expire first, so that most calls only read one block.
async fn prune(store: Store) -> StoreResult<()> {
    let (oldest, cutoff) = (BlockQuery::new(TELEMETRY, 1), time::now() - KEPT_FOR);
    if store.blocks(&oldest).await?.iter().any(|block| block.created_at < cutoff - HOUR) {
        store.replace_blocks(&BlockQuery { created_before: Some(cutoff), ..oldest }, Vec::new()).await?;
    }
    Ok(())
}
