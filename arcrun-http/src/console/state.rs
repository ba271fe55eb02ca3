//! What the viewers of one server share.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{new_secret, same};
use arcrun_core::{BatchHandle, Engine, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

/// How often the store is asked for changes, however many viewers wait for them.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(200);
const KEPT_BATCHES: usize = 32;

/// A namespace, or one execution in it.
type Watched = (String, Option<String>);
/// When the store was last asked, and what it said.
type LastLook = Arc<tokio::sync::Mutex<Option<(Instant, String)>>>;

#[derive(Debug, Default)]
pub(crate) struct Console {
    local: Option<LocalUser>,
    watches: Mutex<HashMap<Watched, LastLook>>,
    batches: Mutex<VecDeque<StartedBatch>>,
}

/// Whoever started `arcrun ui`.
#[derive(Debug)]
struct LocalUser {
    /// Until it is used.
    link: Mutex<Option<String>>,
    session: String,
}

#[derive(Debug, Clone)]
pub(super) struct StartedBatch {
    pub id: String,
    pub namespace: String,
    pub action: String,
    pub handle: BatchHandle,
}

impl Console {
    /// With the path that signs its user in.
    pub fn local() -> (Self, String) {
        let link = new_secret();
        let path = format!("/ui/sign-in?once={link}");
        (Self { local: Some(LocalUser { link: Some(link).into(), session: new_secret() }), ..Self::default() }, path)
    }

    pub fn is_local(&self) -> bool {
        self.local.is_some()
    }

    /// Gives the local user's session, once.
    pub(super) fn redeem(&self, link: &str) -> Option<String> {
        let local = self.local.as_ref()?;
        local.link.lock().take_if(|own| same(own, link)).map(|_| local.session.clone())
    }

    pub(super) fn is_local_session(&self, session: &str) -> bool {
        self.local.as_ref().is_some_and(|local| same(&local.session, session))
    }

    /// See [`Engine::revision`].
    pub(super) async fn revision(&self, engine: &Engine, id: Option<&str>) -> Result<String> {
        let shared = {
            let mut watches = self.watches.lock();
            let is_fresh = |last: &LastLook| {
                last.try_lock().map_or(true, |last| last.as_ref().is_none_or(|(at, _)| at.elapsed() < WATCH_INTERVAL))
            };
            watches.retain(|_, last| is_fresh(last));
            watches.entry((engine.namespace().into(), id.map(Into::into))).or_default().clone()
        };
        let mut last = shared.lock().await;
        if let Some((_, revision)) = &*last {
            return Ok(revision.clone());
        }
        Ok(last.insert((Instant::now(), engine.revision(id).await?)).1.clone())
    }

    pub(super) fn keep(&self, batch: StartedBatch) {
        let mut batches = self.batches.lock();
        batches.push_front(batch);
        batches.truncate(KEPT_BATCHES);
    }

    pub(super) fn batch(&self, namespace: &str, id: &str) -> Option<StartedBatch> {
        self.batches.lock().iter().find(|batch| batch.id == id && batch.namespace == namespace).cloned()
    }
}
