//! What a journal records. A record holds decisions, so that replay never has to make one again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smallvec::SmallVec;

use super::{Answered, Awaited, Conclusion, InnerKind, Link, PauseHook, Taken, ToolCall, Undoes};
use crate::base::digest::{self, Fingerprint};
use crate::base::json::Json;
use crate::base::time::Millis;
use crate::model::{
    AnswerBy, Author, ClientInfo, Failure, Format, Labels, PauseKind, Status, StepPath, TraceParent, Usage, Warning,
};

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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Began {
    pub folder: PathBuf,
    pub by: Author,
    /// A digest of what may start it only once: an idempotency key, or its own id.
    pub run_key: Option<String>,
    pub unattended: bool,
    pub parent: Option<Parent>,
    #[serde(rename = "signature")]
    pub client_info: ClientInfo,
    /// The tick that started it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled_at: Option<Millis>,
    /// Those of the webhook that started it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Map<String, Value>,
    /// Whether the input holds a file value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_files: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Labels,
    /// The span that its trace goes beneath.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace_parent: Option<TraceParent>,
    /// Whether it is a hook or runs beneath one, and so starts no hook.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_hook: bool,
    /// That of its parent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_pause: Option<Box<PauseHook>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<Box<Link>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Parent {
    pub id: String,
    pub incarnation: String,
    /// How many executions stand above this one.
    pub depth: u32,
    /// Whether the parent continues without waiting.
    pub detached: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Defined {
    /// How many retries came before.
    pub generation: u32,
    pub step_mode: bool,
    /// Whether `policy.retry` further up asked for it, so that failed steps keep their idempotency keys.
    pub is_automatic: bool,
    /// Whether every step that runs again gets a new idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_keys: bool,
    /// In a child: the parent's generation and attempt that asked for this run.
    pub parent_try: Option<(u32, u32)>,
    /// When the retry began, if the workflow has a `timeout` to count from then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retried_at: Option<Millis>,
    /// That of the generations before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// That of its payload, for the record's frame.
    #[serde(skip)]
    pub format: Format,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// From 1. A repeat after a crash keeps its number.
    pub number: u32,
    /// The number that its idempotency key is made of.
    pub key: u64,
    /// Whether it has that key from before a retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_kept: bool,
    /// Whether an earlier call under that key may have had its effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows_unknown_outcome: bool,
    /// How many crashes in a row met this attempt in flight.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crashes: u32,
    /// Of the component's version and the rendered parameters; `None` if nothing is called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fingerprint: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Millis>,
    /// A mark of its item in each loop around it, by which a retry knows the item when it has moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub items: SmallVec<[u64; 2]>,
    /// The first record of the step, from before a retry, that this one follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<Seq>,
    /// The record, from before a retry, whose output stands in for a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reuses: Option<Seq>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub child: Option<Box<Child>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Option<Box<Undoes>>,
    /// For a function: a mark by which a retry knows the inner steps that belong to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: u64,
    /// For a model: how many turns came before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: u32,
    /// For a model: the record, from before a retry, up to which its conversation is read in place of a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recalls: Option<Seq>,
    /// For a step with an undo: the key of the one that it follows, whose undo its own replaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: Option<u64>,
    /// Whether it has timed out, and only waits for its child to be undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_timed_out: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Child {
    pub id: String,
    /// A digest of the pinned workflows that it and its own children run.
    pub version: String,
    /// Whether that differs from what the same child was last given.
    #[serde(rename = "is_mended")]
    pub definition_changed: bool,
    pub detached: bool,
}

/// A hint about the pauses in a child and below it, so that its parent need not read every child to count or find them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChildPauses {
    pub count: u64,
    /// The ids of the first few, and their tasks.
    pub names: Vec<String>,
    /// What the child has taken since it last started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PauseHead {
    pub id: String,
    pub kind: PauseKind,
    pub answer_by: Option<AnswerBy>,
    pub expires_at: Option<Millis>,
    pub task: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub event: Option<Box<Awaited>>,
    /// Whether its `on_pause` hook has yet to start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unannounced: bool,
}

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

impl Began {
    /// The first release would send a file's value in place of its bytes, and knows neither labels nor links.
    pub fn format(&self) -> Format {
        let is_newer = self.has_files || !self.labels.is_empty() || self.on_pause.is_some() || self.link.is_some();
        if is_newer { Format::SECOND } else { Format::FIRST }
    }

    /// The id of the block that remembers the execution `id` once that is removed, if it must never start again.
    pub fn tombstone_id(&self, id: &str) -> Option<String> {
        self.run_key.clone().or_else(|| self.scheduled_at.map(|_| digest::hex(&("tick", "", id))))
    }
}

/// Whether a failed attempt may have had its effect. In a record of the first release, only its error can tell.
pub(crate) fn is_outcome_unknown(recorded: Option<bool>, error: &str) -> bool {
    let signs = [
        "HTTP 5",
        "timed out after ",
        "the request to ",
        " gave no whole reply ",
        "the reply is not JSON",
        " is past the limit of ",
        "the call to the MCP server",
        " gave no answer in ",
        "` panicked: ",
    ];
    recorded.unwrap_or_else(|| signs.iter().any(|sign| error.contains(sign)))
}

impl Attempt {
    /// Whether it calls nothing, and only reads what is stored from before a retry.
    pub fn reads_journal(&self) -> bool {
        self.reuses.is_some() || self.recalls.is_some()
    }

    /// The number of the key that its call gives to services. Each turn of a model is a call of its own.
    pub fn call_key(&self) -> u64 {
        self.key ^ u64::from(self.turn)
    }

    /// A name for the conversation of a model's step, which is the same in every generation.
    pub fn conversation(&self, node: &str) -> u64 {
        crate::base::digest::number(&(node, &self.items[..]))
    }

    /// Whether its counts could be real, and can be counted on from.
    pub fn is_in_range(&self) -> bool {
        (1..u32::MAX).contains(&self.number) && self.crashes < u32::MAX
    }
}

impl Child {
    pub fn hook(id: String) -> Self {
        Self { id, version: String::new(), definition_changed: false, detached: true }
    }
}

impl PauseHead {
    pub fn new(id: String, kind: PauseKind) -> Self {
        Self { id, kind, answer_by: None, expires_at: None, task: None, event: None, is_unannounced: false }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
