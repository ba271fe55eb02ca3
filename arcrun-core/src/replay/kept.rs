//! The states that a process has lately driven or read. The next use applies only the records that have come since.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::snapshots::{self, Snapshots};
use super::{catch_up, first_state, is_of_journal, previous_results, reading};
use crate::journal::{Reader, Seq, Summary};
use crate::model::Result;
use crate::scheduler::PreviousResults;
use crate::state::State;
use crate::store::{Entry, Store, StoreResult};

const MOST_STATES: usize = 2_048;
/// A shorter journal replays about as fast as a kept state is checked.
const DRIVEN_FROM_LENGTH: Seq = if cfg!(test) { 8 } else { 64 };
/// A compiled workflow takes about this many times its text.
const PLAN_FACTOR: usize = 40;
const READER_LOCKS: usize = 64;

/// An execution has a state for each, since its driver changes the one that it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Driving,
    Reading,
    /// From just before the next page of its trace.
    Tracing,
}

pub(crate) struct KeptStates {
    most_bytes: usize,
    shelf: Mutex<Shelf>,
    /// Readers of one execution wait for the first to catch up, or each would replay it.
    readers: [tokio::sync::Mutex<()>; READER_LOCKS],
    large_reads: Semaphore,
}

#[derive(Default)]
struct Shelf {
    by_incarnation: HashMap<(Arc<str>, Purpose), Kept>,
    bytes: usize,
    uses: u64,
}

struct Kept {
    state: Arc<State>,
    previous: Option<PreviousResults>,
    bytes: usize,
    last_use: u64,
}

impl KeptStates {
    pub fn new(most_bytes: usize) -> Self {
        let readers = std::array::from_fn(|_| Default::default());
        Self { most_bytes, shelf: Mutex::default(), readers, large_reads: Semaphore::new(2) }
    }

    /// The state at the end of the journal or later. It may be [partial](State::is_partial).
    pub async fn for_reading(&self, store: &Store, entry: &Entry) -> Result<Arc<State>> {
        let _alone = self.readers[crc32fast::hash(entry.incarnation.as_bytes()) as usize % READER_LOCKS].lock().await;
        let state = reading(store, entry, async |reader| {
            let is_near = |state: &Arc<State>| state.length + snapshots::interval(state) >= entry.length;
            let kept = self.take(reader, Purpose::Reading).await?.map(|(state, _)| state);
            let kept = match kept {
                Some(state) if is_near(&state) => Some(state),
                behind => self.share(reader, Purpose::Driving).await?.or(behind),
            };
            if let Some(state) = kept.clone().filter(|state| state.length >= entry.length) {
                return Ok(state);
            }
            let _turn = self.turn_to_read(entry).await;
            let start = match kept {
                Some(state) => state,
                None => first_state(reader).await?.into(),
            };
            let later = if is_near(&start) { None } else { Snapshots::new(store, reader).latest_after(&start).await };
            catch_up(reader, later.unwrap_or_else(|| Arc::unwrap_or_clone(start))).await.map(Arc::new)
        });
        state.await.inspect(|state| self.keep(Purpose::Reading, state.clone(), None))
    }

    /// For the owner: the whole state, what earlier generations left, and whether this process drove it last.
    pub async fn for_driving(
        &self,
        store: &Store,
        entry: &Entry,
    ) -> Result<(State, Option<(PreviousResults, Reader)>, bool)> {
        let (state, previous, is_own) = reading(store, entry, async |reader| {
            let (is_own, start, previous) = match self.take(reader, Purpose::Driving).await? {
                Some((state, previous)) => (state.length == entry.length, Some(state), previous),
                None => (false, self.share(reader, Purpose::Reading).await?.filter(|state| !state.is_partial), None),
            };
            let start = match start {
                Some(state) => Arc::unwrap_or_clone(state),
                None => first_state(reader).await?,
            };
            let previous = previous.filter(|_| is_own).map(|previous| (previous, reader.clone()));
            Ok((catch_up(reader, start).await?, previous, is_own))
        })
        .await?;
        let previous = if previous.is_some() { previous } else { previous_results(store, entry, &state).await? };
        Ok((state, previous, is_own))
    }

    /// Takes the state of a driver that has stored all it decided.
    pub fn put_down(&self, state: &Arc<State>, previous: PreviousResults) {
        if state.ended.is_some() {
            let mut shelf = self.shelf.lock();
            for purpose in [Purpose::Driving, Purpose::Reading] {
                shelf.remove(&(state.origin.incarnation.clone(), purpose));
            }
        } else if state.length >= DRIVEN_FROM_LENGTH {
            self.keep(Purpose::Driving, state.clone(), (state.definitions.len() > 1).then_some(previous));
        }
    }

    /// Holds back the readers of large executions, which the memory budget does not count.
    pub async fn turn_to_read(&self, entry: &Entry) -> Option<SemaphorePermit<'_>> {
        Summary::of(entry).ok()?.held_bytes?;
        self.large_reads.acquire().await.ok()
    }

    pub fn keep(&self, purpose: Purpose, state: Arc<State>, previous: Option<PreviousResults>) {
        let previous_bytes = previous.as_ref().map_or(0, PreviousResults::held_bytes);
        let bytes = state.held_bytes() + state.graph().source.len() * PLAN_FACTOR + previous_bytes;
        let (key, mut shelf) = ((state.origin.incarnation.clone(), purpose), self.shelf.lock());
        shelf.remove(&key);
        if bytes > self.most_bytes {
            return;
        }
        while shelf.bytes + bytes > self.most_bytes || shelf.by_incarnation.len() >= MOST_STATES {
            let oldest = shelf.by_incarnation.iter().min_by_key(|(_, kept)| kept.last_use);
            let Some(oldest) = oldest.map(|(key, _)| key.clone()) else { break };
            shelf.remove(&oldest);
        }
        (shelf.bytes, shelf.uses) = (shelf.bytes + bytes, shelf.uses + 1);
        let last_use = shelf.uses;
        shelf.by_incarnation.insert(key, Kept { state, previous, bytes, last_use });
    }

    pub async fn take(
        &self,
        reader: &Reader,
        purpose: Purpose,
    ) -> StoreResult<Option<(Arc<State>, Option<PreviousResults>)>> {
        let Some(kept) = self.shelf.lock().remove(&key(reader, purpose)) else { return Ok(None) };
        Ok(is_of_journal(reader, &kept.state).await?.then_some((kept.state, kept.previous)))
    }

    async fn share(&self, reader: &Reader, purpose: Purpose) -> StoreResult<Option<Arc<State>>> {
        let state = self.shelf.lock().by_incarnation.get(&key(reader, purpose)).map(|kept| kept.state.clone());
        let Some(state) = state else { return Ok(None) };
        Ok(is_of_journal(reader, &state).await?.then_some(state))
    }

    #[cfg(test)]
    pub fn all(&self) -> Vec<Arc<State>> {
        self.shelf.lock().by_incarnation.values().map(|kept| kept.state.clone()).collect()
    }
}

impl Shelf {
    fn remove(&mut self, key: &(Arc<str>, Purpose)) -> Option<Kept> {
        self.by_incarnation.remove(key).inspect(|kept| self.bytes -= kept.bytes)
    }
}

fn key(reader: &Reader, purpose: Purpose) -> (Arc<str>, Purpose) {
    (reader.execution().incarnation.as_str().into(), purpose)
}
