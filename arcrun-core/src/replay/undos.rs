//! Hands the undos that have failed or never started on to the next generation.

use std::collections::BTreeMap;

use super::{first_state_before, reading};
use crate::base::json::Json;
use crate::base::time;
use crate::journal::{Event, JournalEntry, Reader, Seq, Undoes};
use crate::model::{Error, ErrorKind, Result};
use crate::state::{Owed, State};
use crate::store::{Entry, Store, StoreResult};

/// Applies the entries that `next` begins with, and gives them. An undo that its workflow no longer has is dropped.
pub(crate) async fn repeat_undos(store: &Store, entry: &Entry, next: &mut State) -> Result<Vec<JournalEntry>> {
    let (last, graph) = (super::state(store, entry).await?, next.graph());
    let is_kept = |owed: &&Owed| {
        let node = graph.by_name.get(owed.undoes.step.outermost_node()).map(|&node| &graph.nodes[node]);
        node.is_some_and(|node| if owed.step.is_inner() { node.is_function() } else { node.undo.is_some() })
    };
    let unpaid = Vec::from_iter(last.unpaid_undos().values().filter(is_kept));
    if let Some(step) = unpaid.iter().map(|owed| &owed.undoes.step).find(|step| next.outermost_step(step).is_none()) {
        let message = format!("`{step}` has yet to be undone, and the given workflow has it in other loops");
        return Err(Error::new(
            ErrorKind::Invalid,
            message,
            "leave it where it was, or remove its `ON_UNDO` to give up the undo",
        ));
    }
    let fits = |owed: &&Owed| is_kept(owed) && !owed.lacks_output && next.outermost_step(&owed.undoes.step).is_some();
    let standing = last.standing_undos().into_iter().filter(fits).map(|owed| (owed, true));
    let all = Vec::from_iter(unpaid.into_iter().rev().map(|owed| (owed, false)).chain(standing));
    let of_nodes = all
        .iter()
        .map(|(owed, _)| owed)
        .filter(|owed| !owed.step.is_inner())
        .map(|owed| (owed.undoes.seq, owed.undoes.clone()));
    let (of_nodes, mut entries) = (of_nodes.collect(), Vec::new());
    let mut calls = reading(store, entry, async |reader| render(reader, of_nodes, next).await).await?;
    for (Owed { step, undoes, call, .. }, is_standing) in all {
        let kind = last.inner_step(step).map(|inner| Box::new((*inner.kind).clone()));
        let payload = Some(calls.remove(&undoes.seq).unwrap_or_else(|| Json::of(&**call)));
        let owed = JournalEntry {
            seq: next.length,
            at: time::now(),
            event: Event::Owed { undoes: undoes.clone(), kind, is_standing },
            payload,
        };
        next.apply(&owed).ok_or_else(|| Error::in_execution(&entry.key.id, Reader::damaged(owed.seq)))?;
        entries.push(owed);
    }
    Ok(entries)
}

/// Replays up to the end of each step, so that a fixed undo reads what the step saw.
async fn render(reader: &Reader, mut unpaid: BTreeMap<Seq, Undoes>, next: &State) -> StoreResult<BTreeMap<Seq, Json>> {
    let mut calls = BTreeMap::new();
    while let Some(&first) = unpaid.keys().next() {
        let mut state = first_state_before(reader, first).await?;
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
                calls.insert(undoes.seq, Json::of(&call.ok_or_else(|| Reader::damaged(entry.seq))?));
            }
            state.apply(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
        }
        if unpaid.contains_key(&first) {
            return Err(Reader::damaged(first));
        }
    }
    Ok(calls)
}
