//! The trace of an execution: a row per step, made by replaying the part of its journal that a page needs.

use std::sync::Arc;

use super::tracer::OpenRows;
use super::{Reports, Rows, TraceStep, Tracer};
use crate::journal::{Reader, Seq, Summary};
use crate::model::{Error, ErrorKind, Listing, NextAction, Page, Result, StepPath};
use crate::replay::snapshots::Snapshots;
use crate::replay::{self, Purpose};
use crate::state::State;
use crate::store::StoreResult;

/// How many records are read between two looks at the rows that are still open.
const LOOK_EVERY: Seq = if cfg!(test) { 2 } else { 256 };
/// The state for the next page is kept this many rows early, since one record can add several.
const KEPT_EARLY: u64 = if cfg!(test) { 1 } else { 64 };

impl Reports<'_> {
    pub async fn trace(self, id: &str, page: Page) -> Result<Listing<TraceStep>> {
        let from = page.position()?.map_or(0, |after| after + 1);
        let tracer = self.read_rows(id, Rows::Previews(from..from + page.limit as u64 + 1)).await?;
        let has_more = tracer.has_all_rows();
        let mut rows = tracer.into_rows();
        rows.pop_if(|_| has_more);
        let next_cursor = rows.last().filter(|_| has_more).map(|(place, _)| place.to_string());
        Ok(Listing { rows, next_cursor }.map(|(_, row)| row))
    }

    /// A cursor is a generation, and the place in it to go on from. A page never parts the attempts of one step.
    pub async fn history(self, id: &str, page: Page) -> Result<Listing<TraceStep>> {
        let read = |cursor: &str| {
            cursor.split_once(':').and_then(|(first, from)| first.parse().ok().zip(from.parse::<u32>().ok()))
        };
        let (first, from) = page.cursor.as_deref().map_or(Some((0, 0)), read).ok_or_else(|| page.refusal())?;
        let (entry, mut from) = (self.store.entry(id).await?, u64::from(from));
        let _turn = self.kept.turn_to_read(&entry).await;
        replay::reading(self.store, &entry, async |reader| {
            let (starts, mut rows) = (Summary::of(&entry)?.definitions, Vec::new());
            for (generation, start) in starts.iter().enumerate().skip(first) {
                let places = from..from + page.limit.saturating_sub(rows.len()) as u64 + 1;
                let state = replay::first_state_before(reader, start + 1).await?;
                let mut tracer = Tracer::new(state, Rows::Previews(places), self.budget.pool()).with_history();
                let (mut records, end) = (reader.entries(start + 1), starts.get(generation + 1));
                while let Some(record) = records.next().await?.filter(|record| Some(&record.seq) != end) {
                    tracer.feed(&record).ok_or_else(|| Reader::damaged(record.seq))?;
                    if record.seq % LOOK_EVERY == 0 && tracer.has_all_rows() && tracer.have_attempts_ended() {
                        break;
                    }
                }
                let (has_more, found) = (tracer.has_all_rows(), tracer.into_rows());
                let next = found.last().filter(|_| has_more).map(|(place, _)| *place);
                rows.extend(found.into_iter().filter(|(place, _)| Some(*place) != next).map(|(_, row)| row));
                if let Some(place) = next {
                    return Ok(Listing { rows, next_cursor: Some(format!("{generation}:{place}")) });
                }
                from = 0;
            }
            Ok(rows.into())
        })
        .await
    }

    /// Like [`step`](Self::step), for one whose place in the trace is known, so that a snapshot can spare most of the replay.
    pub(super) async fn step_at(self, id: &str, path: &StepPath, place: u64) -> Result<Option<TraceStep>> {
        let entry = self.store.entry(id).await?;
        let tracer = replay::reading(self.store, &entry, async |reader| {
            let (first, wanted) = (replay::first_state(reader).await?, Rows::Whole(path.clone()));
            self.trace_near(reader, first, place, wanted, None).await
        });
        Ok(tracer.await?.into_rows().pop().map(|(_, row)| row))
    }

    /// Each `/` of the path leads into the child of the step before it, or else to an inner step.
    pub async fn step(self, id: &str, path: &str) -> Result<TraceStep> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("execution `{id}` has no step `{path}`"),
                NextAction::Trace(id.into()),
            )
        };
        let (mut holder, mut start) = (id.to_owned(), 0);
        for end in path.match_indices('/').map(|(at, _)| at).chain([path.len()]) {
            let tracer =
                self.read_rows(&holder, Rows::Whole(StepPath::parse(&path[start..end]).ok_or_else(missing)?)).await?;
            match tracer.into_rows().pop().map(|(_, row)| row) {
                Some(row) if end == path.len() => return Ok(row),
                Some(TraceStep { child_id: Some(child), .. }) => (holder, start) = (child, end + 1),
                _ => {}
            }
        }
        Err(missing())
    }

    async fn read_rows(self, id: &str, wanted: Rows) -> Result<Tracer> {
        let entry = self.store.entry(id).await?;
        let _turn = self.kept.turn_to_read(&entry).await;
        replay::reading(self.store, &entry, async |reader| {
            let Rows::Previews(places) = wanted.clone() else {
                return self.trace_from(reader, replay::first_state(reader).await?, wanted, None).await;
            };
            // Each page hands its state on to the next, which then needs neither the input nor a snapshot read again.
            let keep_at = places.end.checked_sub(KEPT_EARLY);
            let kept = self.kept.take(reader, Purpose::Tracing).await?.map(|(state, _)| Arc::unwrap_or_clone(state));
            let start = match kept.filter(|state| state.rows <= places.start) {
                Some(state) => state,
                None => replay::first_state(reader).await?,
            };
            self.trace_near(reader, start, places.start, wanted, keep_at).await
        })
        .await
    }

    /// From the last snapshot before a place, if that has all the values that the rows need.
    async fn trace_near(
        self,
        reader: &Reader,
        start: State,
        place: u64,
        wanted: Rows,
        keep_at: Option<u64>,
    ) -> StoreResult<Tracer> {
        if place - start.rows > 2 * KEPT_EARLY
            && let Some(near) = Snapshots::new(self.store, reader).before_row(&start, place).await
        {
            let tracer = self.trace_from(reader, near, wanted.clone(), None).await?;
            if !tracer.lacks_values() {
                return Ok(tracer);
            }
        }
        self.trace_from(reader, start, wanted, keep_at).await
    }

    /// Stops once its rows can no longer change. `keep_at` is the row at which the state is kept for the next page.
    async fn trace_from(
        self,
        reader: &Reader,
        start: State,
        wanted: Rows,
        mut keep_at: Option<u64>,
    ) -> StoreResult<Tracer> {
        let (mut entries, mut tracer) = (reader.entries(start.length), Tracer::new(start, wanted, self.budget.pool()));
        let (mut last_seen, mut skipped_for) = (OpenRows::new(), OpenRows::new());
        while !tracer.lacks_values()
            && let Some(entry) = entries.next().await?
        {
            if keep_at.take_if(|row| tracer.state().rows >= *row).is_some() && !tracer.state().is_partial {
                self.kept.keep(Purpose::Tracing, tracer.state().clone().into(), None);
            }
            tracer.feed(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
            if entry.seq % LOOK_EVERY != 0 || !tracer.has_all_rows() {
                continue;
            }
            let open = tracer.open_rows();
            if open.is_empty() {
                break;
            }
            // A pause or a loop can stay open for the rest of the journal, so what does not concern it is skipped.
            if open == last_seen && open != skipped_for {
                let is_unchanged =
                    |later: &State| open.iter().all(|(step, version)| later.row_version(step) == Some(*version));
                if let Some(later) = Snapshots::new(self.store, reader).last_where(tracer.state(), is_unchanged).await {
                    entries = reader.entries(later.length);
                    tracer.skip_to(later);
                }
                skipped_for.clone_from(&open);
            }
            last_seen = open;
        }
        Ok(tracer)
    }
}
