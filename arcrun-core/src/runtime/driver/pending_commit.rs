//! The journal entries that are decided and not yet stored.

use std::time::Duration;

use tokio::time::Instant;

use crate::base::text;
use crate::journal::{Ending, JournalEntry, Seq, Summary, Writer};
use crate::model::Status;
use crate::state::State;
use crate::store::{Commit, Message, Record};

/// How long the results of pure steps may wait for a commit.
const LONGEST_DELAY: Duration = Duration::from_millis(25);

/// A state that takes less is not worth a place in every summary.
const NOTABLE_BYTES: usize = 1 << 20;

const LISTED_ERROR_CHARS: usize = 120;

pub(super) struct PendingCommit {
    writer: Writer,
    stored: Seq,
    entries: Vec<JournalEntry>,
    bytes: usize,
    consumed: Vec<String>,
    commit_by: Option<Instant>,
    is_urgent: bool,
    /// Whether the next commit is needed even if it has no records.
    is_forced: bool,
}

impl PendingCommit {
    pub fn new(stored: Seq) -> Self {
        Self {
            writer: Writer::default(),
            stored,
            entries: Vec::new(),
            bytes: 0,
            consumed: Vec::new(),
            commit_by: None,
            is_urgent: false,
            is_forced: false,
        }
    }

    pub fn add(&mut self, entries: Vec<JournalEntry>) {
        if !entries.is_empty() {
            self.commit_by.get_or_insert_with(|| Instant::now() + LONGEST_DELAY);
            self.bytes +=
                entries.iter().flat_map(|entry| &entry.payload).map(|payload| payload.text().len()).sum::<usize>();
            self.entries.extend(entries);
        }
    }

    /// Marks messages as read in the commit that holds what came of them.
    pub fn consume(&mut self, messages: Vec<Message>) {
        self.is_urgent |= !messages.is_empty();
        self.consumed.extend(messages.into_iter().map(|message| message.id));
    }

    pub fn mark_urgent(&mut self) {
        self.is_urgent = true;
    }

    pub fn force(&mut self) {
        self.is_forced = true;
    }

    /// Of the payloads that wait.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn commit_by(&self) -> Option<Instant> {
        self.commit_by
    }

    pub fn is_due(&self) -> bool {
        self.is_urgent || self.is_forced || self.commit_by.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// The next commit and the journal entries in it, unless there is nothing to store. `state` must have applied them all.
    pub fn take(&mut self, state: &State) -> Option<(Commit, Vec<JournalEntry>)> {
        (self.commit_by, self.is_urgent, self.bytes) = (None, false, 0);
        if !std::mem::take(&mut self.is_forced) && self.entries.is_empty() && self.consumed.is_empty() {
            return None;
        }
        let entries = std::mem::take(&mut self.entries);
        let from = std::mem::replace(&mut self.stored, state.length);
        let records = entries.iter().map(|entry| self.writer.encode(entry)).collect();
        Some((Commit { consumed: std::mem::take(&mut self.consumed), ..commit_of(state, from, records) }, entries))
    }
}

/// The commit of `records`, which must be those that led from position `from` to `state`.
pub(crate) fn commit_of(state: &State, from: Seq, records: Vec<Record>) -> Commit {
    let parent = state.origin.began.parent.clone();
    let summary = Summary {
        progress: state.progress(),
        definitions: state.definitions.clone(),
        parent,
        incomplete_children: Some(state.incomplete_children()).filter(|count| *count > 0),
        held_bytes: Some(state.held_bytes()).filter(|bytes| *bytes >= NOTABLE_BYTES),
        is_skipped: state.ended.as_ref().is_some_and(|(ending, _)| ending.is_skipped),
        has_labels: !state.origin.began.labels.is_empty(),
        questions: state.activity.has_pauses().then(|| state.activity.question_count()),
        error: state.ended.as_ref().and_then(|(ending, _)| error_of(ending)),
        format: state.format,
    }
    .encode(state.length);
    Commit { from, records, status: state.status(), summary, wake_at: state.wake_at(0), ..Commit::default() }
}

fn error_of(ending: &Ending) -> Option<String> {
    let of_step = ending.failures.first().map(|failure| format!("{}: {}", failure.path, failure.error));
    let error = of_step.or(ending.error.clone()).filter(|_| ending.status == Status::Failed)?;
    Some(text::cut(&error, LISTED_ERROR_CHARS))
}
