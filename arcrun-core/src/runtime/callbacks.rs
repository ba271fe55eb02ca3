//! The result of a service's task, from a caller who knows the task and not its pause.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::messages::POLL;
use super::requests::GivenAnswer;
use super::{Resume, Runtime};
use crate::base::json::{self, Json};
use crate::base::{digest, text};
use crate::component::{failure, success};
use crate::model::{Caller, Error, ErrorKind, Result, Warning};
use crate::store::block_kinds::TASK;
use crate::store::{Block, BlockQuery};

const READ_TIMEOUT: Duration = Duration::from_secs(1);

/// What a service posts when its task is done.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Callback {
    /// The id that it gave when it answered `pending`.
    pub task_id: Value,
    /// Whether the task succeeded. By default it did, unless there is an `error`.
    pub success: Option<bool>,
    /// Its result.
    #[serde(default)]
    pub data: Value,
    /// Why it failed.
    #[serde(default)]
    pub error: Value,
    /// The execution that waits. Without it, a callback with no token cannot come before its pause.
    pub execution_id: Option<String>,
    /// Takes the place of `data`.
    #[serde(skip)]
    json_data: Option<Json>,
}

impl Callback {
    /// The task succeeded with this result.
    pub fn succeeded(task_id: impl Into<String>, data: impl Into<Value>) -> Self {
        Self {
            task_id: task_id.into().into(),
            success: Some(true),
            data: data.into(),
            error: Value::Null,
            execution_id: None,
            json_data: None,
        }
    }

    /// The task failed for this reason.
    pub fn failed(task_id: impl Into<String>, error: impl Into<String>) -> Self {
        Self { success: Some(false), error: error.into().into(), ..Self::succeeded(task_id, Value::Null) }
    }

    /// Gives a result that is JSON text already.
    #[doc(hidden)]
    #[must_use]
    pub fn json_data(self, data: Json) -> Self {
        Self { json_data: Some(data), ..self }
    }
}

/// What came of a [`Callback`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CalledBack {
    /// The execution that it went to.
    pub execution_id: String,
    /// Whether the same callback had come before.
    pub is_repeat: bool,
}

impl Runtime {
    pub async fn call_back(&self, callback: Callback, caller: Caller) -> Result<CalledBack> {
        let task = json::as_text(&callback.task_id);
        let id = match callback.execution_id {
            Some(id) => id,
            None => self.waiting_for(&task).await?,
        };
        let error = Some(json::as_text(&callback.error)).filter(|error| !matches!(&**error, "" | "null" | "false"));
        let data = callback.json_data.unwrap_or_else(|| Json::of(&callback.data));
        let output = match (callback.success, error) {
            (Some(true), _) | (None, None) => success(data),
            (_, error) => match failure(error.as_deref().unwrap_or("the task failed")) {
                output if data.is_null() => output,
                output => output.with("data", data),
            },
        };
        let handle = self
            .start(
                Resume { answer_given: Some(GivenAnswer::Output(output)), ..Resume::new(&id).task(task) }.into(),
                caller,
            )
            .await?;
        let is_repeat = handle.warnings().iter().any(|warning| warning.code == Warning::ALREADY_ANSWERED);
        // Until it is read, a repeat could not be told from this one.
        let read = async {
            while self.store.find(&id).await.is_ok_and(|entry| entry.is_some_and(|entry| entry.has_messages)) {
                tokio::time::sleep(POLL / 4).await;
            }
        };
        let _ = tokio::time::timeout(READ_TIMEOUT, read).await;
        Ok(CalledBack { execution_id: id, is_repeat })
    }

    /// The one unfinished execution that had this task, or else the latest, to which the callback is a repeat.
    async fn waiting_for(&self, task: &str) -> Result<String> {
        let query =
            BlockQuery { page_name: Some(digest::hex(&task)), newest_first: true, ..BlockQuery::new(TASK, 100) };
        let (pointers, task, mut unfinished) = (self.store.blocks(&query).await?, text::cut(task, 100), Vec::new());
        for id in pointers.iter().map(|pointer| &pointer.content) {
            unfinished.extend(self.store.find(id).await?.filter(|entry| !entry.status.is_finished()).map(|_| id));
        }
        match (&unfinished[..], pointers.first()) {
            ([id], _) => Ok(id.to_string()),
            ([], Some(latest)) => Ok(latest.content.clone()),
            ([], None) => Err(Error::new(
                ErrorKind::NotFound,
                format!("no execution waits for the task `{task}`"),
                "check the `task_id`; if its call has not returned yet, add `execution_id`",
            )),
            _ => Err(Error::new(
                ErrorKind::Conflict,
                format!("several executions have a task `{task}`"),
                "add `execution_id`",
            )),
        }
    }

    pub async fn for_callback(&self, token: &str) -> Result<(Self, String)> {
        let refuse = || {
            Error::new(
                ErrorKind::AuthInvalid,
                "the callback's token is not valid",
                "post to the `callback_url` as it was sent",
            )
        };
        let (place, proof) = token.split_once('.').ok_or_else(refuse)?;
        let place = BASE64_URL_SAFE_NO_PAD.decode(place).map_err(|_| refuse())?;
        let (namespace, id): (String, String) = serde_json::from_slice(&place).map_err(|_| refuse())?;
        let runtime = self.in_namespace(&namespace).map_err(|_| refuse())?;
        let entry = runtime.store.find(&id).await?.filter(|entry| digest::same(&proof_of(&entry.incarnation), proof));
        entry.map(|_| (runtime, id)).ok_or_else(refuse)
    }

    /// It comes before the pause is stored, so no stored pause is without it.
    pub(crate) async fn remember_task(&self, task: &str, id: &str) -> Result<()> {
        let block = Block { page_name: digest::hex(&task), ..Block::new(TASK, digest::hex(&(task, id)), id) };
        Ok(self.store.put_block(block).await?)
    }
}

/// Names an execution, and proves that its holder was given it by a step of that execution.
pub(super) fn token(namespace: &str, id: &str, incarnation: &str) -> String {
    format!("{}.{}", BASE64_URL_SAFE_NO_PAD.encode(json::to_bytes(&(namespace, id))), proof_of(incarnation))
}

/// An incarnation is random, and only its digests ever leave the store.
fn proof_of(incarnation: &str) -> String {
    digest::hex(&("callback", incarnation))
}
