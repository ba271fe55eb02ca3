//! Snapshots of a long execution, from which any process can read its status, or a page of its trace.
//!
//! They are blocks, numbered from 0. No driver reads one, so none can change what an execution does. One that is missing,
//! damaged or from another version of arcrun is passed over.

use bytes::BufMut;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::is_of_journal;
use crate::journal::{Reader, Seq};
use crate::model::Result;
use crate::state::State;
use crate::store::block_kinds::SNAPSHOT;
use crate::store::{Block, BlockQuery, Entry, Store, StoreResult};

const SHORTEST_INTERVAL: Seq = if cfg!(test) { 4 } else { 1024 };
/// So that snapshots take a small part of the store, however wide a loop is.
const RECORDS_PER_NODE: Seq = if cfg!(test) { 0 } else { 16 };
const MOST_BYTES: usize = 8 << 20;
/// A snapshot holds the numbers that this version's compiler gave the nodes. Raise the last part with any change to a state.
const LAYOUT: &str = concat!(env!("CARGO_PKG_VERSION"), "/5");

/// A block's metadata.
#[derive(Serialize, Deserialize)]
struct Header {
    execution: String,
    number: u64,
    layout: String,
    /// Where its generation starts.
    definition: Seq,
    length: Seq,
    rows: u64,
    checksum: u32,
}

/// How many records apart the snapshots of such a state are.
pub(super) fn interval(state: &State) -> Seq {
    (state.open_nodes() as Seq * RECORDS_PER_NODE).max(SHORTEST_INTERVAL).next_power_of_two()
}

/// Whether one is due, if there has been none since `from`. So the end of a wide loop, which shortens the interval, gets one.
pub(crate) fn is_due(from: Seq, state: &State) -> bool {
    state.ended.is_none()
        && !state.graph().has_growing_state()
        && from / interval(state) < state.length / interval(state)
}

/// `state` must be stored.
pub(crate) async fn write(store: &Store, state: &State) -> StoreResult<()> {
    let incarnation = &*state.origin.incarnation;
    let mut text = Vec::new().limit(MOST_BYTES).writer();
    if serde_json::to_writer(&mut text, &state.snapshot()).is_err() {
        return Ok(());
    }
    let text = text.get_ref().get_ref();
    let header = Header {
        execution: state.origin.id.to_string(),
        number: latest(store, incarnation).await?.map_or(0, |(header, _)| header.number + 1),
        layout: LAYOUT.into(),
        definition: state.definitions.last().copied().unwrap_or_default(),
        length: state.length,
        rows: state.rows,
        checksum: crc32fast::hash(text),
    };
    let block = Block::new(SNAPSHOT, format!("{incarnation}/{}", header.number), String::from_utf8_lossy(text));
    let metadata = json!(header).as_object().cloned().unwrap_or_default();
    store.put_block(Block { page_name: incarnation.into(), metadata, ..block }).await
}

/// Call it before the execution is removed.
pub(crate) async fn remove(store: &Store, entry: &Entry) -> StoreResult<()> {
    if entry.length < SHORTEST_INTERVAL {
        return Ok(());
    }
    store.replace_blocks(&all_of(&entry.incarnation), Vec::new()).await
}

/// Removes those whose execution was removed by the first release, which knows of no snapshots.
pub(crate) async fn remove_orphans(store: &Store) -> Result<()> {
    let mut query = BlockQuery::new(SNAPSHOT, 8);
    while let Some(blocks) = store.next_blocks(&mut query).await? {
        for Block { id, page_name: incarnation, metadata, .. } in blocks {
            let Ok(header) = Header::deserialize(metadata) else { continue };
            if store.find(&header.execution).await?.is_none_or(|entry| entry.incarnation != incarnation) {
                store.delete_block(SNAPSHOT, &id).await?;
            }
        }
    }
    Ok(())
}

/// Those of one journal.
pub(crate) struct Snapshots<'a> {
    store: &'a Store,
    reader: &'a Reader,
}

impl<'a> Snapshots<'a> {
    pub fn new(store: &'a Store, reader: &'a Reader) -> Self {
        Self { store, reader }
    }

    pub async fn latest_after(&self, earlier: &State) -> Option<State> {
        self.last_after(earlier, |_, _| true).await
    }

    /// The last from before the step at this place in the trace started, with all its outputs.
    pub async fn before_row(&self, first: &State, place: u64) -> Option<State> {
        let mut state = self.last_after(first, |header, _| header.rows <= place).await?;
        let input_as_output = state.origin.input_as_output.clone();
        for (seq, output) in state.missing_outputs() {
            *output = self.reader.read(seq).await.ok()?.payload.unwrap_or_else(|| input_as_output.clone());
        }
        Some(state)
    }

    /// The last for which something holds that has held ever since `earlier`.
    pub async fn last_where(&self, earlier: &State, holds: impl Fn(&State) -> bool) -> Option<State> {
        self.last_after(earlier, |header, text| restore(earlier, header, text).is_some_and(|state| holds(&state))).await
    }

    /// Searches by halves, after a look at the latest.
    async fn last_after(&self, earlier: &State, fits: impl Fn(&Header, &str) -> bool) -> Option<State> {
        let Entry { incarnation, length, .. } = self.reader.execution();
        let is_not_too_late = |(header, text): &(Header, String)| {
            header.length <= earlier.length || (header.length <= *length && fits(header, text))
        };
        let latest = if *length < SHORTEST_INTERVAL { None } else { latest(self.store, incarnation).await.ok()? }?;
        let (mut numbers, mut best) = (0..latest.0.number, Some(latest).filter(is_not_too_late));
        while !numbers.is_empty() && best.as_ref().is_none_or(|(header, _)| header.number < numbers.start) {
            let middle = numbers.start.midpoint(numbers.end);
            let block = self.store.block(SNAPSHOT, &format!("{incarnation}/{middle}")).await.ok()?;
            match block.and_then(opened).filter(is_not_too_late) {
                Some(found) => (numbers.start, best) = (middle + 1, Some(found)),
                None => numbers.end = middle,
            }
        }
        let (header, text) = best.filter(|(header, _)| header.length > earlier.length)?;
        let state = restore(earlier, &header, &text)?;
        is_of_journal(self.reader, &state).await.ok()?.then_some(state)
    }
}

fn restore(earlier: &State, header: &Header, text: &str) -> Option<State> {
    let is_usable = header.layout == LAYOUT
        && earlier.definitions.last() == Some(&header.definition)
        && header.checksum == crc32fast::hash(text.as_bytes());
    is_usable
        .then(|| earlier.restore(text.as_bytes()))?
        .filter(|state| (state.length, state.rows) == (header.length, header.rows))
}

async fn latest(store: &Store, incarnation: &str) -> StoreResult<Option<(Header, String)>> {
    Ok(store.blocks(&BlockQuery { newest_first: true, ..all_of(incarnation) }).await?.pop().and_then(opened))
}

fn all_of(incarnation: &str) -> BlockQuery {
    BlockQuery { page_name: Some(incarnation.into()), ..BlockQuery::new(SNAPSHOT, 1) }
}

fn opened(block: Block) -> Option<(Header, String)> {
    Some((Header::deserialize(block.metadata).ok()?, block.content))
}
