//! Reads a journal back into what the pure layers work on: a state, and the results from before a retry.
//!
//! Kept states and snapshots spare a replay of the whole journal. Either can be thrown away, and only costs time then.

mod kept;
pub(crate) mod snapshots;
mod undos;

pub(crate) use kept::{KeptStates, Purpose};
pub(crate) use undos::repeat_undos;

use crate::base::json::Json;
use crate::journal::{Began, Event, Origin, Program, Reader, Seq, Summary};
use crate::model::{Error, Result};
use crate::scheduler::PreviousResults;
use crate::state::State;
use crate::store::{Entry, Store, StoreResult};

/// The state at the end of the journal.
pub(crate) async fn state(store: &Store, entry: &Entry) -> Result<State> {
    reading(store, entry, async |reader| catch_up(reader, first_state(reader).await?).await).await
}

/// The state at the start of the last generation.
pub(crate) async fn definition(store: &Store, entry: &Entry) -> Result<State> {
    reading(store, entry, first_state).await
}

pub(crate) async fn began(store: &Store, entry: &Entry) -> Result<Began> {
    reading(store, entry, Reader::began).await
}

pub(crate) async fn origin(store: &Store, entry: &Entry) -> Result<Origin> {
    reading(store, entry, Origin::read).await
}

/// What the generations before `state`'s left and it has not used yet, with a reader for their outputs.
pub(crate) async fn previous_results(
    store: &Store,
    entry: &Entry,
    state: &State,
) -> Result<Option<(PreviousResults, Reader)>> {
    let [_, .., start] = state.definitions[..] else { return Ok(None) };
    reading(store, entry, async |reader| {
        let (mut previous, mut heads) = (PreviousResults::default(), reader.heads(0));
        while let Some(record) = heads.next().await? {
            previous.feed(record, start);
        }
        previous.end_generation();
        Ok(Some((previous, reader.clone())))
    })
    .await
}

/// The turns of a conversation, as they stand after the record `seq`.
pub(crate) async fn conversation(reader: &Reader, seq: Seq) -> StoreResult<Json> {
    let mut state = first_state_before(reader, seq).await?;
    let mut entries = reader.entries(state.length);
    while let Some(entry) = entries.next().await?.filter(|entry| state.apply(entry).is_some()) {
        if let (Event::Turned { step, .. } | Event::Recalled { step } | Event::Started { step, .. }, true) =
            (&entry.event, entry.seq == seq)
        {
            let turns = state.step(step).and_then(|step| Some(Json::of(&state.conversation(&step)?.turns)));
            return turns.ok_or_else(|| Reader::damaged(seq));
        }
    }
    Err(Reader::damaged(seq))
}

/// Reads from an execution's journal, and names the execution in any error.
pub(crate) async fn reading<T>(
    store: &Store,
    entry: &Entry,
    read: impl AsyncFnOnce(&Reader) -> StoreResult<T>,
) -> Result<T> {
    read(&Reader::new(store, entry.clone())).await.map_err(|fault| Error::in_execution(&entry.key.id, fault))
}

async fn catch_up(reader: &Reader, mut state: State) -> StoreResult<State> {
    let mut entries = reader.entries(state.length);
    while let Some(record) = entries.next().await? {
        state.apply(&record).ok_or_else(|| Reader::damaged(record.seq))?;
    }
    Ok(state)
}

/// Whether a state from elsewhere is one of the journal's last generation. A store may have lost its last commits since.
pub(crate) async fn is_of_journal(reader: &Reader, state: &State) -> StoreResult<bool> {
    Ok(Summary::of(reader.execution())?.definitions == state.definitions
        && reader.head(state.length - 1).await?.is_some_and(|last| last.at == state.last_at))
}

pub(crate) async fn first_state(reader: &Reader) -> StoreResult<State> {
    first_state_of(reader, Summary::of(reader.execution())?).await
}

/// Of the generation that the record `seq` is in.
pub(crate) async fn first_state_before(reader: &Reader, seq: Seq) -> StoreResult<State> {
    let mut summary = Summary::of(reader.execution())?;
    summary.definitions.retain(|start| *start < seq);
    first_state_of(reader, summary).await
}

/// Of the last generation that `summary` has.
async fn first_state_of(reader: &Reader, Summary { definitions, format, .. }: Summary) -> StoreResult<State> {
    let start = definitions.last().copied().unwrap_or_default();
    let mut origin = Origin::read(reader).await?;
    let program = Program::read(reader, start).await?;
    if program.defined.generation as usize + 1 != definitions.len() {
        return Err(Reader::damaged(start));
    }
    if definitions.len() > 1 {
        origin = origin.add_defaults(&program.plan);
    }
    Ok(State::new(origin.into(), program.into(), definitions).after_format(format))
}
