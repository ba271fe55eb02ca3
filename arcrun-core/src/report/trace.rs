//! The trace of an execution: a row per step, made by replaying its journal.

use super::{Rows, TraceStep, Tracer};
use crate::journal::Reader;
use crate::model::{Error, ErrorKind, Listing, NextAction, Page, Result, StepPath};
use crate::replay;
use crate::store::Store;

pub(crate) async fn trace(store: &Store, id: &str, page: Page) -> Result<Listing<TraceStep>> {
    let from = page.position()?.map_or(0, |after| after + 1);
    let rows = read_rows(store, id, Rows::Previews(from..from + page.limit as u64 + 1)).await?;
    Ok(page.cut(rows, |(place, _)| *place).map(|(_, row)| row))
}

/// Each `/` of the path leads into the child of the step before it.
pub(crate) async fn step(store: &Store, id: &str, path: &str) -> Result<TraceStep> {
    let missing = || {
        Error::new(ErrorKind::NotFound, format!("execution `{id}` has no step `{path}`"), NextAction::Trace(id.into()))
    };
    let mut found: Option<TraceStep> = None;
    for part in path.split('/') {
        let holder = found.map_or(Some(id.into()), |parent| parent.child_id).ok_or_else(missing)?;
        let rows = read_rows(store, &holder, Rows::Whole(StepPath::parse(part).ok_or_else(missing)?)).await?;
        found = Some(rows.into_iter().next().ok_or_else(missing)?.1);
    }
    found.ok_or_else(missing)
}

async fn read_rows(store: &Store, id: &str, wanted: Rows) -> Result<Vec<(u64, TraceStep)>> {
    let entry = store.entry(id).await?;
    let state = replay::definition(store, &entry).await?;
    replay::reading(store, &entry, async |reader| {
        let mut entries = reader.entries(state.length);
        let mut tracer = Tracer::new(state, wanted);
        while let Some(entry) = entries.next().await? {
            tracer.feed(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
        }
        Ok(tracer.into_rows())
    })
    .await
}
