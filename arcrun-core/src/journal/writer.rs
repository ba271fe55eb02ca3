//! Turns journal entries into records, storing each large payload once.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{JournalEntry, Seq, codec};
use crate::base::digest::{self, Digest};
use crate::base::json::Json;
use crate::store::Record;

/// A payload below this size is cheaper to store again than to look up.
const SHARED_FROM_BYTES: usize = 1024;
const MOST_REMEMBERED: usize = 65_536;

/// Where a record's payload is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Payload {
    /// Beside the head, with this CRC-32.
    Here(u32),
    /// In this earlier record.
    In(Seq),
}

#[derive(Default)]
pub(crate) struct Writer {
    stored: HashMap<Digest, Seq>,
}

impl Writer {
    pub fn encode(&mut self, entry: &JournalEntry) -> Record {
        let (place, payload) = match &entry.payload {
            None => (None, Bytes::new()),
            Some(payload) => match self.first_stored(payload, entry.seq) {
                seq if seq == entry.seq => {
                    (Some(Payload::Here(crc32fast::hash(payload.text()))), payload.text().clone())
                }
                earlier => (Some(Payload::In(earlier)), Bytes::new()),
            },
        };
        Record::new(codec::frame(entry.seq, entry.event.format(), &(entry.at, &entry.event, place)), payload)
    }

    /// Notes that record `seq` has this payload, and gives the first known record that has it.
    fn first_stored(&mut self, payload: &Json, seq: Seq) -> Seq {
        if payload.text().len() < SHARED_FROM_BYTES {
            return seq;
        }
        if self.stored.len() == MOST_REMEMBERED {
            self.stored.clear();
        }
        *self.stored.entry(digest::of_bytes(payload.text())).or_insert(seq)
    }
}
