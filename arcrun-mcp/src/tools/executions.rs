//! Running, following, resuming and retrying executions.

use arcrun_core::internal::{IfGiven, Json, Kind, Reply};
use arcrun_core::{Batch, ErrorKind, Result, Resume, Retry, Run, Status};

use super::batches::filter_of;
use super::call::Call;
use crate::bounds;

/// The `path` of the execution itself.
const WHOLE: &str = "$";

impl Call<'_> {
    fn id(&self) -> &str {
        self.arguments.required("execution_id")
    }

    pub(super) async fn run(&self) -> Result<Reply> {
        let run = self
            .run_request()?
            .once(self.arguments.flag("once"))
            .if_given(self.arguments.text("execution_id"), Run::id);
        let labels = self.arguments.exact.get_or_null("labels");
        let run = labels.members().fold(run, |run, (name, value)| run.label(name, value.as_text()));
        self.start_and_wait(run.if_given(self.arguments.text("idempotency_key"), Run::idempotency_key)).await
    }

    pub(super) async fn resume(&self) -> Result<Reply> {
        let resume = Resume::new(self.id()).if_given(self.arguments.text("pause_id"), Resume::pause);
        let (data, fail) = (self.arguments.exact.get("data"), self.arguments.text("fail").map(Into::into));
        let resume = resume.answer(data.clone(), fail, self.arguments.flag("rerun"))?;
        match data {
            Some(data) => self.answer(resume, &data).await,
            None => self.start_and_wait(resume).await,
        }
    }

    /// Text that is JSON may be meant as either. A refused answer changes nothing, so the pause's schema can decide.
    async fn answer(&self, resume: Resume, data: &Json) -> Result<Reply> {
        let Some(parsed) = data.as_str().and_then(|text| Json::parse(&text).ok()) else {
            return self.start_and_wait(resume.data(data)).await;
        };
        let (likely, other) =
            if matches!(parsed.kind(), Kind::List | Kind::Mapping) { (&parsed, data) } else { (data, &parsed) };
        match self.start_and_wait(resume.clone().data(likely)).await {
            Err(refused) if refused.kind() == ErrorKind::Invalid => {
                self.start_and_wait(resume.data(other)).await.map_err(|_| refused)
            }
            answered => answered,
        }
    }

    pub(super) async fn retry(&self) -> Result<Reply> {
        let latest = self.arguments.flag("latest");
        if let Some(filter) = self.all()? {
            return self.run_batch(Batch::retry(filter).latest(latest), "retry").await;
        }
        let retry = Retry::new(self.id()).latest(latest).if_given(self.arguments.text("yaml"), Retry::workflow);
        if self.arguments.flag("dry_run") {
            let hint = "nothing has run; call arcrun_retry_execution without `dry_run` to do it";
            return Ok(Reply::new(self.engine.preview_retry(retry).await?).hinting([hint]));
        }
        let unpushed = self
            .arguments
            .text("yaml")
            .map(|_| "for later runs to have the fixed text, give it to arcrun_push_workflow");
        Ok(self.start_and_wait(retry).await?.hinting(unpushed))
    }

    pub(super) async fn cancel(&self) -> Result<Reply> {
        if let Some(filter) = self.all()? {
            return self.run_batch(Batch::cancel(filter), "cancel").await;
        }
        self.engine.describe(&self.engine.cancel(self.id()).await?.into()).await
    }

    pub(super) async fn progress(&self) -> Result<Reply> {
        let id = self.id();
        let report = match self.wait(id, self.deadline(0), self.engine.wait_for_report(id)).await {
            Some(result) => result?,
            None => self.engine.report(id).await?,
        };
        let details = self.arguments.flag("details");
        let mut reply =
            if details { self.engine.describe_in_full(&report).await? } else { self.engine.describe(&report).await? };
        let data = Json::of(&self.engine.progress(id).await?).with("status", Json::of(&report.status));
        let has_news = report.status != Status::Running || !report.pauses.is_empty() || !report.waiting_for.is_empty();
        reply.data = if has_news || details { data.with("execution", reply.data) } else { data };
        Ok(reply)
    }

    pub(super) async fn trace(&self) -> Result<Reply> {
        let id = self.id();
        match self.arguments.text("path") {
            Some(WHOLE) => {
                let report = self.engine.with_all_pauses(self.engine.report(id).await?).await?;
                bounds::in_parts(self.engine.describe_in_full(&report).await?.data, self.cursor())
            }
            Some(path) => bounds::in_parts(
                Json::mapping([("steps", Json::of(&[self.engine.step(id, path).await?]))]),
                self.cursor(),
            ),
            None => {
                let page = match self.arguments.flag("history") {
                    true => bounds::page(self.cursor(), usize::MAX, |page| self.engine.trace_history(id, page)).await?,
                    false => bounds::page(self.cursor(), usize::MAX, |page| self.engine.trace(id, page)).await?,
                };
                let is_partial = page.next_cursor.is_some() || page.rows.iter().any(|step| step.truncated);
                let hint = is_partial.then_some("for one step whole, give arcrun_get_execution_trace its `path`");
                Ok(Reply::list("steps", &page).hinting(hint))
            }
        }
    }

    pub(super) async fn recent_executions(&self) -> Result<Reply> {
        let filter = filter_of(&self.arguments.exact)?;
        let page =
            bounds::page(self.cursor(), self.limit(20), |page| self.engine.executions(filter.clone(), page)).await?;
        let hint = (!page.rows.is_empty()).then_some("see an execution's result with arcrun_get_execution_progress");
        Ok(Reply::list("executions", &page).hinting(hint))
    }

    pub(super) async fn paused_executions(&self) -> Result<Reply> {
        if let Some(id) = self.arguments.text("execution_id") {
            return Ok(Reply::list(
                "pauses",
                &bounds::page(self.cursor(), usize::MAX, |page| self.engine.pauses(id, page)).await?,
            ));
        }
        let page = bounds::page(self.cursor(), 20, |page| self.engine.paused_reports(page)).await?;
        let hint = (!page.rows.is_empty())
            .then_some("answer one with arcrun_resume_execution; `answer_by: human` is for a person");
        Ok(Reply::list("executions", &page).hinting(hint))
    }
}
