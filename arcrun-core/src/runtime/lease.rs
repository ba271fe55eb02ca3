//! A claim on an execution, kept alive apart from the work of its steps.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Runtime;
use crate::model::Result;
use crate::store::{CheckpointStore, Claim, Commit, Message, StoreError, StoreResult};

const HEARTBEAT_RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Lease {
    runtime: Runtime,
    claim: Claim,
    notify: Arc<Notify>,
    /// `None` once the claim is given up.
    heartbeat: Option<AbortOnDropHandle<()>>,
}

impl Lease {
    pub fn new(runtime: &Runtime, claim: Claim) -> Self {
        let notify = Arc::<Notify>::default();
        let heartbeat = tokio::spawn(keep_alive(runtime.clone(), claim.clone(), notify.clone()));
        Self { runtime: runtime.with_retries(), claim, notify, heartbeat: Some(AbortOnDropHandle::new(heartbeat)) }
    }

    pub fn token(&self) -> u64 {
        self.claim.token
    }

    fn store(&self) -> &dyn CheckpointStore {
        self.runtime.store.checkpoints()
    }

    /// Completes when the inbox may hold a message, or the claim may be lost. Reading the inbox tells which.
    pub async fn notified(&self) {
        self.notify.notified().await;
    }

    /// Completes when the inbox does hold a message, or cannot be read.
    pub async fn message_waits(&self) {
        while self.inbox().await.is_ok_and(|unread| unread.is_empty()) {
            self.notified().await;
        }
    }

    pub async fn inbox(&self) -> StoreResult<Vec<Message>> {
        self.runtime.store.retrying(|| self.store().inbox(&self.claim)).await
    }

    pub async fn commit(&self, commit: Commit) -> StoreResult<()> {
        self.runtime.store.retrying(|| self.store().commit(&self.claim, commit.clone())).await
    }

    pub async fn release(&mut self) -> StoreResult<()> {
        match self.runtime.store.retrying(|| self.store().release(&self.claim)).await {
            // A release whose reply was lost is fenced when it is repeated.
            Ok(()) | Err(StoreError::Fenced) => self.heartbeat = None,
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    pub async fn delete(&mut self) -> StoreResult<()> {
        self.store().delete(&self.claim).await?;
        self.heartbeat = None;
        Ok(())
    }

    /// Lets others claim at once, whatever the inbox holds.
    pub async fn abandon(&mut self) {
        if self.heartbeat.take().is_some() {
            let _ = self.store().renew(&self.claim, Duration::ZERO).await;
        }
    }

    /// Passes a result on, and gives up the lease first if it is an error.
    pub async fn or_abandon<T, E>(&mut self, result: Result<T, E>) -> Result<T, E> {
        if result.is_err() {
            self.abandon().await;
        }
        result
    }
}

impl Drop for Lease {
    /// A caller that stopped waiting must not lock others out for a whole lease.
    fn drop(&mut self) {
        if let (Some(_), Ok(tokio)) = (self.heartbeat.take(), tokio::runtime::Handle::try_current()) {
            let (store, claim) = (self.runtime.store.clone(), self.claim.clone());
            self.runtime
                .process
                .tasks
                .spawn_on(async move { store.checkpoints().renew(&claim, Duration::ZERO).await }, &tokio);
        }
    }
}

async fn keep_alive(runtime: Runtime, claim: Claim, notify: Arc<Notify>) {
    let (store, lease) = (runtime.store.checkpoints(), runtime.lease());
    let heartbeat = async {
        let mut pause = lease / 3;
        loop {
            sleep(pause).await;
            pause = lease / 3;
            match store.renew(&claim, lease).await {
                Ok(()) => {}
                Err(StoreError::Unavailable(_)) => {
                    *runtime.process.missed_heartbeat.lock() = Some(Instant::now());
                    pause = pause.min(HEARTBEAT_RETRY);
                }
                Err(_) => notify.notify_one(),
            }
        }
    };
    let listen = async {
        loop {
            let _ = store.wait_for_messages(&claim).await;
            notify.notify_one();
            // Gives the owner time to consume them, since until then they would notify it again.
            sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::join!(heartbeat, listen);
}
