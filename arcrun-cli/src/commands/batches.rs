//! `retry --all`, `cancel --all`, and `prune`.

use std::time::{Duration, Instant};

use arcrun_core::internal::Reply;
use arcrun_core::{Batch, BatchProgress, BatchReport, Error, ErrorKind, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish};

use super::context::{Cli, Outcome};
use crate::output::{Response, counted};
use crate::terminal::Signals;

const SHOWN_ERRORS: usize = 10;
/// Between two lines of progress where there is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(5);

impl Cli<'_> {
    pub(super) async fn retry_all(&self, batch: Batch) -> Outcome {
        let (report, signal) = self.run_batch(batch).await?;
        Ok(respond(Reply::new(&report), &report, ["retry", "retried"], signal))
    }

    pub(super) async fn cancel_all(&self, batch: Batch) -> Outcome {
        let (report, signal) = self.run_batch(batch).await?;
        Ok(respond(Reply::new(&report), &report, ["cancel", "cancelled"], signal))
    }

    pub(super) async fn remove(&self, id: &str) -> Outcome {
        let pruned = self.engine.prune_execution(id).await?;
        let text = match pruned.executions {
            0 => "its execution was gone already, and its key is now free\n".into(),
            count => format!("removed {}\n", counted(count as usize, "execution")),
        };
        Ok(Response::new(pruned, text))
    }

    pub(super) async fn prune(&self, older_than: Duration) -> Outcome {
        let pruned = self.engine.prune(older_than).await?;
        let (executions, results) = (
            counted(pruned.executions as usize, "execution"),
            counted(pruned.cached_results as usize, "cached result"),
        );
        let text = match pruned.files {
            0 => format!("removed {executions} and {results}\n"),
            files => format!("removed {executions}, {results} and {}\n", counted(files as usize, "file")),
        };
        Ok(Response::new(pruned, text))
    }

    pub(super) async fn prune_all(&self, batch: Batch) -> Outcome {
        let (report, signal) = self.run_batch(batch).await?;
        // As a prune with no filter says it.
        let reply = Reply::new(&report).with("executions", report.count - report.error_count);
        Ok(respond(reply, &report, ["remove", "removed"], signal))
    }

    /// Also gives the exit status of a signal that stopped it.
    async fn run_batch(&self, batch: Batch) -> Result<(BatchReport, Option<u8>)> {
        let (mut signals, mut handle) = (Signals::listen(), self.engine.start_batch(batch).await?);
        let target = if self.printer.is_json { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let (bar, mut said_at) =
            (ProgressBar::with_draw_target(None, target).with_finish(ProgressFinish::AndClear), Instant::now());
        let followed = async {
            while let Some(BatchProgress { done, count, .. }) = handle.progress().await {
                bar.set_length(count);
                bar.set_position(done);
                if bar.is_hidden() && said_at.elapsed() >= LINE_EVERY {
                    self.printer.note(&format!("{done}/{count}"));
                    said_at = Instant::now();
                }
            }
            self.engine.idle().await;
        };
        let signal = tokio::select! {
            () = followed => None,
            exit_status = signals.next() => Some(exit_status),
        };
        if signal.is_some() {
            signals.unless_next(self.engine.shutdown()).await;
        }
        Ok((handle.report(), signal))
    }
}

fn respond(reply: Reply, report: &BatchReport, [verb, past]: [&str; 2], signal: Option<u8>) -> Response {
    let executions = |count: u64| counted(count as usize, "execution");
    if report.dry_run {
        let ids: String = report.execution_ids.iter().map(|id| format!("{id}\n")).collect();
        return Response::of(reply, ids).noting([format!("it would {verb} {}", executions(report.count))]);
    }
    let others =
        report.statuses.iter().filter(|(status, _)| *status != past).map(|(status, count)| format!("{count} {status}"));
    let outcomes = others.reduce(|all, one| format!("{all}, {one}")).map(|all| format!(": {all}")).unwrap_or_default();
    let text = format!("{past} {}{outcomes}\n", executions(report.done - report.error_count));
    let errors =
        report.errors.iter().take(SHOWN_ERRORS).map(|error| format!("  {}: {}", error.execution_id, error.message));
    let response = Response::of(reply, text).noting(errors);
    let fail = |message, next| Error::new(ErrorKind::ExecutionFailed, message, next);
    match (signal, report.error_count, report.statuses.get("failed").filter(|_| verb == "retry")) {
        (Some(exit_status), ..) => {
            let hint = "repeat the command for the rest; `arcrun executions --status running` lists those to resume";
            response.hinting([hint.into()]).exiting(exit_status)
        }
        (_, refused @ 1.., _) => {
            response.failing(fail(format!("it could not {verb} {}", executions(refused)), "see the cause of each"))
        }
        (.., Some(&failed)) => response.failing(fail(
            format!("{} failed again", executions(failed)),
            "list them with `arcrun executions --status failed`",
        )),
        _ => response,
    }
}
