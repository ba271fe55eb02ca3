//! What a command gives back when it succeeds, or when it fails with a result to show.

use arcrun_core::internal::Reply;
use arcrun_core::{Error, ErrorKind, Listing, NextAction};
use serde::Serialize;

#[derive(Default)]
pub struct Response {
    pub(super) body: Reply,
    pub(super) text: String,
    pub(super) notes: Vec<String>,
    pub(super) is_written: bool,
    exit_status: u8,
}

impl Response {
    /// `data` is the result for `--json`, and `text` the same for a person.
    pub fn new(data: impl Serialize, text: impl Into<String>) -> Self {
        Self::of(Reply::new(data), text)
    }

    /// For a command that has written its result to stdout itself, which nothing may follow.
    pub fn written() -> Self {
        Self { is_written: true, ..Self::default() }
    }

    /// A page of rows, under the key `plural`.
    pub fn list<T: Serialize>(plural: &str, listing: impl Into<Listing<T>>, text: String) -> Self {
        Self::of(Reply::list(plural, &listing.into()), text)
    }

    pub fn of(body: Reply, text: impl Into<String>) -> Self {
        Self { body, text: text.into(), ..Self::default() }
    }

    /// Adds lines for a person, which the data holds too.
    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub fn hinting(mut self, hints: impl IntoIterator<Item = NextAction>) -> Self {
        self.body.hints.extend(hints);
        self
    }

    /// Replaces each next step that needs the execution to be stored.
    pub fn without_later_commands(mut self) -> Self {
        let needs_store = |action: &NextAction| {
            use NextAction::{Answer, Cancel, Follow, Resume, Retry, SettleDoubt, StartWorker, Status, Trace};
            matches!(action, Answer { .. } | SettleDoubt { .. } | StartWorker)
                || matches!(action, Cancel(_) | Follow(_) | Resume(_) | Retry(_) | Status(_) | Trace(_))
        };
        let advice =
            || NextAction::from("this execution ends with the process; to keep the next one, choose `--store PATH`");
        if self.body.hints.iter().any(needs_store) {
            self.body.hints = vec![advice()];
        }
        self.body.error = self.body.error.map(|error| match error.next_actions().iter().any(needs_store) {
            true => Error::new(error.kind(), error.message(), advice()),
            false => error,
        });
        self
    }

    pub fn exiting(self, exit_status: u8) -> Self {
        Self { exit_status, ..self }
    }

    /// Makes this the `detail` of an error.
    pub fn failing(self, error: Error) -> Self {
        Self { body: self.body.failing(error), ..self }
    }

    pub(super) fn exit_status(&self) -> u8 {
        let is_invalid = |error: &Error| {
            matches!(error.kind(), ErrorKind::Invalid | ErrorKind::LimitExceeded)
                || !error.diagnostics().is_empty()
                || matches!(error.next_actions(), [NextAction::AllowProgram(_), ..])
        };
        self.body.error.as_ref().map_or(self.exit_status, |error| if is_invalid(error) { 2 } else { 1 })
    }
}
