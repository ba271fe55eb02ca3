//! Hands the undos that did not succeed on to the next generation.

use std::collections::BTreeMap;

use super::{first_state_of, reading};
use crate::base::json::Json;
use crate::base::time;
use crate::journal::{Event, JournalEntry, Reader, Seq, Summary, Undoes};
use crate::model::{Error, ErrorKind, Result};
use crate::state::State;
use crate::store::{Entry, Store, StoreResult};

/// Applies the entries that `next` begins with, and gives them. An undo that its workflow no longer has is dropped.
pub(crate) async fn repeat_undos(store: &Store, entry: &Entry, next: &mut State) -> Result<Vec<JournalEntry>> {
    let mut unpaid = super::state(store, entry).await?.unpaid_undos().clone();
    let graph = next.graph();
    unpaid
        .retain(|_, undoes| graph.by_name.get(&undoes.step.node).is_some_and(|&node| graph.nodes[node].undo.is_some()));
    if let Some(Undoes { step, .. }) = unpaid.values().find(|undoes| next.step(&undoes.step).is_none()) {
        let message = format!("`{step}` has yet to be undone, and the given workflow has it in other loops");
        return Err(Error::new(
            ErrorKind::Invalid,
            message,
            "leave it where it was, or remove its `ON_UNDO` to give up the undo",
        ));
    }
    let calls = reading(store, entry, async |reader| render(reader, unpaid, next).await).await?;
    let mut entries = Vec::new();
    for (undoes, call) in calls.into_iter().rev() {
        let owed =
            JournalEntry { seq: next.length, at: time::now(), event: Event::Owed { undoes }, payload: Some(call) };
        next.apply(&owed).ok_or_else(|| Error::in_execution(&entry.key.id, Reader::damaged(owed.seq)))?;
        entries.push(owed);
    }
    Ok(entries)
}

/// Replays up to the end of each step, so that a fixed undo reads what the step saw.
async fn render(reader: &Reader, mut unpaid: BTreeMap<Seq, Undoes>, next: &State) -> StoreResult<Vec<(Undoes, Json)>> {
    let mut calls = Vec::new();
    while let Some(&first) = unpaid.keys().next() {
        let mut summary = Summary::of(reader.execution())?;
        summary.definitions.retain(|start| *start < first);
        let mut state = first_state_of(reader, summary).await?;
        let mut entries = reader.entries(state.length);
        while state.ended.is_none()
            && let Some(entry) = entries.next().await?
        {
            if let Some(undoes) = unpaid.remove(&entry.seq) {
                let output =
                    matches!(entry.event, Event::Finished { error: None, .. }).then(|| state.output_in(&entry));
                let undo = next.step(&undoes.step).and_then(|step| next.graph().nodes[step.node].undo);
                let call =
                    state.step(&undoes.step).and_then(|step| state.undo_call(&step, output.as_ref(), next, undo?));
                calls.push((undoes, Json::of(&call.ok_or_else(|| Reader::damaged(entry.seq))?)));
            }
            state.apply(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
        }
        if unpaid.contains_key(&first) {
            return Err(Reader::damaged(first));
        }
    }
    Ok(calls)
}
