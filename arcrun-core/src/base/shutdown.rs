//! The signal that stops an engine, and when it was given.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Its clones share the signal.
#[derive(Clone, Default)]
pub(crate) struct Shutdown(Arc<Signal>);

#[derive(Default)]
struct Signal {
    token: CancellationToken,
    given_at: OnceLock<Instant>,
}

impl Shutdown {
    pub fn begin(&self) {
        self.0.given_at.get_or_init(Instant::now);
        self.0.token.cancel();
    }

    pub fn has_begun(&self) -> bool {
        self.0.token.is_cancelled()
    }

    pub async fn begun(&self) {
        self.0.token.cancelled().await;
    }

    pub fn is_past(&self, grace: Duration) -> bool {
        self.0.given_at.get().is_some_and(|at| at.elapsed() >= grace)
    }

    /// Awaits `work`, or gives `None` if the shutdown comes first.
    pub async fn interrupts<F: Future>(&self, work: F) -> Option<F::Output> {
        self.0.token.run_until_cancelled(work).await
    }

    /// Sleeps, but not past the start of the shutdown.
    pub async fn sleep(&self, duration: Duration) {
        self.interrupts(tokio::time::sleep(duration)).await;
    }
}
