//! Cancelling, from any process.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::children::POLL;
use crate::engine::Engine;
use crate::journal::{InboxMessage, Summary};
use crate::model::{Error, ErrorKind, NextAction, Result, Status};
use crate::report::Execution;
use crate::store::Entry;

impl Engine {
    /// Stops an execution's running steps, closes its pauses and cancels its children, whichever process drives it.
    ///
    /// It returns once that is stored. Cancelling twice is a no-op.
    pub async fn cancel(&self, id: &str) -> Result<Execution> {
        let (engine, id) = (self.clone(), id.to_owned());
        self.detach_from_caller(Box::pin(async move { engine.cancel_top(&id).await })).await
    }

    async fn cancel_top(&self, id: &str) -> Result<Execution> {
        let entry = self.entry(id).await?;
        if !entry.status.is_finished() {
            self.cancel_and_wait(&entry).await?;
            self.wake_ancestors(&entry).await?;
        }
        let execution = self.status(id).await?;
        if matches!(execution.status, Status::Succeeded | Status::Failed) {
            let message = format!("execution `{id}` has already {}, so there is nothing to cancel", execution.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into())));
        }
        Ok(execution)
    }

    pub(crate) fn cancel_child<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<()>> {
        async move {
            let cancelled = match self.find(id).await? {
                Some(entry) if !entry.status.is_finished() => self.cancel_and_wait(&entry).await,
                _ => Ok(()),
            };
            // A damaged child can never run again, and must not keep its parent from ending.
            cancelled.or_else(|error| if error.kind() == ErrorKind::Damaged { Ok(()) } else { Err(error) })
        }
        .boxed()
    }

    async fn cancel_and_wait(&self, entry: &Entry) -> Result<()> {
        let id = &entry.key.id;
        let generation = Summary::of(entry).map_err(|fault| Error::in_execution(id, fault))?.generation();
        self.post(entry, InboxMessage::Cancel { generation }).await?;
        while self.entry(id).await?.has_messages {
            match self.claim(id).await? {
                Some(lease) => {
                    return self.drive(self.session_to_cancel(id, lease, None).await?, None).wait().await.map(drop);
                }
                None if self.is_past_grace() => return Err(Error::owned(id)),
                None => tokio::time::sleep(POLL).await,
            }
        }
        Ok(())
    }
}
