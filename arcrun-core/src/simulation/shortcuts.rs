//! Holds what spares a replay, the kept states and the snapshots, against a replay of the whole journal.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Checked;
use super::store::at_once;
use crate::base::budget::{self, Budget};
use crate::journal::{JournalEntry, Reader};
use crate::model::Page;
use crate::replay::{self, KeptStates};
use crate::report::{Reports, Rows, Tracer};
use crate::state::State;
use crate::store::{Entry, Store};

pub(super) fn check_kept(store: &Store, kept: &State) -> Checked {
    let entry =
        at_once(store.find(&kept.origin.id)).unwrap().filter(|entry| entry.incarnation == *kept.origin.incarnation);
    let Some(entry) = entry else { return Ok(()) };
    let (mut whole, entries) = journal(store, &entry);
    if whole.definitions != kept.definitions {
        return Ok(());
    }
    entries.iter().take_while(|entry| entry.seq < kept.length).for_each(|entry| _ = whole.apply(entry));
    same("a kept state", &entry, facts(kept, kept.is_partial), facts(&whole, kept.is_partial))
}

/// Reads as a process does that has only the snapshots.
pub(super) fn check_reads(store: &Store, entry: &Entry) -> Checked {
    let (kept, budget) = (KeptStates::new(usize::MAX), Budget::new(budget::DEFAULT_BYTES));
    let (reports, (first, entries)) =
        (Reports { outlines: &Default::default(), store, kept: &kept, budget: &budget }, journal(store, entry));
    let mut whole = Tracer::new(first, Rows::Previews(0..u64::MAX), usize::MAX);
    entries.iter().for_each(|entry| _ = whole.feed(entry));
    let read: Arc<State> = at_once(reports.state(entry)).unwrap();
    same("the state for a status", entry, facts(&read, true), facts(whole.state(), true))?;

    let rows: Vec<_> = whole.into_rows().into_iter().map(|(_, row)| row).collect();
    let (size, mut page) = (rows.len() / 4 + 1, Page::new());
    for expected in rows.chunks(size) {
        let listing = at_once(reports.trace(&entry.key.id, page.limit(size))).unwrap();
        same("a page of the trace", entry, json!(listing.rows), json!(expected))?;
        page = Page::new().cursor(listing.next_cursor.unwrap_or_default());
    }
    Ok(())
}

/// The last generation.
fn journal(store: &Store, entry: &Entry) -> (State, Vec<JournalEntry>) {
    let first = at_once(replay::definition(store, entry)).unwrap();
    let mut entries = Reader::new(store, entry.clone()).entries(first.length);
    (first, std::iter::from_fn(|| at_once(entries.next()).unwrap()).collect())
}

fn facts(state: &State, is_partial: bool) -> Value {
    let ending = state.ending(state.status(), state.error());
    let shown =
        json!([state.length, state.rows, state.progress(), state.wake_at(0), state.due, state.activity, ending]);
    let closed: Vec<_> = state.closed.iter().map(|closed| (&closed.id, &closed.stamp)).collect();
    if is_partial { shown } else { json!([shown, state.snapshot(), closed, state.children]) }
}

fn same(what: &str, entry: &Entry, got: Value, expected: Value) -> Checked {
    if got == expected {
        return Ok(());
    }
    Err(format!("{what} of {} is {got}, and a whole replay gives {expected}", entry.key.id))
}
