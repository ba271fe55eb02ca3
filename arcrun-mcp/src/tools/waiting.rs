//! Waits for an execution as long as the client asks, and sends progress notifications meanwhile.

use std::time::Duration;

use arcrun_core::internal::{Reply, Report};
use arcrun_core::{Request, Result};
use rmcp::model::ProgressNotificationParam;
use tokio::time::{Instant, sleep, sleep_until};

use super::call::Call;

const DEFAULT_WAIT_MS: u64 = 25_000;
const LONGEST_WAIT_MS: u64 = 3_600_000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const SHOWN_WARNINGS: usize = 5;

impl Call<'_> {
    pub(super) async fn start_and_wait(&self, request: impl Into<Request>) -> Result<Reply> {
        let (deadline, handle) = (self.deadline(DEFAULT_WAIT_MS), self.engine.start(request).await?);
        let (id, warnings) = (handle.id().to_owned(), handle.warnings().to_vec());
        let diagnostics: Vec<_> =
            handle.diagnostics().iter().take(SHOWN_WARNINGS).map(|warning| format!("warning on {warning}")).collect();
        let report = match self.wait(&id, deadline, handle.report()).await {
            Some(result) => result?,
            None => {
                let mut report = self.engine.report(&id).await?;
                report.execution.warnings.extend(warnings);
                report
            }
        };
        Ok(self.engine.conclude(&report).await?.hinting(diagnostics))
    }

    pub(super) fn deadline(&self, default_ms: u64) -> Instant {
        Instant::now()
            + Duration::from_millis(self.arguments.number("wait_ms").unwrap_or(default_ms).min(LONGEST_WAIT_MS))
    }

    /// `None` if the deadline passes or the client gives up. The execution keeps running either way.
    pub(super) async fn wait(
        &self,
        id: &str,
        deadline: Instant,
        result: impl Future<Output = Result<Report>>,
    ) -> Option<Result<Report>> {
        tokio::select! {
            biased;
            execution = result => Some(execution),
            () = sleep_until(deadline) => None,
            () = self.context.ct.cancelled() => None,
            () = self.notify_progress(id) => None,
        }
    }

    /// It never returns.
    async fn notify_progress(&self, id: &str) {
        let Some(token) = self.context.meta.get_progress_token() else { return std::future::pending().await };
        let (mut last, mut sent) = (None, 0.0);
        loop {
            if let Some(progress) =
                self.engine.progress(id).await.ok().filter(|now| last != Some(*now) && now.percent < 100)
            {
                // The protocol wants a number that rises each time, and the percentage may stand still.
                let value = f64::from(progress.percent) + sent / (sent + 1_000.0);
                let notice = ProgressNotificationParam::new(token.clone(), value).with_total(100.0);
                let _ = self.context.peer.notify_progress(notice.with_message(progress.to_string())).await;
                (last, sent) = (Some(progress), sent + 1.0);
            }
            sleep(PROGRESS_INTERVAL).await;
        }
    }
}
