//! A state as a snapshot holds it: only the work in progress, so that its size does not grow with the journal.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::counters::Counters;
use super::frame::{Frame, StepOutput};
use super::{Activity, State, StepId};
use crate::base::json::{self, Json};
use crate::base::time::Millis;
use crate::journal::{Conclusion, Seq};
use crate::model::{Usage, Warning};

/// A larger output stays in the journal, and the snapshot says where.
const LARGEST_OUTPUT: usize = if cfg!(test) { 60 } else { 1024 };

#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    length: Seq,
    last_at: Millis,
    rows: u64,
    is_admitted: bool,
    conclusion: Option<Conclusion>,
    usage: Usage,
    child_usage: Vec<(StepId, Usage)>,
    may_have_written: bool,
    open_nodes: usize,
    has_failures: bool,
    due: Cow<'a, BTreeSet<StepId>>,
    activity: Cow<'a, Activity>,
    warnings: Cow<'a, [Warning]>,
    root: Cow<'a, Frame>,
    counters: Counters,
}

impl State {
    /// How many nodes a snapshot of it holds.
    pub fn open_nodes(&self) -> usize {
        self.open_nodes
    }

    pub fn snapshot(&self) -> impl Serialize {
        Snapshot {
            length: self.length,
            last_at: self.last_at,
            rows: self.rows,
            is_admitted: self.is_admitted,
            conclusion: self.conclusion.clone(),
            usage: self.usage,
            child_usage: self.child_usage.clone().into_iter().collect(),
            may_have_written: self.may_have_written,
            open_nodes: self.open_nodes,
            has_failures: self.has_failures,
            due: Cow::Borrowed(&self.due),
            activity: Cow::Borrowed(&self.activity),
            warnings: Cow::Borrowed(&self.warnings),
            root: Cow::Borrowed(&self.root),
            counters: self.counters.clone(),
        }
    }

    /// The state that a snapshot of the same generation was made of. Its large outputs are unknown.
    pub fn restore(&self, snapshot: &[u8]) -> Option<Self> {
        let stored: Snapshot<'_> = json::parse_unchecked(snapshot).ok()?;
        Some(Self {
            is_partial: true,
            frame_bytes: snapshot.len(),
            format: self.format,
            length: stored.length,
            last_at: stored.last_at,
            rows: stored.rows,
            is_admitted: stored.is_admitted,
            conclusion: stored.conclusion,
            usage: stored.usage,
            child_usage: stored.child_usage.into_iter().collect(),
            may_have_written: stored.may_have_written,
            open_nodes: stored.open_nodes,
            has_failures: stored.has_failures,
            due: stored.due.into_owned(),
            activity: stored.activity.into_owned(),
            warnings: stored.warnings.into_owned(),
            root: stored.root.into_owned(),
            counters: stored.counters,
            ..Self::new(self.origin.clone(), self.program.clone(), self.definitions.clone())
        })
    }

    /// The outputs that a snapshot left out, each with the record that holds it.
    pub fn missing_outputs(&mut self) -> Vec<(Seq, &mut Json)> {
        let (mut missing, mut frames) = (Vec::new(), vec![&mut self.root]);
        while let Some(frame) = frames.pop() {
            for slot in &mut frame.slots {
                let output = slot.output.as_mut().filter(|output| output.json.is_unknown());
                missing.extend(output.map(|output| (output.seq, &mut output.json)));
                frames.extend(slot.loops.iter_mut().flat_map(|found| found.open.values_mut()));
            }
        }
        missing
    }
}

impl Serialize for StepOutput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.seq, (self.json.text().len() <= LARGEST_OUTPUT).then_some(&self.json)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StepOutput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (seq, json): (Seq, Option<Json>) = Deserialize::deserialize(deserializer)?;
        Ok(Self { seq, json: json.unwrap_or_else(Json::unknown) })
    }
}
