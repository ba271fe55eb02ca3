//! Every step of an execution without its values, as a tree: the items of a loop stand beneath the step that runs it.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::StepStatus;
use crate::base::time::Millis;
use crate::journal::{Conclusion, EdgeState, Event, JournalEntry, Seq};
use crate::model::StepPath;
use crate::plan::{NodeId, ScopeId};
use crate::state::{State, StepId};

/// Rows are numbered as in a trace.
type Place = usize;

pub(super) struct Outline {
    pub state: State,
    pub rows: Vec<Row>,
    pub places: HashMap<StepPath, Place>,
    /// What stands beneath each row that has any, and under `None` the top level.
    pub folds: HashMap<Option<Place>, Fold>,
}

pub(super) struct Row {
    pub path: StepPath,
    /// `None` for a step inside a function.
    pub node: Option<NodeId>,
    pub status: StepStatus,
    pub attempts: SmallVec<[AttemptSpan; 1]>,
    pub error: Option<Box<str>>,
    pub child_id: Option<Box<str>>,
    pub is_reused: bool,
    pub waits_for_limit: bool,
    /// For a model: the last record after which its conversation can be read.
    pub conversation: Option<Seq>,
}

/// When one attempt ran.
#[derive(Debug, Clone, Copy)]
pub struct AttemptSpan {
    /// In milliseconds since the Unix epoch.
    pub start: i64,
    /// `None` while it runs or waits.
    pub end: Option<i64>,
    /// Whether it failed, or was cut off.
    pub has_failed: bool,
}

#[derive(Default)]
pub(super) struct Fold {
    /// The rows of each item. At the top level and in a function, each row is an item.
    pub items: Vec<SmallVec<[Place; 2]>>,
    by_index: HashMap<(ScopeId, u32), usize>,
}

impl Outline {
    pub fn new(state: State) -> Self {
        Self { state, rows: Vec::new(), places: HashMap::new(), folds: HashMap::new() }
    }

    /// Gives `None` if the entry cannot follow those before it.
    pub fn feed(&mut self, entry: &JournalEntry) -> Option<()> {
        if let Event::Started { step: path, .. } | Event::Queued { step: path, .. } = &entry.event {
            let step = self.state.step(path)?;
            if self.state.activity.get(&step).is_none() {
                self.add_row(&step, StepStatus::Running);
            }
        }
        self.update_row(entry);
        for (step, edge_state) in self.state.apply(entry)? {
            self.add_row(
                &step,
                if edge_state == EdgeState::Broken { StepStatus::Blocked } else { StepStatus::Skipped },
            );
        }
        if let Event::Ended(ending) = &entry.event {
            for row in self.rows.iter_mut().filter(|row| matches!(row.status, StepStatus::Running | StepStatus::Paused))
            {
                (row.status, row.error) =
                    (StepStatus::Failed, Some(Conclusion::error_of_stopped(ending.status).into()));
                row.end_attempt(entry.at, true);
            }
        }
        Some(())
    }

    fn add_row(&mut self, step: &StepId, status: StepStatus) {
        let (place, path, graph) = (self.rows.len(), self.state.path(step), self.state.graph());
        let scope = graph.nodes[step.node].scope;
        let (above, item) = match (self.state.inner_step(step), step.items.split_last()) {
            (Some(inner), _) => (inner.function.clone(), None),
            (None, Some((&index, outer))) => {
                (graph.loop_source(scope).map(|source| StepId::new(source, outer.into())), Some((scope, index)))
            }
            (None, None) => (None, None),
        };
        let parent = above.and_then(|above| self.places.get(&self.state.path(&above)).copied());
        let Fold { items, by_index } = self.folds.entry(parent).or_default();
        let number =
            item.filter(|_| parent.is_some()).map_or(items.len(), |item| *by_index.entry(item).or_insert(items.len()));
        items.resize(items.len().max(number + 1), SmallVec::new());
        items[number].push(place);
        self.places.insert(path.clone(), place);
        let (node, (attempts, error, child_id, is_reused, waits_for_limit, conversation)) =
            ((!step.is_inner()).then_some(step.node), Default::default());
        self.rows.push(Row { path, node, status, attempts, error, child_id, is_reused, waits_for_limit, conversation });
    }

    fn update_row(&mut self, JournalEntry { event, at, seq, .. }: &JournalEntry) -> Option<()> {
        let row = &mut self.rows[*self.places.get(event.step()?)?];
        match event {
            Event::Queued { .. } => row.waits_for_limit = true,
            Event::Started { attempt, continued, .. } => {
                if row.attempts.is_empty() || row.error.is_some() || (attempt.crashes > 0 && !continued) {
                    row.end_attempt(*at, true);
                    row.attempts.push(AttemptSpan { start: *at, end: None, has_failed: false });
                }
                (row.status, row.error, row.waits_for_limit) = (StepStatus::Running, None, false);
                (row.is_reused, row.child_id) =
                    (attempt.reuses.is_some(), attempt.child.as_ref().map(|child| child.id.as_str().into()));
                row.conversation = row.conversation.map(|_| *seq);
            }
            Event::Turned { .. } | Event::Recalled { .. } => row.conversation = Some(*seq),
            Event::Finished { error, .. } => {
                (row.status, row.error) = (
                    if error.is_some() { StepStatus::Failed } else { StepStatus::Succeeded },
                    error.as_deref().map(Into::into),
                );
                row.end_attempt(*at, error.is_some());
            }
            Event::BackedOff { error, .. } => {
                row.error = Some(error.as_str().into());
                row.end_attempt(*at, true);
            }
            Event::Withdrawn { .. } => {
                row.status = StepStatus::Skipped;
                row.end_attempt(*at, false);
            }
            Event::LoopEnded { error: Some(error), .. } => row.error = Some(error.as_str().into()),
            Event::Paused { .. } | Event::ChildPaused { is_asleep: false, .. } => row.status = StepStatus::Paused,
            _ => {}
        }
        Some(())
    }
}

impl Row {
    fn end_attempt(&mut self, at: Millis, has_failed: bool) {
        if let Some(open) = self.attempts.last_mut().filter(|last| last.end.is_none()) {
            (open.end, open.has_failed) = (Some(at), has_failed);
        }
    }
}
