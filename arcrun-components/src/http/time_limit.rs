//! The time that a request may take if its step has no `policy.timeout`.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use tokio::time::Instant;

/// Only waiting for the service takes any of it, and a wait for memory or for the store takes none.
pub(super) struct TimeLimit {
    left: Option<Duration>,
    whole: Duration,
    host: String,
    pub progress: Progress,
}

/// Tells a limit that a file is moving. A file may take as long as it needs while it does.
#[derive(Clone, Default)]
pub(super) struct Progress(Arc<AtomicBool>);

impl Progress {
    pub fn note(&self) {
        self.0.store(true, Relaxed);
    }
}

impl TimeLimit {
    pub fn new(whole: Duration, host: String, step: &StepContext) -> Self {
        Self { left: step.timeout().is_none().then_some(whole), whole, host, progress: Progress::default() }
    }

    pub async fn run<T>(&mut self, work: impl Future<Output = Result<T, StepError>>) -> Result<T, StepError> {
        let mut work = pin!(work);
        let Some(left) = &mut self.left else { return work.await };
        loop {
            if left.is_zero() && self.progress.0.swap(false, Relaxed) {
                *left = self.whole;
            } else if left.is_zero() {
                let (host, whole) = (&self.host, self.whole);
                let message = format!("{host} gave no whole reply in {whole:?}; set `policy.timeout` to wait longer");
                return Err(StepError::new(message).outcome_unknown());
            }
            let began = Instant::now();
            let done = tokio::time::timeout(*left, &mut work).await;
            *left = left.saturating_sub(began.elapsed());
            if let Ok(done) = done {
                return done;
            }
        }
    }
}
