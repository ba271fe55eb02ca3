//! Waiting out a store's passing fault. A caller is told at once, but a driver has work in hand that it must not drop.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::engine::Engine;
use crate::store::{StoreError, StoreResult};

const RETRY_FOR: Duration = Duration::from_secs(60);

impl Engine {
    /// The same engine, for a driver.
    pub(crate) fn with_retries(&self) -> Self {
        self.with(|caller| caller.is_driver = true)
    }

    pub(crate) fn is_past_grace(&self) -> bool {
        self.0.stopped_at.get().is_some_and(|at| at.elapsed() >= self.grace())
    }

    /// A worker also waits at a fault such as a full disk, or it would drop a result and at once run the step again.
    fn is_transient(&self, fault: &StoreError) -> bool {
        let may_pass = matches!(fault, StoreError::Unavailable(_))
            || (self.is_worker() && matches!(fault, StoreError::Unusable(_)));
        may_pass && self.1.is_driver && !self.is_past_grace()
    }

    /// If the engine is patient, repeats an operation for as long as its fault may pass, or to the end of a shutdown's grace.
    pub(crate) async fn retrying<T, F: Future<Output = StoreResult<T>>>(
        &self,
        operation: impl Fn() -> F,
    ) -> StoreResult<T> {
        let (mut pause, mut first_failed) = (Duration::from_millis(10), None);
        loop {
            match operation().await {
                Err(fault)
                    if self.is_transient(&fault)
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
}
