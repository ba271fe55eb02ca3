//! A state as a snapshot holds it: only the work in progress, so that its size does not grow with the journal.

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

type Position = (Seq, Millis, u64);
type Phase = (bool, Option<Conclusion>, Usage, Vec<(StepId, Usage)>, bool);
type Parts = (Position, Phase, usize, bool, BTreeSet<StepId>, Activity, Vec<Warning>, Frame, Counters);

impl State {
    /// How many nodes a snapshot of it holds.
    pub fn open_nodes(&self) -> usize {
        self.open_nodes
    }

    pub fn snapshot(&self) -> impl Serialize {
        let Self { length, last_at, rows, open_nodes, has_failures, due, activity, warnings, root, counters, .. } =
            self;
        (
            (length, last_at, rows),
            (self.is_admitted, &self.conclusion, self.usage, Vec::from_iter(&self.child_usage), self.may_have_written),
            open_nodes,
            has_failures,
            due,
            activity,
            warnings,
            root,
            counters,
        )
    }

    /// The state that a snapshot of the same generation was made of. Its large outputs are unknown.
    pub fn restore(&self, snapshot: &[u8]) -> Option<Self> {
        let (
            (length, last_at, rows),
            (is_admitted, conclusion, usage, child_usage, may_have_written),
            open_nodes,
            has_failures,
            due,
            activity,
            warnings,
            root,
            counters,
        ): Parts = json::parse_unchecked(snapshot).ok()?;
        let first = Self::new(self.origin.clone(), self.program.clone(), self.definitions.clone());
        let first = Self {
            is_partial: true,
            frame_bytes: snapshot.len(),
            format: self.format,
            is_admitted,
            conclusion,
            usage,
            child_usage: child_usage.into_iter().collect(),
            may_have_written,
            ..first
        };
        Some(Self { length, last_at, rows, open_nodes, has_failures, due, activity, warnings, root, counters, ..first })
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
