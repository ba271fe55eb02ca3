//! A claim on an execution, kept alive apart from the work of its steps.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Runtime;
use crate::model::{Error, ErrorKind, Result};
use crate::store::{CheckpointStore, Claim, Commit, Message, NewExecution, Store, StoreError, StoreResult};

const HEARTBEAT_RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Lease {
    runtime: Runtime,
    claim: Arc<Claim>,
    notify: Arc<Notify>,
    /// `None` while the claim is not held.
    heartbeat: Option<AbortOnDropHandle<()>>,
    /// What the first commit has to create, and the store of the caller, who may want to hear of an outage at once.
    unstored: Option<Box<(NewExecution, Store)>>,
}

impl Lease {
    pub fn new(runtime: &Runtime, claim: Claim) -> Self {
        let mut lease = Self::unheld(runtime, claim);
        lease.hold();
        lease
    }

    /// For an execution that is created with its first commit, which saves a write. Nothing else works before that.
    pub fn of_unstored(runtime: &Runtime, new: NewExecution) -> Self {
        let mut lease = Self::unheld(runtime, Claim::new(new.key.clone(), &new.incarnation, 0));
        lease.unstored = Some(Box::new((new, runtime.store.clone())));
        lease
    }

    fn unheld(runtime: &Runtime, claim: Claim) -> Self {
        Self {
            runtime: runtime.with_retries(),
            claim: claim.into(),
            notify: Arc::default(),
            heartbeat: None,
            unstored: None,
        }
    }

    fn hold(&mut self) {
        let heartbeat = tokio::spawn(keep_alive(self.runtime.clone(), self.claim.clone(), self.notify.clone()));
        self.heartbeat = Some(AbortOnDropHandle::new(heartbeat));
    }

    pub fn is_unstored(&self) -> bool {
        self.unstored.is_some()
    }

    pub fn claim(&self) -> &Arc<Claim> {
        &self.claim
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

    /// What a worker must have to drive the execution, if it is dispatched.
    pub async fn needs(&self) -> Result<Option<Vec<String>>> {
        Ok(match self.unstored.as_deref() {
            Some((new, _)) => new.first.needs.clone(),
            None => self.runtime.store.entry(&self.claim.key.id).await?.needs,
        })
    }

    pub async fn commit(&self, commit: Commit) -> StoreResult<()> {
        self.runtime.store.retrying(|| self.store().commit(&self.claim, commit.clone())).await
    }

    /// A driver's commit. The first may create the execution, and with the last the store may release it.
    pub async fn commit_turn(&mut self, commit: Commit, is_last: bool) -> StoreResult<()> {
        if let Some(unstored) = self.unstored.take() {
            return Box::pin(self.create(*unstored, commit)).await;
        }
        // After a lost reply the repeat would be fenced.
        if !is_last || self.store().loses_replies() {
            return self.commit(commit).await;
        }
        if self.runtime.store.retrying(|| self.store().commit_last(&self.claim, commit.clone())).await? {
            self.heartbeat = None;
        }
        Ok(())
    }

    async fn create(&mut self, (mut new, store): (NewExecution, Store), commit: Commit) -> StoreResult<()> {
        let Commit { mut records, needs, .. } = new.first;
        records.extend(commit.records);
        new.first = Commit { from: 0, records, needs: commit.needs.or(needs), ..commit };
        self.claim = store.retrying(|| store.checkpoints().create(new.clone())).await?.into();
        self.hold();
        Ok(())
    }

    pub async fn release(&mut self) -> StoreResult<()> {
        if self.heartbeat.is_none() {
            return Ok(());
        }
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

    /// Deletes an execution that should never have been created, and that nobody would come back for. Gives the refusal.
    pub async fn discard(&mut self) -> Error {
        let id = &self.claim.key.id;
        match self.runtime.store.retrying(|| self.store().delete(&self.claim)).await {
            Ok(()) => self.heartbeat = None,
            Err(fault) => return Error::in_execution(id, fault),
        }
        let message = format!("execution `{id}` was created too late, and was removed before any step ran");
        Error::new(ErrorKind::Conflict, message, "repeat the request to learn what became of the first")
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

impl Runtime {
    /// Whether nobody has taken a claim over. Of the operations that are fenced, reading the inbox is the one that writes nothing.
    pub(super) async fn holds(&self, claim: &Claim) -> Result<bool> {
        match self.store.retrying(|| self.store.checkpoints().inbox(claim)).await {
            Err(StoreError::Fenced) => Ok(false),
            read => read.map(|_| true).map_err(|fault| Error::in_execution(&claim.key.id, fault)),
        }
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

async fn keep_alive(runtime: Runtime, claim: Arc<Claim>, notify: Arc<Notify>) {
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
