//! The one shape in which the CLI, the MCP tools and the HTTP routes answer.

use serde::Serialize;
use serde_json::json;

use crate::base::json::Json;
use crate::model::{Error, Listing, NextAction};

/// A result or an error, with what to do next.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// The result, or the `detail` of the error.
    pub data: Json,
    /// What can be done after a result.
    pub hints: Vec<NextAction>,
    /// What went wrong.
    pub error: Option<Error>,
}

impl Reply {
    /// A result.
    pub fn new(data: impl Serialize) -> Self {
        Self::of_json(Json::of(&data))
    }

    /// A result that is JSON text already.
    pub fn of_json(data: Json) -> Self {
        Self { data, ..Self::default() }
    }

    /// Adds a key to the result.
    #[must_use]
    pub fn with(self, key: &str, value: impl Serialize) -> Self {
        Self { data: self.data.with(key, Json::of(&value)), ..self }
    }

    /// A page of rows, under the key `plural`.
    pub fn list(plural: &str, listing: &Listing<impl Serialize>) -> Self {
        let reply = Self::of_json(Json::mapping([(plural, Json::of(&listing.rows))]));
        match &listing.next_cursor {
            Some(cursor) => reply.with("next_cursor", cursor).hinting([NextAction::NextPage(cursor.clone())]),
            None => reply,
        }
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
    pub fn into_json(self, word: impl Fn(&NextAction) -> String) -> Json {
        let worded = |actions: &[NextAction]| actions.iter().map(&word).collect::<Vec<_>>();
        let (envelope, key) = match &self.error {
            None => (json!({"ok": true, "data": null, "hints": worded(&self.hints)}), "data"),
            Some(error) => {
                let (code, next) = (error.kind().code(), worded(error.next_actions()));
                (
                    json!({"ok": false, "error_code": code, "human_message": error.message(), "next_actions": next}),
                    "detail",
                )
            }
        };
        Json::of(&envelope).with(key, self.data)
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let detail =
            if error.diagnostics().is_empty() { json!({}) } else { json!({"diagnostics": error.diagnostics()}) };
        Self::new(detail).failing(error)
    }
}
