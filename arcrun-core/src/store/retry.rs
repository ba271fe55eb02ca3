//! Waiting out a store's transient fault. A caller is told at once, but a driver has work in hand that it must not drop.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{StoreError, StoreResult};
use crate::base::shutdown::Shutdown;

const RETRY_FOR: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct StoreRetry {
    /// Whether to wait at a fault that needs an operator too, such as a full disk.
    pub waits_for_operator: bool,
    pub shutdown: Shutdown,
    /// How long to keep trying once the shutdown has begun.
    pub grace: Duration,
}

impl StoreRetry {
    /// Repeats an operation with backoff, for as long as its fault may pass.
    pub(super) async fn run<T, F>(policy: Option<&Self>, operation: impl Fn() -> F) -> StoreResult<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        let (mut pause, mut first_failed) = (Duration::from_millis(10), None);
        loop {
            match operation().await {
                Err(fault)
                    if policy.is_some_and(|policy| policy.covers(&fault))
                        && first_failed.get_or_insert_with(Instant::now).elapsed() < RETRY_FOR =>
                {
                    tracing::warn!(%fault, "the store is unavailable; trying again");
                    sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_secs(1));
                }
                result => return result,
            }
        }
    }

    fn covers(&self, fault: &StoreError) -> bool {
        let may_pass = matches!(fault, StoreError::Unavailable(_))
            || (self.waits_for_operator && matches!(fault, StoreError::Unusable(_)));
        may_pass && !self.shutdown.is_past(self.grace)
    }
}
