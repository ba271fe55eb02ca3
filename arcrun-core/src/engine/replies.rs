//! Results as the CLI, MCP and HTTP answer them, with what their caller can do next.

use super::Engine;
use crate::base::json::Json;
use crate::catalog::Pushed;
use crate::model::{Listing, Page, Result, Status};
use crate::report::{Details, Reply, Report};

impl Engine {
    /// Like [`status`](Self::status), at a cost that no large output and no number of pauses can raise.
    #[doc(hidden)]
    pub async fn report(&self, id: &str) -> Result<Report> {
        self.reports().status(id).await
    }

    /// The same for [`wait`](Self::wait).
    #[doc(hidden)]
    pub async fn wait_for_report(&self, id: &str) -> Result<Report> {
        self.runtime.wait(id).await
    }

    /// The same for [`paused`](Self::paused).
    #[doc(hidden)]
    pub async fn paused_reports(&self, page: Page) -> Result<Listing<Report>> {
        self.reports().paused(page).await
    }

    /// Adds the pauses that a report left out.
    #[doc(hidden)]
    pub async fn with_all_pauses(&self, report: Report) -> Result<Report> {
        self.reports().with_all_pauses(report).await
    }

    /// An execution as a reply, with what its caller can do now.
    #[doc(hidden)]
    pub async fn describe(&self, report: &Report) -> Result<Reply> {
        Ok(Reply::of_json(report.to_json()).hinting(self.runtime.hints(report, self.caller.author).await?))
    }

    /// Like [`details`](Self::details), with the input apart and still text.
    #[doc(hidden)]
    pub async fn details_and_input(&self, id: &str) -> Result<(Details, Json)> {
        self.reports().details_and_input(id).await
    }

    /// Like [`describe`](Self::describe), with the execution's [details](Self::details).
    #[doc(hidden)]
    pub async fn describe_in_full(&self, report: &Report) -> Result<Reply> {
        let (reply, (details, input)) =
            (self.describe(report).await?, self.details_and_input(&report.execution_id).await?);
        let details = Json::of(&details).with("input", input);
        Ok(Reply { data: Json::mapping(reply.data.members().chain(details.members())), ..reply })
    }

    /// Like [`describe`](Self::describe), for the caller of a run, a resume or a retry, to whom a failure is an error.
    #[doc(hidden)]
    pub async fn conclude(&self, report: &Report) -> Result<Reply> {
        let failure = report.check().err().filter(|_| report.status == Status::Failed);
        Ok(failure.into_iter().fold(self.describe(report).await?, Reply::failing))
    }

    /// A push as a reply, which says so if no worker is alive to keep its schedule.
    #[doc(hidden)]
    pub async fn describe_push(&self, pushed: &Pushed) -> Result<Reply> {
        Ok(Reply::new(pushed).hinting(self.runtime.hints_after_push(pushed).await?))
    }
}
