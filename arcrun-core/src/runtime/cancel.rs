//! Cancelling, from any process.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Runtime;
use super::messages::POLL;
use crate::journal::{InboxMessage, Summary};
use crate::model::{Error, ErrorKind, NextAction, Result, Status};
use crate::report::Report;
use crate::store::Entry;

impl Runtime {
    pub async fn cancel(&self, id: &str) -> Result<Report> {
        let (runtime, id) = (self.clone(), id.to_owned());
        self.in_own_task(Box::pin(async move { runtime.cancel_with_children(&id).await })).await
    }

    async fn cancel_with_children(&self, id: &str) -> Result<Report> {
        let entry = self.store.entry(id).await?;
        if !entry.status.is_finished() {
            self.post_and_wake(&entry, cancel_of(&entry)?).await?;
            self.wait_until_read(id).await?;
        } else if entry.status == Status::Cancelled {
            // The first release could lose the parent's wake-up.
            self.wake_ancestors(&entry).await?;
        }
        let execution = self.reports().status(id).await?;
        if matches!(execution.status, Status::Succeeded | Status::Failed) {
            let message = format!("execution `{id}` has already {}, so there is nothing to cancel", execution.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into())));
        }
        Ok(execution)
    }

    pub(crate) fn cancel_child<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<()>> {
        async move {
            let cancelled = match self.store.find(id).await? {
                Some(entry) if !entry.status.is_finished() => {
                    async {
                        self.post(&entry, cancel_of(&entry)?).await?;
                        self.wait_until_read(id).await
                    }
                    .await
                }
                _ => Ok(()),
            };
            // A damaged child can never run again, and must not keep its parent from ending.
            cancelled.or_else(|error| if error.kind() == ErrorKind::Damaged { Ok(()) } else { Err(error) })
        }
        .boxed()
    }

    async fn wait_until_read(&self, id: &str) -> Result<()> {
        while self.store.entry(id).await?.has_messages {
            match self.claim(id).await? {
                Some(lease) => {
                    return self.drive_to_rest(self.session_to_cancel(id, lease).await?).await;
                }
                None if self.process.shutdown.is_past(self.grace()) => return Err(Error::owned(id)),
                None => tokio::time::sleep(POLL).await,
            }
        }
        Ok(())
    }
}

fn cancel_of(entry: &Entry) -> Result<InboxMessage> {
    let summary = Summary::of(entry).map_err(|fault| Error::in_execution(&entry.key.id, fault))?;
    Ok(InboxMessage::Cancel { generation: summary.generation() })
}
