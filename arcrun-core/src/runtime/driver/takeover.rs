//! What a driver does before its first turn: it makes up for crashes, and for owners who acted after they had lost their lease.

use super::{Driver, Past};
use crate::base::time;
use crate::journal::InboxMessage;
use crate::model::Result;
use crate::runtime::{Initiator, Runtime};

impl Driver {
    /// `starter` is the runtime of whoever asked for this driver.
    pub(super) async fn take_over(&mut self, past: Past, starter: &Runtime) -> Result<()> {
        let state = self.scheduler.state();
        if state.is_unstarted() && self.runtime.is_obsolete(&state.origin).await? {
            return Err(self.lease.discard().await);
        }
        let is_orphan = state.ended.is_none() && starter.cancel_if_orphan(&state.origin).await?;
        if past == Past::None && !is_orphan {
            return Ok(());
        }
        self.recover(past).await
    }

    /// Looks at what an earlier owner left pending. A cancel comes first, so that it repeats no step.
    async fn recover(&mut self, past: Past) -> Result<()> {
        if let Some(admission) = &mut self.admission {
            admission.recover(self.scheduler.state()).await?;
        }
        let messages = self.messages().await?;
        let (cancels, others): (Vec<_>, _) =
            messages.into_iter().partition(|message| matches!(message, InboxMessage::Cancel { .. }));
        let scheduler = self.scheduler.at(time::now());
        cancels.into_iter().for_each(|message| scheduler.receive(message));
        scheduler.recover();
        others.into_iter().for_each(|message| scheduler.receive(message));
        if past == Past::Unknown {
            self.runtime.acquire_detached(self.scheduler.state(), Initiator::Engine).await?;
        }
        Ok(())
    }
}
