//! `run`, `resume`, `retry` and `cancel`.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io::{IsTerminal, stderr, stdin};
use std::time::Duration;

use arcrun_core::internal::{IfGiven, Report};
use arcrun_core::{Error, ErrorKind, NextAction, PauseKind, Request, Result, Resume, Retry, Run, Status};

use super::context::{Cli, Outcome};
use crate::arguments::{ResumeArguments, RetryArguments, RunArguments};
use crate::files::{self, SourceFile};
use crate::output::Refusal;
use crate::terminal::{self, Signals};

const SHOWN_WARNINGS: usize = 10;

/// What is known of a request once the engine has stored it.
#[derive(Default)]
struct Started {
    id: Option<String>,
    /// The compiler's warnings.
    warnings: Vec<NextAction>,
}

impl Cli<'_> {
    pub(super) async fn run(&self, arguments: RunArguments) -> Outcome {
        let RunArguments { target, id, once, idempotency_key, label, unattended, step, detach } = arguments;
        if detach && !self.is_durable {
            let message = "no worker can see a store in this process's memory";
            return Err(Error::new(
                ErrorKind::ResumeUnavailable,
                message,
                "leave out `--detach`, or choose another `--store`",
            )
            .into());
        }
        let (mut run, file) = files::run_request(target, &self.engine).await?;
        run = label.into_iter().fold(run, |run, (name, value)| run.label(name, value));
        run = run.unattended(unattended).step(step).detached(detach).once(once).if_given(id, Run::id);
        self.run_until_signal(run.if_given(idempotency_key, Run::idempotency_key).into(), file).await
    }

    pub(super) async fn resume(&self, arguments: ResumeArguments) -> Outcome {
        let ResumeArguments { id, pause, task, data, fail, rerun } = arguments;
        let data = data.map(|data| files::json("--data", &data)).transpose()?;
        let resume = Resume::new(id).if_given(pause, Resume::pause).if_given(task, Resume::task);
        self.run_until_signal(resume.answer(data, fail, rerun)?.into(), None).await
    }

    pub(super) async fn retry(&self, arguments: RetryArguments) -> Outcome {
        let RetryArguments { which, workflow, latest, new_keys, dry_run } = arguments;
        let retry = Retry::new(which.id.unwrap_or_default()).latest(latest).new_keys(new_keys);
        let (workflow, file) = workflow.as_deref().map(files::workflow).transpose()?.unzip();
        let (retry, file) = (retry.if_given(workflow, Retry::workflow), file.flatten());
        if dry_run { self.dry_run(retry, file).await } else { self.run_until_signal(retry.into(), file).await }
    }

    pub(super) async fn cancel(&self, id: &str, no_undo: bool) -> Outcome {
        let cancelled = if no_undo { self.engine.cancel_without_undo(id).await } else { self.engine.cancel(id).await };
        // The execution may have failed first, and started its hook here.
        self.engine.idle().await;
        let cancelled = cancelled?;
        let hint = (!cancelled.status.is_finished())
            .then(|| "it ends once its undos are done; to skip them, add `--no-undo`".into());
        Ok(self.describe(cancelled.into()).await?.hinting(hint))
    }

    /// Runs an execution until it ends or pauses, or until a signal stops it and leaves it resumable.
    async fn run_until_signal(&self, request: Request, file: Option<SourceFile>) -> Outcome {
        let (mut signals, mut started) = (Signals::listen(), Started::default());
        let exit_status = tokio::select! {
            execution = self.run_and_prompt(request, file.as_ref(), &mut started) => {
                let response = self.conclude(execution.map_err(|error| Refusal::in_file(error, file.as_ref()))?).await?;
                return Ok(response.hinting(started.warnings.into_iter().filter(|_| self.printer.is_json)));
            }
            exit_status = signals.next() => exit_status,
        };
        // A second signal does not wait for the calls in flight.
        signals.unless_next(self.engine.shutdown()).await;
        let next = "look for its execution with `arcrun executions` before you send it again";
        let id = started.id.ok_or_else(|| {
            Error::new(ErrorKind::Conflict, "a signal came before the request was known to be stored", next)
        })?;
        let execution = self.engine.report(&id).await?;
        // A finished execution was only waiting for its children, which a resume runs.
        let hint = execution.status.is_finished().then_some(NextAction::Resume(id));
        Ok(self.describe(execution).await?.hinting(hint).exiting(exit_status))
    }

    async fn run_and_prompt(
        &self,
        request: Request,
        file: Option<&SourceFile>,
        started: &mut Started,
    ) -> Result<Report> {
        let handle = self.engine.start(request).await?;
        self.printer.show_diagnostics(handle.diagnostics(), file);
        self.printer.note(&format!("execution {}", started.id.insert(handle.id().into())));
        started.warnings = handle
            .diagnostics()
            .iter()
            .take(SHOWN_WARNINGS)
            .map(|warning| format!("warning on {warning}").into())
            .collect();
        let id = handle.id().to_owned();
        let mut execution = tokio::select! {
        execution = terminal::follow(handle, !self.printer.is_json) => execution?,
        never = self.note_limits(&id) => match never {},
        };
        let can_ask = !self.printer.is_json && stdin().is_terminal() && stderr().is_terminal();
        while let Some(pause) = execution.pauses.iter().find(|pause| can_ask && pause.kind == PauseKind::Input) {
            let Some(answer) = terminal::ask(pause.clone()).await else { break };
            let answered = async {
                let resume = Resume::new(&execution.execution_id).pause(&pause.pause_id).data(answer);
                terminal::follow(self.engine.start(resume).await?, true).await
            };
            execution = match answered.await {
                Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Conflict) => {
                    self.printer.note(error.message());
                    self.engine.report(&execution.execution_id).await?
                }
                answered => answered?,
            };
        }
        // Children that the workflow does not wait for would stop with the process.
        self.engine.idle().await;
        Ok(execution)
    }

    /// A wait for a limit would look like a hang. It looks less and less often, since a look costs a read of the state.
    async fn note_limits(&self, id: &str) -> Infallible {
        let (mut pause, mut noted) = (Duration::from_secs(1), HashSet::new());
        if self.printer.is_json {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(pause).await;
            pause *= 2;
            let waits = self.engine.report(id).await.map(|report| report.execution.waiting_for).unwrap_or_default();
            for wait in waits.into_iter().filter(|wait| noted.insert(wait.key.clone())) {
                self.printer.note(&format!("waiting for the limit {}; `arcrun limits` shows who holds it", wait.key));
            }
        }
    }

    async fn conclude(&self, execution: Report) -> Outcome {
        let execution = self.engine.with_all_pauses(execution).await?;
        let exit_status = match execution.status {
            Status::Cancelled => 1,
            Status::Paused => 3,
            Status::Succeeded if execution.has_failed_items() => 4,
            _ => 0,
        };
        Ok(self.present(&execution, self.engine.conclude(&execution).await?).exiting(exit_status))
    }
}
