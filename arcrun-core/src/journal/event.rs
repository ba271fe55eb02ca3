//! What a journal records. A record holds decisions, so that replay never has to make one again.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Answered, Attempt, Awaited, Began, ChildPauses, Conclusion, Defined, InnerKind, PauseHead, Taken, ToolCall, Undoes,
    is_default,
};
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::model::{Failure, Format, Status, StepPath, Usage, Warning};

/// A record's position in its journal, from 0.
pub(crate) type Seq = u64;

pub(crate) type EdgeStates = SmallVec<[EdgeState; 16]>;

/// One decoded record.
#[derive(Debug, Clone)]
pub(crate) struct JournalEntry {
    pub seq: Seq,
    pub at: Millis,
    pub event: Event,
    pub payload: Option<Json>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    /// The first record. Its payload is the input.
    Began(Box<Began>),
    /// The second record, and the first of each retry. Its payload is the [`Sources`](super::Sources).
    Defined(Defined),
    /// An undo from before a retry. One that had failed comes before all else. Its payload is its call, as this generation renders it.
    Owed {
        undoes: Undoes,
        /// That of an inner step.
        #[serde(default, skip_serializing_if = "is_default")]
        kind: Option<Box<InnerKind>>,
        /// Whether it had never started, and so runs only if this generation is undone too.
        #[serde(default, skip_serializing_if = "is_default")]
        is_standing: bool,
    },
    /// A function has reached a new inner step, which starts with the next record. Its payload is the step's input.
    Reached { step: StepPath, function: StepPath, kind: Box<InnerKind> },
    /// A function waits for its inner steps, and need not run until one has moved.
    Awaiting { step: StepPath },
    /// Its function no longer awaits an inner step.
    Withdrawn { step: StepPath },
    /// A model calls tools. Its payload is the model's message.
    Turned { step: StepPath, calls: Vec<ToolCall>, usage: Usage },
    /// A conversation from before a retry goes on. Its payload is the turns so far.
    Recalled { step: StepPath },
    /// The execution has its place under the workflow's limit.
    Admitted,
    /// An attempt waits for its limit.
    Queued { step: StepPath, attempt: Attempt, key: String },
    Started {
        step: StepPath,
        attempt: Attempt,
        /// Resumes a child, which is no new attempt.
        #[serde(default, skip_serializing_if = "is_default")]
        continued: bool,
    },
    /// Its payload is the step's output; the input node has none.
    Finished {
        step: StepPath,
        #[serde(default, skip_serializing_if = "is_default")]
        error: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        detail: Option<String>,
        /// For a failure: whether this attempt may have had its effect. The first release left it out.
        #[serde(default, skip_serializing_if = "is_default")]
        outcome_unknown: Option<bool>,
        /// How the node's edges settle, up to the first loop that runs.
        #[serde(default, skip_serializing_if = "is_default")]
        edges: EdgeStates,
        #[serde(default, skip_serializing_if = "is_default")]
        reused: bool,
        /// The step succeeded with work left undone, which a retry redoes.
        #[serde(default, skip_serializing_if = "is_default")]
        warning: Option<Warning>,
        /// How the output differs from what was sent or meant.
        #[serde(default, skip_serializing_if = "is_default")]
        data_warnings: Vec<Warning>,
        /// Whether the output holds a file value.
        #[serde(default, skip_serializing_if = "is_default")]
        has_files: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        usage: Usage,
        /// For a failure: whether something outside may have changed by it.
        #[serde(default, skip_serializing_if = "is_default")]
        may_have_written: bool,
        /// The id of a breakpoint that holds the edges back.
        #[serde(default, skip_serializing_if = "is_default")]
        breakpoint: Option<String>,
    },
    /// Lines that an attempt left for the trace.
    Noted { step: StepPath, notes: Vec<String> },
    /// An attempt failed, and the next is due at `until`. A cancel closes an attempt this way too, just before its `Ended`.
    BackedOff {
        step: StepPath,
        error: String,
        until: Millis,
        #[serde(default, skip_serializing_if = "is_default")]
        outcome_unknown: Option<bool>,
        #[serde(default, skip_serializing_if = "is_default")]
        usage: Usage,
    },
    /// Its payload is the output that the step gives at `until`.
    Slept { step: StepPath, until: Millis },
    /// Its payload is `{prompt, schema}`.
    Paused { step: StepPath, pause: PauseHead },
    /// The step's child waits for an answer, or until `wake_at`. One that is asleep still counts as running.
    ChildPaused {
        step: StepPath,
        wake_at: Option<Millis>,
        is_asleep: bool,
        /// The first release left it out.
        #[serde(default, skip_serializing_if = "is_default")]
        pauses: Option<Box<ChildPauses>>,
    },
    /// A pause is over. The next record of the same commit says what became of its step.
    Closed {
        pause: String,
        task: Option<String>,
        stamp: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        answered: Option<Box<Answered>>,
    },
    /// The `on_pause` hook of a question has started, or cannot.
    Announced {
        step: StepPath,
        hook_id: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        warning: Option<Warning>,
    },
    /// A pause has taken an event, which no other of this execution may take.
    Took { awaited: Awaited, event: Taken },
    /// A breakpoint lets its edges settle.
    Released { step: StepPath },
    /// A callback came before its pause. Its payload is the output.
    CalledBackEarly { task: String, stamp: String },
    LoopBegan {
        step: StepPath,
        /// The keys of the list in the source's output, unless the edge names it with `IN`.
        list: Option<Vec<String>>,
        count: u32,
        /// In a preview: whether one item stands for a list that is unknown.
        #[serde(skip)]
        is_guess: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        warning: Option<Warning>,
    },
    /// A `REPEAT` goes round again at `until`.
    Rested { step: StepPath, until: Millis },
    /// A `REPEAT` goes round again.
    Repeated { step: StepPath },
    /// `edges` start with the one after the loop.
    LoopEnded { step: StepPath, error: Option<String>, edges: EdgeStates },
    /// The owner stopped on purpose, so the steps in flight met no crash.
    Suspended,
    /// No step starts from now on, other than undos.
    Concluding(Conclusion),
    /// Its payload is the execution's output.
    Ended(Ending),
}

