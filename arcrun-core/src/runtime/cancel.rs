//! Cancelling, from any process.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::messages::POLL;
use super::{Initiator, Runtime};
use crate::journal::{InboxMessage, Summary};
use crate::model::{Author, Error, ErrorKind, NextAction, Result, Status};
use crate::report::Report;
use crate::store::Entry;

/// A server answers after this long, while the undos go on.
const LONGEST_WAIT_IN_A_WORKER: Duration = Duration::from_secs(10);

impl Runtime {
    pub async fn cancel(&self, id: &str, undoes: bool, author: Author) -> Result<Report> {
        if !undoes && author == Author::Agent {
            let message = "a cancel with no undo leaves work half done, so an agent cannot ask for it";
            return Err(Error::new(ErrorKind::Forbidden, message, NextAction::Cancel(id.into())).or("or ask a person"));
        }
        let (runtime, id) = (self.clone(), id.to_owned());
        self.in_own_task(Box::pin(async move { runtime.cancel_with_children(&id, undoes).await })).await
    }

    async fn cancel_with_children(&self, id: &str, undoes: bool) -> Result<Report> {
        let entry = self.store.entry(id).await?;
        if !entry.status.is_finished() {
            self.post_and_wake(&entry, cancel_of(&entry, undoes)?).await?;
            self.wait_until_read(id, undoes).await?;
            let at_rest = self.clone().wait_or_take_over(id.into(), Initiator::Engine);
            let longest = if self.is_worker() { LONGEST_WAIT_IN_A_WORKER } else { Duration::MAX };
            // A retry may have followed the cancel already.
            if is_unwinding(&self.store.entry(id).await?, &entry) {
                tokio::time::timeout(longest, at_rest).await.ok().transpose()?;
            }
        } else if entry.status == Status::Cancelled {
            // The first release could lose the parent's wake-up.
            self.wake_ancestors(&entry).await?;
        }
        let execution = self.reports().status(id).await?;
        // One that had failed, and whose undos this has stopped, stays failed.
        if execution.status == Status::Succeeded
            || (execution.status == Status::Failed && (undoes || entry.status.is_finished()))
        {
            let message = format!("execution `{id}` has already {}, so there is nothing to cancel", execution.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into())));
        }
        Ok(execution)
    }

    /// For a child that its parent gives up. Any undos go on in the background.
    pub(crate) fn cancel_child<'a>(&'a self, id: &'a str, undoes: bool) -> BoxFuture<'a, Result<()>> {
        async move {
            let cancelled = async {
                let Some(entry) = self.store.find(id).await?.filter(|entry| !entry.status.is_finished()) else {
                    return Ok(());
                };
                self.post(&entry, cancel_of(&entry, undoes)?).await?;
                // No worker would wake one that is not dispatched, so its undos must not be put down.
                let worker = self.worker.clone().filter(|_| entry.needs.is_some());
                Self { worker, ..self.clone() }.wait_until_read(id, undoes).await
            };
            // A damaged child can never run again, and must not keep its parent from ending.
            cancelled.await.or_else(|error: Error| if error.kind() == ErrorKind::Damaged { Ok(()) } else { Err(error) })
        }
        .boxed()
    }

    /// Undos are calls like any others, so they run where the execution's steps would.
    async fn wait_until_read(&self, id: &str, undoes: bool) -> Result<()> {
        while self.store.entry(id).await?.has_messages {
            match self.claim(id).await? {
                Some(lease) => {
                    let mut session = self.session_to_cancel(id, lease).await?;
                    if !(undoes && session.state.has_undos()) {
                        return self.drive_to_rest(session).await;
                    }
                    let checked = self.catalog().check_components(id, &session.state.program).await;
                    let advice = "the cancel is stored; to end it without its undos, cancel it with `--no-undo`";
                    session.lease.or_abandon(checked.map_err(|error| error.or(advice))).await?;
                    return self.take_on(id, session, Initiator::Engine).await.map(drop);
                }
                None if self.process.shutdown.is_past(self.grace()) => return Err(Error::owned(id)),
                None => tokio::time::sleep(POLL).await,
            }
        }
        Ok(())
    }
}

/// Whether the generation that was cancelled has yet to come to rest.
fn is_unwinding(now: &Entry, cancelled: &Entry) -> bool {
    let generation =
        |entry: &Entry| Summary::of(entry).ok().map(|summary| (entry.incarnation.clone(), summary.generation()));
    super::dispatch::has_work(now) && generation(now) == generation(cancelled)
}

pub(super) fn cancel_of(entry: &Entry, undoes: bool) -> Result<InboxMessage> {
    let summary = Summary::of(entry).map_err(|fault| Error::in_execution(&entry.key.id, fault))?;
    Ok(InboxMessage::Cancel { generation: summary.generation(), skips_undo: !undoes })
}
