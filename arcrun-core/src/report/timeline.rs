//! The part of an execution's outline that a viewer has unfolded. A process keeps the outlines that were lately viewed.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::outline::{AttemptSpan, Outline};
use super::{Reports, StepStatus, TraceStep};
use crate::base::json::Json;
use crate::journal::{Reader, Seq};
use crate::model::{Result, StepPath};
use crate::plan::Plan;
use crate::replay;
use crate::state::{ShownTurn, State, StepState, Turn};
use crate::store::Entry;

const MOST_OUTLINES: usize = 64;
/// Of the kept outlines other than the latest, in records.
const MOST_KEPT: Seq = 1_000_000;
const TOP_ROWS: usize = 200;
const ITEMS: usize = 20;
const TIMERS: usize = 5;

type Shared = Arc<tokio::sync::Mutex<Option<Outline>>>;

/// By incarnation, the latest first, each with its journal's length.
#[derive(Default)]
pub(crate) struct Outlines(Mutex<VecDeque<(String, Seq, Shared)>>);

/// An execution's steps, as far as they are unfolded.
#[derive(Debug, Clone)]
pub struct Timeline {
    /// Its workflow.
    pub plan: Plan,
    /// By node: how many of its steps have each status, from the most urgent.
    pub nodes: Vec<Vec<(StepStatus, u64)>>,
    /// When it started or was last retried, in milliseconds since the Unix epoch.
    pub start: i64,
    /// When it last moved.
    pub end: i64,
    /// The top level.
    pub top: Items,
    /// The first few steps that wait for a time.
    pub timers: Vec<Timer>,
}

/// A step that waits for a time.
#[derive(Debug, Clone)]
pub struct Timer {
    /// The step.
    pub path: String,
    /// In milliseconds since the Unix epoch.
    pub until: i64,
    /// Whether it will then try again after a failure.
    pub is_backoff: bool,
}

/// A page of what stands beneath a step, with failed items first, or of the top level, in order of start.
#[derive(Debug, Clone, Default)]
pub struct Items {
    /// How many items there are.
    pub count: usize,
    /// How many of them have a step that failed.
    pub failed: usize,
    /// When the first of them started, and when the last ended.
    pub span: Option<AttemptSpan>,
    /// The numbers of the items on this page.
    pub shown: std::ops::Range<usize>,
    /// How many items a page has.
    pub page_size: usize,
    /// The steps of those items.
    pub rows: Vec<TimelineRow>,
}

/// One step.
#[derive(Debug, Clone)]
pub struct TimelineRow {
    /// Such as `post[3]`.
    pub path: String,
    /// Where it stands.
    pub status: StepStatus,
    /// Its attempts.
    pub attempts: Vec<AttemptSpan>,
    /// Why it, its last attempt or its loop failed.
    pub error: Option<String>,
    /// The execution that it runs.
    pub child_id: Option<String>,
    /// Whether its output comes from before a retry.
    pub is_reused: bool,
    /// Whether it waits for a limit.
    pub waits_for_limit: bool,
    /// The items of its loops, its calls of tools, or its inner steps. They have rows only if it is unfolded.
    pub items: Option<Items>,
}

impl Outlines {
    fn of(&self, entry: &Entry) -> Shared {
        let mut kept = self.0.lock();
        let found = kept.iter().position(|(incarnation, ..)| *incarnation == entry.incarnation);
        let shared = found.and_then(|place| kept.remove(place)).map(|(.., shared)| shared).unwrap_or_default();
        while kept.len() >= MOST_OUTLINES || kept.iter().map(|(_, length, _)| length).sum::<Seq>() > MOST_KEPT {
            kept.pop_back();
        }
        kept.push_front((entry.incarnation.clone(), entry.length, shared.clone()));
        shared
    }

    /// How many records of an execution have yet to be read.
    pub fn unread(&self, entry: &Entry) -> Seq {
        let read = self.of(entry).try_lock().ok().and_then(|outline| Some(outline.as_ref()?.state.length));
        entry.length.saturating_sub(read.unwrap_or(0))
    }
}

impl Reports<'_> {
    /// `unfolded` has the paths of steps, and the empty one for the top level, each with the first item to show.
    pub async fn timeline(self, id: &str, unfolded: &BTreeMap<String, usize>) -> Result<Timeline> {
        self.with_outline(&self.store.entry(id).await?, |outline| {
            let mut nodes = vec![[0; StepStatus::BY_URGENCY.len()]; outline.state.graph().nodes.len()];
            for row in &outline.rows {
                row.node.into_iter().for_each(|node| nodes[node][row.status.urgency()] += 1);
            }
            let counted =
                |counts| StepStatus::BY_URGENCY.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect();
            let view = View { outline, unfolded, summaries: summarize(outline) };
            Timeline {
                plan: outline.state.program.plan.clone(),
                nodes: nodes.into_iter().map(counted).collect(),
                start: outline
                    .rows
                    .iter()
                    .find_map(|row| row.attempts.first())
                    .map_or(outline.state.last_at, |first| first.start),
                end: outline.state.last_at,
                timers: timers(&outline.state),
                top: view.items(None, Some(unfolded.get("").copied().unwrap_or(0))),
            }
        })
        .await
    }

    /// A step whole, and if it is a model's, its turns before the last.
    pub async fn open_step(self, id: &str, path: &str) -> Result<(TraceStep, Vec<ShownTurn>)> {
        let (entry, parsed) = (self.store.entry(id).await?, StepPath::parse(path));
        let found = self.with_outline(&entry, |outline| {
            let place = *outline.places.get(parsed.as_ref()?)?;
            Some((place as u64, outline.rows[place].conversation))
        });
        let (place, conversation) = found.await?.unzip();
        let step = match parsed.zip(place) {
            Some((parsed, place)) => self.step_at(id, &parsed, place).await?,
            None => None,
        };
        let turns = match conversation.flatten() {
            Some(seq) => {
                replay::reading(self.store, &entry, async |reader| replay::conversation(reader, seq).await).await?
            }
            None => Json::list([]),
        };
        Ok((if let Some(step) = step { step } else { self.step(id, path).await? }, Turn::shown(&turns)))
    }

    async fn with_outline<T>(self, entry: &Entry, read: impl FnOnce(&Outline) -> T) -> Result<T> {
        let shared = self.outlines.of(entry);
        let mut kept = shared.lock().await;
        replay::reading(self.store, entry, async |reader| {
            if let Some(outline) = &*kept
                && !replay::is_of_journal(reader, &outline.state).await?
            {
                *kept = None;
            }
            let outline = match &mut *kept {
                Some(outline) => outline,
                empty => empty.insert(Outline::new(replay::first_state(reader).await?)),
            };
            let mut records = reader.entries(outline.state.length);
            while let Some(record) = records.next().await? {
                outline.feed(&record).ok_or_else(|| Reader::damaged(record.seq))?;
            }
            Ok(read(outline))
        })
        .await
    }
}

