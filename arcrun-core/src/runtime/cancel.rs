//! Cancelling, from any process.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Runtime;
use super::children::POLL;
use crate::journal::{InboxMessage, Summary};
use crate::model::{Error, ErrorKind, NextAction, Result, Status};
use crate::report::{self, Execution};
use crate::store::Entry;

impl Runtime {
    pub async fn cancel(&self, id: &str) -> Result<Execution> {
        let (runtime, id) = (self.clone(), id.to_owned());
        self.in_own_task(Box::pin(async move { runtime.cancel_top(&id).await })).await
    }

    async fn cancel_top(&self, id: &str) -> Result<Execution> {
        let entry = self.store.entry(id).await?;
        if !entry.status.is_finished() {
            self.cancel_and_wait(&entry).await?;
            self.wake_ancestors(&entry).await?;
        }
        let execution = report::status(&self.store, id).await?;
        if matches!(execution.status, Status::Succeeded | Status::Failed) {
            let message = format!("execution `{id}` has already {}, so there is nothing to cancel", execution.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into())));
        }
        Ok(execution)
    }

    pub(crate) fn cancel_child<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<()>> {
        async move {
            let cancelled = match self.store.find(id).await? {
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
        while self.store.entry(id).await?.has_messages {
            match self.claim(id).await? {
                Some(lease) => {
                    return self.drive(self.session_to_cancel(id, lease, None).await?, None).wait().await.map(drop);
                }
                None if self.process.shutdown.is_past(self.grace()) => return Err(Error::owned(id)),
                None => tokio::time::sleep(POLL).await,
            }
        }
        Ok(())
    }
}
