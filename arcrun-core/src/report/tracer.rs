//! Makes the rows of a trace from journal entries.
//!
//! No record holds a step's parameters. They are rendered again from the state that the step saw.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::{StepStatus, TraceStep};
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::base::{limits, text};
use crate::journal::{Conclusion, EdgeState, Ending, Event, JournalEntry, Seq};
use crate::model::{Status, StepPath, step_key};
use crate::state::{Name, State, StepId};

const PREVIEW_BYTES: usize = 2_048;
const PREVIEW_CHARS: usize = 500;

/// Which rows to make.
#[derive(Clone)]
pub(crate) enum Rows {
    /// Those at these places in the order of start, with large values cut.
    Previews(Range<u64>),
    Whole(StepPath),
    AllWhole,
}

pub(crate) struct Tracer {
    state: State,
    wanted: Rows,
    seen: u64,
    rows: Vec<(u64, TraceStep)>,
    /// Each row's index, when its step started, and how many of its notes are about its parameters.
    started: HashMap<StepPath, (usize, Millis, usize)>,
    /// The memory that the values of further rows may take. Past it a page ends early, and whole values are cut.
    room: usize,
    /// Whether a row needed a value that a snapshot left out.
    lacks_values: bool,
    /// In a history: the attempts before the last, each with its step's place.
    earlier: Option<Vec<(u64, TraceStep)>>,
}

/// The steps whose rows can still change, each with a mark that changes when its row does.
pub(crate) type OpenRows = Vec<(StepId, (Option<Seq>, usize))>;

impl Tracer {
    pub fn new(state: State, wanted: Rows, room: usize) -> Self {
        Self {
            seen: state.rows,
            state,
            wanted,
            rows: Vec::new(),
            started: HashMap::new(),
            room,
            lacks_values: false,
            earlier: None,
        }
    }

