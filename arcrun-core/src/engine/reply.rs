//! The one shape in which the CLI, the MCP tools and the HTTP routes answer.

use serde::Serialize;
use serde_json::{Value, json};

use super::Engine;
use crate::catalog::Pushed;
use crate::model::{AnswerBy, Author, Error, Listing, NextAction, Result, Status};
use crate::report::Execution;

/// A result or an error, with what to do next.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// The result, or the `detail` of the error.
    pub data: Value,
    /// What can be done after a result.
    pub hints: Vec<NextAction>,
    /// What went wrong.
    pub error: Option<Error>,
}

impl Reply {
    /// A result.
    pub fn new(data: impl Serialize) -> Self {
        Self { data: json!(data), ..Self::default() }
    }

    /// A page of rows, under the key `plural`.
    pub fn list(plural: &str, listing: &Listing<impl Serialize>) -> Self {
        let mut reply = Self::new(json!({plural: listing.rows}));
        if let Some(cursor) = &listing.next_cursor {
            reply.data["next_cursor"] = cursor.as_str().into();
            reply.hints.push(NextAction::NextPage(cursor.clone()));
        }
        reply
    }

    /// Adds what can be done next.
    #[must_use]
    pub fn hinting(mut self, hints: impl IntoIterator<Item = impl Into<NextAction>>) -> Self {
        self.hints.extend(hints.into_iter().map(Into::into));
        self
    }

    /// Makes this the `detail` of an error.
    #[must_use]
    pub fn failing(self, error: Error) -> Self {
        Self { error: Some(error), ..self }
    }

    /// `{ok, data, hints}` or `{ok, error_code, human_message, next_actions, detail}`. `word` words each next step.
    pub fn into_json(self, word: impl Fn(&NextAction) -> String) -> Value {
        let worded = |actions: &[NextAction]| actions.iter().map(&word).collect::<Vec<_>>();
        let (mut envelope, key) = match &self.error {
            None => (json!({"ok": true, "data": null, "hints": worded(&self.hints)}), "data"),
            Some(error) => {
                let (code, next) = (error.kind().code(), worded(error.next_actions()));
                (
                    json!({"ok": false, "error_code": code, "human_message": error.message(), "next_actions": next}),
                    "detail",
                )
            }
        };
        envelope[key] = self.data;
        envelope
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let detail =
            if error.diagnostics().is_empty() { json!({}) } else { json!({"diagnostics": error.diagnostics()}) };
        Self::new(detail).failing(error)
    }
}

impl Engine {
    /// An execution as a reply, with what its caller can do now.
    #[doc(hidden)]
    pub async fn describe(&self, execution: &Execution) -> Result<Reply> {
        Ok(Reply::new(execution).hinting(self.hints(execution).await?))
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
        let is_stranded = pushed.next_tick.is_some() && !self.has_worker(&[]).await?;
        let hints = [
            format!("no worker is alive, so the schedule of `{}` does not fire", pushed.name).into(),
            NextAction::StartWorker,
        ];
        Ok(Reply::new(pushed).hinting(hints.into_iter().filter(|_| is_stranded)))
    }

    async fn hints(&self, execution: &Execution) -> Result<Vec<NextAction>> {
        let (id, mut hints) = (&execution.execution_id, execution.next_actions());
        if execution.status.is_finished() {
            return Ok(hints);
        }
        let is_barred = |answer_by| answer_by == Some(AnswerBy::Human) && self.author() == Author::Agent;
        for pause in execution.pauses.iter().filter(|pause| is_barred(pause.answer_by)) {
            let answer = pause.next_action(id);
            hints
                .iter_mut()
                .filter(|hint| **hint == answer)
                .for_each(|hint| *hint = pause.for_a_person(self.namespace(), id));
        }
        let expiry = execution.pauses.iter().filter_map(|pause| pause.expires_at.as_ref()).min();
        let stranded = match (execution.status, expiry) {
            (Status::Running, _) => "no process or worker is driving it, so no step runs and no timer fires".into(),
            (_, Some(expiry)) => {
                format!("no worker has it, so the pause that expires at {expiry} fails only at a resume after that")
            }
            (_, None) => return Ok(hints),
        };
        let entry = self.entry(id).await?;
        if !self.is_attended(&entry).await? {
            hints.insert(0, stranded.into());
            hints.extend(self.worker_advice(&entry).await?);
        } else if execution.status == Status::Running {
            hints.retain(|hint| !matches!(hint, NextAction::Resume(_)));
            hints.push(NextAction::Follow(id.clone()));
        }
        Ok(hints)
    }
}
