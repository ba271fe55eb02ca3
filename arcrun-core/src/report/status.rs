//! Reads where one execution stands. None of this claims it, so it works beside a live owner.

use super::{Execution, PendingWaits};
use crate::journal::{Event, JournalEntry, Reader, Summary};
use crate::model::{Error, Progress, Result};
use crate::replay;
use crate::state::State;
use crate::store::Store;

/// A finished execution takes no replay, since its last record holds all that it reports.
pub(crate) async fn status(store: &Store, id: &str) -> Result<Execution> {
    let entry = store.entry(id).await?;
    if !entry.status.is_finished() {
        return of_state(store, replay::state(store, &entry).await?).await;
    }
    let last = entry.length.saturating_sub(1);
    replay::reading(store, &entry, async |reader| match reader.read(last).await? {
        JournalEntry { event: Event::Ended(ending), payload, .. } => {
            Ok(Execution::new(id, &entry.workflow, ending, payload, Vec::new()))
        }
        _ => Err(Reader::damaged(last)),
    })
    .await
}

pub(crate) async fn of_state(store: &Store, mut state: State) -> Result<Execution> {
    let pauses = PendingWaits::of(store, &state).await?.pauses.into_iter().map(|open| open.pause).collect();
    let (ending, output) = state.ended.take().unwrap_or_else(|| (state.ending(state.status(), None), None));
    Ok(Execution::new(&state.origin.id, &state.graph().name, ending, output, pauses))
}

/// It reads the summary alone.
pub(crate) async fn progress(store: &Store, id: &str) -> Result<Progress> {
    Ok(Summary::of(&store.entry(id).await?).map_err(|fault| Error::in_execution(id, fault))?.progress)
}
