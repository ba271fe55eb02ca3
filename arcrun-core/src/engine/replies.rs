//! Results as the CLI, MCP and HTTP answer them, with what their caller can do next.

use super::Engine;
use crate::catalog::Pushed;
use crate::model::{Result, Status};
use crate::report::{Execution, Reply};

impl Engine {
    /// An execution as a reply, with what its caller can do now.
    #[doc(hidden)]
    pub async fn describe(&self, execution: &Execution) -> Result<Reply> {
        Ok(Reply::new(execution).hinting(self.runtime.hints(execution, self.caller.author).await?))
    }

    /// Like [`describe`](Self::describe), for the caller of a run, a resume or a retry, to whom a failure is an error.
    #[doc(hidden)]
    pub async fn conclude(&self, execution: &Execution) -> Result<Reply> {
        let failure = execution.check().err().filter(|_| execution.status == Status::Failed);
        Ok(failure.into_iter().fold(self.describe(execution).await?, Reply::failing))
    }

    /// A push as a reply, which says so if no worker is alive to keep its schedule.
    #[doc(hidden)]
    pub async fn describe_push(&self, pushed: &Pushed) -> Result<Reply> {
        Ok(Reply::new(pushed).hinting(self.runtime.hints_after_push(pushed).await?))
    }
}