    /// Makes a row for each attempt.
    pub fn with_history(self) -> Self {
        Self { earlier: Some(Vec::new()), ..self }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn lacks_values(&self) -> bool {
        self.lacks_values
    }

    /// Whether no further row is wanted.
    pub fn has_all_rows(&self) -> bool {
        match &self.wanted {
            Rows::Previews(places) => self.seen >= places.end,
            Rows::Whole(_) => !self.rows.is_empty(),
            Rows::AllWhole => false,
        }
    }

    /// A step's loop may go on after that.
    pub fn have_attempts_ended(&self) -> bool {
        self.rows.iter().all(|(_, row)| !matches!(row.status, StepStatus::Running | StepStatus::Paused))
    }

    pub fn open_rows(&self) -> OpenRows {
        let steps = self.rows.iter().filter_map(|(_, row)| self.state.step(&StepPath::parse(&row.path)?));
        steps
            .filter_map(|step| Some((self.state.row_version(&step)?, step)))
            .map(|(version, step)| (step, version))
            .collect()
    }

    /// Goes on from a later state, up to which no record has changed a row.
    pub fn skip_to(&mut self, later: State) {
        self.state = later;
    }

    /// Each row with its place in the order of start.
    pub fn into_rows(self) -> Vec<(u64, TraceStep)> {
        let Some(mut rows) = self.earlier else { return self.rows };
        rows.extend(self.rows);
        rows.sort_by_key(|(place, _)| *place);
        rows
    }

    /// Gives `None` if the entry cannot follow those before it.
    pub fn feed(&mut self, entry: &JournalEntry) -> Option<()> {
        if let Event::Started { step: path, .. } | Event::Queued { step: path, .. } = &entry.event {
            let step = self.state.step(path)?;
            if self.state.activity.get(&step).is_none() {
                self.start_row(&step, entry.at);
            }
        }
        self.set_attempt_apart(entry);
        self.note_answer(&entry.event);
        self.update_row(entry);
        for (step, edge_state) in self.state.apply(entry)? {
            self.add_row(
                &step,
                if edge_state == EdgeState::Broken { StepStatus::Blocked } else { StepStatus::Skipped },
            );
        }
        if let Event::Concluding(Conclusion { status, .. }) | Event::Ended(Ending { status, .. }) = entry.event {
            self.close_stopped_rows(status);
        }
        Some(())
    }

    fn add_row(&mut self, step: &StepId, status: StepStatus) -> Option<usize> {
        let (place, path, node) = (self.seen, self.state.path(step), self.state.node(step));
        self.seen += 1;
        match &self.wanted {
            Rows::Previews(places) if !places.contains(&place) => return None,
            Rows::Whole(wanted) if *wanted != path => return None,
            _ => {}
        }
        if let (Rows::Previews(places), 0, false) = (&mut self.wanted, self.room, self.rows.is_empty()) {
            // This row only shows that there is a next page.
            places.end = place + 1;
        }
        let row = TraceStep {
            path: path.to_string(),
            node: node.name.to_string(),
            component: node.component().into(),
            status,
            attempts: 0,
            started_at: None,
            duration_ms: None,
            input: Value::Null,
            output: Value::Null,
            error: None,
            detail: None,
            idempotency_key: None,
            key_kept: false,
            truncated: false,
            reused: false,
            notes: Vec::new(),
            child_id: None,
            undoes: self.state.owed(step).map(|owed| owed.undoes.step.to_string()),
            answered_by: None,
            answered_at: None,
            retry: self.earlier.as_ref().map(|_| self.state.program.defined.generation),
        };
        self.rows.push((place, row));
        Some(self.rows.len() - 1)
    }

    fn start_row(&mut self, step: &StepId, at: Millis) {
        // An undo that a retry repeats may have the path of a later one.
        let Some(index) = self.add_row(step, StepStatus::Running) else {
            self.started.remove(&self.state.path(step));
            return;
        };
        let parameters = self.state.parameters(step).ok();
        self.lacks_values |= self.state.is_partial && parameters.as_ref().is_some_and(|rendered| rendered.partial);
        // Such a key may be missed by whoever gets the request.
        let calls_out = !self.state.node(step).is_pure();
        let left_out =
            parameters.iter().filter(|_| calls_out).flat_map(|rendered| &rendered.left_out).take(limits::NOTES);
        let notes =
            left_out.map(|(key, placeholder)| format!("`{key}` was left out, since {placeholder} has no value"));
        self.rows[index].1.notes = notes.collect();
        self.started.insert(self.state.path(step), (index, at, self.rows[index].1.notes.len()));
        let (input, truncated) = self.shown(&parameters.map(|rendered| rendered.value).unwrap_or_default());
        let row = &mut self.rows[index].1;
        (row.input, row.truncated) = (input, truncated);
    }

    /// In a history, the start of a further attempt ends the row of the one before.
    fn set_attempt_apart(&mut self, entry: &JournalEntry) -> Option<()> {
        let (earlier, Event::Started { step, .. } | Event::BackedOff { step, .. }) =
            (self.earlier.as_mut()?, &entry.event)
        else {
            return None;
        };
        let (index, started_at, _) = self.started.get(step)?;
        let (place, row) = &mut self.rows[*index];
        match &entry.event {
            Event::Started { attempt, continued: false, .. } if row.error.is_some() || attempt.crashes > 0 => {
                let error = row.error.take().or_else(|| Some("a crash cut it off".into()));
                let (started_at, duration_ms) = (row.started_at.take(), row.duration_ms.take());
                earlier.push((
                    *place,
                    TraceStep { status: StepStatus::Failed, error, started_at, duration_ms, ..row.clone() },
                ));
            }
            Event::BackedOff { .. } => row.duration_ms = Some(time::between(*started_at, entry.at).as_millis() as u64),
            _ => {}
        }
        Some(())
    }

    fn note_answer(&mut self, event: &Event) -> Option<()> {
        let Event::Closed { pause, answered: Some(answered), .. } = event else { return None };
        let step = self.state.activity.find(&Name::Pause(pause.clone()))?;
        let row = &mut self.rows[self.started.get(&self.state.path(step))?.0].1;
        (row.answered_by, row.answered_at) = (Some(answered.by.clone()), Some(time::rfc3339(answered.at)));
        Some(())
    }

    fn update_row(&mut self, entry: &JournalEntry) {
        let Some(path) = entry.event.step().filter(|_| !matches!(entry.event, Event::Queued { .. })) else { return };
        let Some((index, started_at, own_notes)) = self.started.get_mut(path) else { return };
        // The wait for a limit comes before the first attempt.
        if self.rows[*index].1.started_at.is_none() {
            (*started_at, self.rows[*index].1.started_at) = (entry.at, Some(time::rfc3339(entry.at)));
        }
        let (index, started_at, own_notes) = (*index, *started_at, *own_notes);
        let output = matches!(entry.event, Event::Finished { .. }).then(|| self.shown(&self.state.output_in(entry)));
        let row = &mut self.rows[index].1;
        match (&entry.event, output) {
            (Event::Started { attempt, .. }, _) => {
                (row.status, row.attempts, row.reused) =
                    (StepStatus::Running, attempt.number, attempt.reuses.is_some());
                row.child_id = attempt.child.as_ref().map(|child| child.id.clone());
                let calls_out =
                    self.state.step(path).is_some_and(|step| !self.state.node(&step).is_pure() && attempt.scope == 0);
                if calls_out && attempt.fingerprint.is_some() && attempt.reuses.is_none() && attempt.child.is_none() {
                    row.idempotency_key = Some(step_key(&self.state.origin.incarnation, attempt.call_key()));
                    row.key_kept = attempt.key_kept;
                }
            }
            (Event::Finished { error, detail, .. }, Some((output, truncated))) => {
                row.detail.clone_from(detail);
                row.status = if error.is_some() { StepStatus::Failed } else { StepStatus::Succeeded };
                (row.output, row.error, row.truncated) = (output, error.clone(), row.truncated || truncated);
                row.duration_ms = Some(time::between(started_at, entry.at).as_millis() as u64);
            }
            (Event::Turned { calls, .. }, _) if row.notes.len() < limits::NOTES => {
                let calls = calls.iter().map(|call| {
                    call.refusal.iter().fold(call.tool.clone(), |tool, refusal| format!("{tool} (refused: {refusal})"))
                });
                row.notes
                    .push(text::cut(&format!("calls {}", Vec::from_iter(calls).join(", ")), limits::MESSAGE_CHARS));
            }
            (Event::Withdrawn { .. }, _) => row.status = StepStatus::Skipped,
            (Event::Noted { notes, .. }, _) => {
                let freed: usize = row.notes.splice(own_notes.., notes.iter().cloned()).map(|note| note.len()).sum();
                self.room =
                    self.room.saturating_sub(notes.iter().map(String::len).sum::<usize>().saturating_sub(freed));
            }
            (Event::BackedOff { error, .. } | Event::LoopEnded { error: Some(error), .. }, _) => {
                row.error = Some(error.clone())
            }
            (Event::Paused { .. } | Event::ChildPaused { is_asleep: false, .. }, _) => row.status = StepStatus::Paused,
            _ => {}
        }
    }

    fn close_stopped_rows(&mut self, status: Status) {
        let is_active = |path: &str| {
            StepPath::parse(path).and_then(|path| self.state.activity.get(&self.state.step(&path)?)).is_some()
        };
        for (_, row) in &mut self.rows {
            if matches!(row.status, StepStatus::Running | StepStatus::Paused) && !is_active(&row.path) {
                (row.status, row.error) = (StepStatus::Failed, Some(Conclusion::error_of_stopped(status).into()));
            }
        }
    }

    /// A value for a row, and whether it was cut.
    fn shown(&mut self, value: &Json) -> (Value, bool) {
        let is_cut = || matches!(self.wanted, Rows::Previews(_)) || value.parsed_size() > self.room;
        match value.text().get(..PREVIEW_BYTES).filter(|_| is_cut()) {
            Some(start) => (text::cut(&String::from_utf8_lossy(start), PREVIEW_CHARS).into(), true),
            None => {
                self.room = self.room.saturating_sub(value.parsed_size());
                (value.with_long_integers_as_text().to_value(), false)
            }
        }
    }
}
