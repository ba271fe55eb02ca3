//! Posting to the inbox of an execution.

use std::time::Duration;

use super::Runtime;
use crate::journal::{Answer, InboxMessage, Summary};
use crate::model::{Error, ErrorKind, Result};
use crate::store::Entry;

/// How often to look whether another process has read a message.
pub(crate) const POLL: Duration = Duration::from_millis(20);

impl Runtime {
    /// Gives the stamp of the first message that was posted for the same purpose.
    pub(crate) async fn post(&self, entry: &Entry, message: InboxMessage) -> Result<String> {
        if let InboxMessage::Answer { answer: Answer::Output(output), .. } | InboxMessage::Callback { output, .. } =
            &message
        {
            self.hold_files(&entry.key.id, &entry.incarnation, &[output]).await?;
        }
        let posted = async {
            let message = message.into_message(Summary::of(entry)?.generation());
            self.store.retrying(|| self.store.checkpoints().post(&entry.key, &entry.incarnation, message.clone())).await
        };
        posted.await.map_err(|fault| Error::in_execution(&entry.key.id, fault))
    }

    /// The execution of this id and incarnation, unless it has ended, is gone, or can never run again.
    pub(super) async fn find_unfinished(&self, id: &str, incarnation: &str) -> Result<Option<Entry>> {
        match self.store.find(id).await {
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
            found => Ok(found?.filter(|entry| entry.incarnation == incarnation && !entry.status.is_finished())),
        }
    }

    /// Asks an execution to look at something. One that has gone meanwhile, or is damaged, need not.
    pub(super) async fn nudge(&self, entry: &Entry, message: InboxMessage) -> Result<()> {
        match self.post_and_wake(entry, message).await {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => Ok(()),
            posted => posted.map(drop),
        }
    }

    /// Posts to an execution, and wakes those that wait for it.
    ///
    /// They are woken first, while this holds the execution's lease. So they cannot look before the message is there, and
    /// no fault between the writes leaves a message that nobody reads.
    pub(crate) async fn post_and_wake(&self, entry: &Entry, message: InboxMessage) -> Result<String> {
        let mut lease = None;
        if !self.ancestors(entry).await?.is_empty() {
            lease = self.claim(&entry.key.id).await?;
            self.wake_ancestors(entry).await?;
        }
        let stamp = self.post(entry, message).await?;
        match lease {
            Some(mut lease) => lease.abandon().await,
            // Just before the message came, its owner may have released it, or a retry of its parent may have begun to wait for it.
            None => _ = self.wake_ancestors(entry).await?,
        }
        Ok(stamp)
    }
}
