//! Whether the store takes writes.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::base::digest;
use crate::store::block_kinds::HEALTH_PROBE;
use crate::store::{Block, Store, StoreResult};

/// Anyone may ask, so probes are spaced, and those who ask meanwhile share the next.
const SPACING: Duration = Duration::from_millis(20);

/// When the last probe began, and what came of it.
#[derive(Default)]
pub(crate) struct Health(Mutex<Option<(Instant, StoreResult<()>)>>);

impl Health {
    pub async fn check(&self, store: &Store) -> StoreResult<()> {
        let (asked, mut last) = (Instant::now(), self.0.lock().await);
        match &*last {
            Some((began, result)) if *began > asked => return result.clone(),
            Some((began, _)) => sleep_until(*began + SPACING).await,
            None => {}
        }
        // A write that changes nothing need not reach the disk.
        let (began, probe) = (Instant::now(), Block::new(HEALTH_PROBE, HEALTH_PROBE, digest::random_id()));
        last.insert((began, store.shared().put_block(probe).await)).1.clone()
    }
}