fn timers(state: &State) -> Vec<Timer> {
    let waits = state.activity.timers().filter_map(|(_, step)| {
        let (until, is_backoff) = match state.activity.get(step)?.state {
            StepState::BackingOff { until } => (until, true),
            StepState::Sleeping { until, .. } | StepState::Resting { until } => (until, false),
            StepState::ChildPaused { wake_at: Some(until @ 1..), is_asleep: true, .. } => (until, false),
            _ => return None,
        };
        Some(Timer { path: state.path(step).to_string(), until, is_backoff })
    });
    waits.take(TIMERS).collect()
}

/// Of all that stands beneath a row.
#[derive(Clone, Copy)]
struct Summary {
    urgency: usize,
    span: Option<AttemptSpan>,
}

/// For the rows that have a fold. A row comes after the one that it stands beneath, so one pass from the end does it.
fn summarize(outline: &Outline) -> HashMap<usize, Summary> {
    let join = |a: AttemptSpan, b: AttemptSpan| AttemptSpan {
        start: a.start.min(b.start),
        end: a.end.zip(b.end).map(|(a, b)| a.max(b)),
        has_failed: false,
    };
    let (mut summaries, mut parents) = (
        HashMap::<usize, Summary>::new(),
        Vec::from_iter(outline.folds.iter().filter_map(|(parent, fold)| Some(((*parent)?, fold)))),
    );
    parents.sort_unstable_by_key(|(parent, _)| std::cmp::Reverse(*parent));
    for (parent, fold) in parents {
        let mut all = Summary { urgency: usize::MAX, span: None };
        for place in fold.items.iter().flatten() {
            let (row, below) = (&outline.rows[*place], summaries.get(place));
            all.urgency = all.urgency.min(row.status.urgency()).min(below.map_or(usize::MAX, |below| below.urgency));
            all.span = all
                .span
                .into_iter()
                .chain(row.attempts.iter().copied())
                .chain(below.and_then(|below| below.span))
                .reduce(join);
        }
        summaries.insert(parent, all);
    }
    summaries
}

struct View<'a> {
    outline: &'a Outline,
    unfolded: &'a BTreeMap<String, usize>,
    summaries: HashMap<usize, Summary>,
}

impl View<'_> {
    /// With no `first`, it only counts.
    fn items(&self, parent: Option<usize>, first: Option<usize>) -> Items {
        let Some(fold) = self.outline.folds.get(&parent) else { return Items::default() };
        let urgency = |place: &usize| {
            let below = self.summaries.get(place).map_or(usize::MAX, |below| below.urgency);
            self.outline.rows[*place].status.urgency().min(below).min(StepStatus::Succeeded.urgency())
        };
        let mut items: Vec<_> = fold.items.iter().map(|rows| (rows.iter().map(urgency).min(), rows)).collect();
        let failed = items.iter().filter(|(urgency, _)| *urgency == Some(StepStatus::Failed.urgency())).count();
        let page_size = if parent.is_some() { ITEMS } else { TOP_ROWS };
        let shown = first.map(|first| first.min((items.len() - 1) / page_size * page_size));
        let shown = shown.map_or(0..0, |first| first..items.len().min(first + page_size));
        if parent.is_some() && !shown.is_empty() {
            items.sort_by_key(|(urgency, _)| *urgency);
        }
        Items {
            count: items.len(),
            failed,
            span: parent.and_then(|parent| self.summaries.get(&parent)?.span),
            rows: items[shown.clone()].iter().flat_map(|(_, rows)| rows.iter().map(|place| self.row(*place))).collect(),
            shown,
            page_size,
        }
    }

    fn row(&self, place: usize) -> TimelineRow {
        let (row, path) = (&self.outline.rows[place], self.outline.rows[place].path.to_string());
        TimelineRow {
            status: row.status,
            attempts: row.attempts.to_vec(),
            error: row.error.as_deref().map(Into::into),
            child_id: row.child_id.as_deref().map(Into::into),
            is_reused: row.is_reused,
            waits_for_limit: row.waits_for_limit,
            items: self
                .summaries
                .contains_key(&place)
                .then(|| self.items(Some(place), self.unfolded.get(&path).copied())),
            path,
        }
    }
}
