//! What the records say of one attempt of a step, and of its child or its pause.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Awaited, Seq, Undoes, is_default};
use crate::base::digest::{self, Fingerprint};
use crate::base::time::Millis;
use crate::model::{AnswerBy, PauseKind, Usage};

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
        digest::number(&(node, &self.items[..]))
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
