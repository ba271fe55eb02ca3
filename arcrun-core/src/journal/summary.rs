//! What each commit stores beside the journal, so that lists and progress need not read it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Parent, Seq, codec};
use crate::model::{Error, Format, Progress, Result};
use crate::store::{Entry, StoreError, StoreResult};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    #[serde(with = "counts")]
    pub progress: Progress,
    /// Where each generation starts.
    pub definitions: Vec<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    /// How many of its children succeeded with failed items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete_children: Option<u64>,
    /// The memory that its state takes, if that is much. A worker waits for as much before it replays the journal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_bytes: Option<usize>,
    /// Whether it never ran, since its limit was full. It then keeps no idempotency key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_skipped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_labels: bool,
    /// While it has pauses: how many of its own wait for somebody to decide. The first release left it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<usize>,
    /// The start of its error, once it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The newest that any record of the journal has. The summary's frame carries it, so an older arcrun is refused
    /// at its first look, before it writes anything.
    #[serde(skip)]
    pub format: Format,
}

impl Summary {
    pub fn of(entry: &Entry) -> StoreResult<Self> {
        let summary = codec::unframe(entry.length, &entry.summary, || "its summary".into())?;
        Ok(Self { format: codec::format_of(&entry.summary), ..summary })
    }

    /// Fails only for an execution of a newer format, and not for a damaged one.
    pub fn check_format(entry: &Entry) -> Result<()> {
        match Self::of(entry) {
            Err(fault @ StoreError::NewerFormat(_)) => Err(Error::in_execution(&entry.key.id, fault)),
            _ => Ok(()),
        }
    }

    /// The checksum covers the journal's length, so a journal that has lost its end does not pass for a shorter one.
    pub fn encode(&self, length: Seq) -> Bytes {
        codec::frame(length, self.format, self)
    }

    /// A child that succeeded with failed items counts as one.
    pub fn failed_items(&self) -> u64 {
        self.progress.items.failed + self.incomplete_children.unwrap_or(0)
    }

    pub fn generation(&self) -> u32 {
        self.definitions.len().saturating_sub(1) as u32
    }
}

/// Progress as a bare list. Every commit writes it, and its public form may gain keys.
mod counts {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::model::{ItemCounts, Progress};

    pub fn serialize<S: Serializer>(progress: &Progress, serializer: S) -> Result<S::Ok, S::Error> {
        let Progress { total, done, failed, running, skipped, percent, status, items } = *progress;
        (status, percent, [total, done, failed, running, skipped], [items.total, items.done, items.failed])
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Progress, D::Error> {
        let (status, percent, [total, done, failed, running, skipped], items) = Deserialize::deserialize(deserializer)?;
        let items = {
            let [total, done, failed]: [u64; 3] = items;
            ItemCounts { total, done, failed }
        };
        Ok(Progress { total, done, failed, running, skipped, percent, status, items })
    }
}