impl Event {
    /// The step whose row in a trace it can change.
    pub fn step(&self) -> Option<&StepPath> {
        match self {
            Self::Queued { step, .. }
            | Self::Started { step, .. }
            | Self::Finished { step, .. }
            | Self::Noted { step, .. }
            | Self::BackedOff { step, .. }
            | Self::Paused { step, .. }
            | Self::ChildPaused { step, .. }
            | Self::Turned { step, .. }
            | Self::Recalled { step }
            | Self::Withdrawn { step }
            | Self::LoopEnded { step, .. } => Some(step),
            _ => None,
        }
    }

    /// The oldest format whose readers do right by it. A new kind takes a new format, and so does a new field that
    /// they must not ignore.
    pub fn format(&self) -> Format {
        match self {
            #[cfg(test)]
            Self::Noted { notes, .. } if *notes == [NOTE_FROM_THE_FUTURE] => Format::NEXT,
            Self::Defined(defined) => defined.format,
            Self::Began(began) => began.format(),
            Self::Started { attempt: Attempt { has_timed_out: true, .. }, .. }
            | Self::Finished { has_files: true, .. }
            | Self::Rested { .. }
            | Self::Owed { .. }
            | Self::Reached { .. }
            | Self::Awaiting { .. }
            | Self::Withdrawn { .. }
            | Self::Turned { .. }
            | Self::Recalled { .. }
            | Self::Admitted
            | Self::Queued { .. }
            | Self::Paused { pause: PauseHead { event: Some(_), .. }, .. }
            | Self::Paused { pause: PauseHead { is_unannounced: true, .. }, .. }
            | Self::Announced { .. }
            | Self::Took { .. }
            | Self::Concluding(_) => Format::SECOND,
            Self::Started { .. }
            | Self::Finished { .. }
            | Self::Noted { .. }
            | Self::BackedOff { .. }
            | Self::Slept { .. }
            | Self::Paused { .. }
            | Self::ChildPaused { .. }
            | Self::Closed { .. }
            | Self::Released { .. }
            | Self::CalledBackEarly { .. }
            | Self::LoopBegan { .. }
            | Self::Repeated { .. }
            | Self::LoopEnded { .. }
            | Self::Suspended
            | Self::Ended(_) => Format::FIRST,
        }
    }
}

/// Lets a test write a record that this arcrun cannot read, as a later one will.
#[cfg(test)]
pub(crate) const NOTE_FROM_THE_FUTURE: &str = "from the future";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EdgeState {
    Taken,
    Skipped,
    Broken,
}

/// All that a finished execution reports, so that its status takes no replay.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: Status,
    pub error: Option<String>,
    pub failures: Vec<Failure>,
    pub failure_count: u64,
    pub warnings: Vec<Warning>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undone: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undone_count: u64,
    /// The execution of its hook.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hook_id: Option<String>,
    /// Whether it never ran, since its limit was full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_skipped: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The part of that from before its last retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_usage: Usage,
    /// Whether a failure that nothing handled may have changed something outside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_have_written: bool,
}

impl Ending {
    /// Whether it or a child has an item that a retry would redo.
    pub fn has_failed_items(&self) -> bool {
        self.failure_count > 0 || self.warnings.iter().any(|warning| warning.code == Warning::CHILD_FAILED_ITEMS)
    }
}
