//! Finds due executions across the shards, and waits for the next.

use std::collections::BTreeSet;
use std::time::Duration;

use arcrun_core::store::{Claim, Offer, StoreError, StoreResult};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::call::{Call, Row, optional, read_claim, rows};
use super::fault::Fault;
use super::notifications::{SAFETY_POLL, WorkNotification};
use super::scripts;
use super::shards::Shard;
use super::store::RedisStore;

/// The execution that a shard would give next. The least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    due_in: Duration,
    is_queued: bool,
    rank: u64,
}

/// The heads of the shards that answered, best first, and the fault of one that did not.
type Heads = (Vec<(Head, Shard)>, Option<StoreError>);

impl RedisStore {
    pub(super) async fn claim_first_due(&self, offer: &Offer, lease: Duration) -> StoreResult<Option<Claim>> {
        let claim_in = |shard| with_offer(Call::new(&scripts::CLAIM_DUE, shard).with_lease(lease), offer);
        let read = |reply| optional(reply, read_claim);
        if self.shards().is_single() {
            return self.run_idempotent(claim_in(Shard::FIRST), read).await;
        }
        // An unreachable shard does not stop the others.
        let (heads, mut fault) = self.peek_shards(offer).await;
        // A claim whose reply was lost is no longer due, so no peek finds it.
        let mut shards: Vec<_> = self.shards().all().filter(|shard| self.is_unanswered(&claim_in(*shard))).collect();
        shards.extend(heads.into_iter().filter(|(head, _)| head.due_in.is_zero()).map(|(_, shard)| shard));
        for shard in shards {
            match self.run_idempotent(claim_in(shard), read).await {
                Ok(None) => {}
                Ok(claim) => return Ok(claim),
                Err(error) => fault = Some(error),
            }
        }
        fault.map_or(Ok(None), Err)
    }

    pub(super) async fn list_due_workflows(&self, offer: &Offer) -> StoreResult<Vec<(String, String)>> {
        let read = |reply| rows(reply, |mut row| Ok((row.take()?, row.take()?)));
        let list = |shard| self.run(with_offer(Call::new(&scripts::DUE_WORKFLOWS, shard), offer), read);
        let (mut due, mut fault) = (BTreeSet::new(), None);
        for listed in join_all(self.shards().all().map(list)).await {
            due.extend(listed.map_err(|error| fault = Some(error)).unwrap_or_default());
        }
        // An unreachable shard does not stop the others.
        fault.filter(|_| due.is_empty()).map_or(Ok(due.into_iter().collect()), Err)
    }

    pub(super) async fn wait_until_due(&self, offer: &Offer) -> StoreResult<()> {
        // Subscribe before the first poll, so that nothing is missed between the two.
        let mut notifications = self.subscriber().watch_work();
        let mut deadline = self.next_poll(offer).await?;
        while Instant::now() < deadline
            && let Ok(received) = timeout_at(deadline, notifications.recv()).await
        {
            match received {
                Ok(WorkNotification::Due(due)) if offer.covers(&due.namespace, &due.needs) => {
                    deadline = deadline.min(Instant::now() + due.after.min(SAFETY_POLL));
                }
                Ok(WorkNotification::Due(_)) => {}
                Ok(WorkNotification::Missed) | Err(_) => deadline = deadline.min(self.next_poll(offer).await?),
            }
        }
        Ok(())
    }

    async fn next_poll(&self, offer: &Offer) -> StoreResult<Instant> {
        let (heads, fault) = self.peek_shards(offer).await;
        let wait = heads.first().map_or(SAFETY_POLL, |(head, _)| head.due_in.min(SAFETY_POLL));
        fault.filter(|_| !wait.is_zero()).map_or(Ok(Instant::now() + wait), Err)
    }

    async fn peek_shards(&self, offer: &Offer) -> Heads {
        let peek =
            |shard| self.run(with_offer(Call::new(&scripts::PEEK_DUE, shard), offer), |r| optional(r, read_head));
        let (mut heads, mut fault) = (Vec::new(), None);
        for (head, shard) in join_all(self.shards().all().map(peek)).await.into_iter().zip(self.shards().all()) {
            match head {
                Ok(head) => heads.extend(head.map(|head| (head, shard))),
                Err(error) => fault = Some(error),
            }
        }
        heads.sort_by(|one, other| one.0.cmp(&other.0));
        (heads, fault)
    }
}

fn with_offer(call: Call, offer: &Offer) -> Call {
    call.with_optional(offer.namespace.as_ref()).with_optional(offer.workflow.as_ref()).with(&offer.abilities)
}

fn read_head(mut row: Row) -> Result<Head, Fault> {
    Ok(Head { due_in: Duration::from_millis(row.take()?), is_queued: row.take()?, rank: row.take()? })
}
