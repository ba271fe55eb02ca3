//! What each commit stores beside the journal, so that lists and progress need not read it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Parent, Seq, codec};
use crate::model::Progress;
use crate::store::{Entry, StoreResult};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    #[serde(with = "counts")]
    pub progress: Progress,
    /// Where each generation starts.
    pub definitions: Vec<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
}

impl Summary {
    pub fn of(entry: &Entry) -> StoreResult<Self> {
        codec::unframe(entry.length, &entry.summary, || "its summary".into())
    }

    /// The checksum covers the journal's length, so a journal that has lost its end does not pass for a shorter one.
    pub fn encode(&self, length: Seq) -> Bytes {
        codec::frame(length, self)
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
