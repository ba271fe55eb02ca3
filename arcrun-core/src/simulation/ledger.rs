//! What the store holds, followed record by record, and the promises that each record must keep.
//!
//! It shares no rule with the engine's own state, so that one mistake cannot be made by both.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Checked;
use super::component::without_ids;
use crate::journal::{Attempt, Event, JournalEntry, Seq};
use crate::model::{PauseKind, Progress, Status};
use crate::report::{Execution, ProgressEvent, attempt_in};

pub(super) const ROOT: &str = "root";

#[derive(Default)]
pub(super) struct Ledger {
    /// By id. A child is entered when the start of its step is stored.
    pub journals: BTreeMap<String, Journal>,
    /// By a name that is the same in every run: the output of each step, and the end of each execution.
    pub results: BTreeMap<String, Value>,
    /// Those of the stored outputs.
    pub marks: BTreeSet<String>,
    /// The processes that have suffered a blow.
    pub interrupted: BTreeSet<usize>,
    pauses: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Journal {
    /// The same in every run, unlike the id.
    pub name: String,
    /// The execution through which it is driven.
    pub top: String,
    pub length: Seq,
    pub generation: u32,
    pub status: Status,
    /// Those of this generation, by path.
    pub steps: BTreeMap<String, Step>,
    progress: Vec<Progress>,
    percent: u8,
    untold: Vec<(crate::report::Phase, String)>,
}

pub(super) struct Step {
    pub stage: Stage,
    attempt: u32,
    /// How often it was in doubt.
    pub doubts: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stage {
    InFlight {
        attempt: u32,
        process: usize,
    },
    BackingOff {
        attempt: u32,
    },
    InDoubt,
    /// Its call has returned, and an answer or a deadline will finish it.
    Waiting,
    Finished,
}

impl Ledger {
    pub fn new() -> Self {
        let root = Journal { name: ROOT.into(), top: ROOT.into(), ..Journal::default() };
        Self { journals: [(ROOT.into(), root)].into(), ..Self::default() }
    }

    pub fn journal(&mut self, id: &str) -> Checked<&mut Journal> {
        self.journals.get_mut(id).ok_or_else(|| format!("the child {id} exists before the start of its step is stored"))
    }

    pub fn has_finished(&self) -> bool {
        self.journals.values().all(|journal| journal.status.is_finished())
    }

    pub fn record(&mut self, id: &str, entry: &JournalEntry, process: usize) -> Checked {
        self.check_repeat(id, &entry.event)?;
        let payload = || without_ids(entry.payload.as_ref().map(|payload| payload.to_value()).unwrap_or_default());
        let journal = self.journal(id)?;
        let place = format!("{}#{}", journal.name, journal.generation);
        journal.length = entry.seq + 1;
        journal.untold.extend(attempt_in(&entry.event).map(|(phase, step, _)| (phase, step.to_string())));
        match &entry.event {
            Event::Defined(defined) => {
                (journal.generation, journal.percent) = (defined.generation, 0);
                journal.steps.clear();
            }
            Event::Started { step, attempt, .. } => {
                journal.start(step.to_string(), attempt, process)?;
                if let Some(child) = &attempt.child {
                    let top = if child.detached { child.id.clone() } else { journal.top.clone() };
                    let entered = Journal { name: format!("{place}/{step}"), top, ..Journal::default() };
                    self.journals.entry(child.id.clone()).or_insert(entered);
                }
            }
            Event::BackedOff { step, .. } => {
                let step = journal.unfinished(&step.to_string())?;
                if !matches!(step.stage, Stage::InFlight { .. } | Stage::Waiting) {
                    return Err("no attempt was made".into());
                }
                step.stage = Stage::BackingOff { attempt: step.attempt };
            }
            Event::Slept { step, .. } => journal.unfinished(&step.to_string())?.stage = Stage::Waiting,
            Event::Paused { step, pause } => {
                let (step, is_doubt) = (journal.unfinished(&step.to_string())?, pause.kind == PauseKind::InDoubt);
                step.stage = if is_doubt { Stage::InDoubt } else { Stage::Waiting };
                step.doubts += usize::from(is_doubt);
                self.pauses.insert(pause.id.clone());
            }
            Event::Finished { step, breakpoint, .. } => {
                journal.unfinished(&step.to_string())?.stage = Stage::Finished;
                let output = payload();
                self.pauses.extend(breakpoint.clone());
                self.marks.extend(output["data"]["mark"].as_str().map(Into::into));
                self.results.insert(format!("{place}/{step}"), output);
            }
            Event::Ended(ending) => {
                let end = json!([ending.status, payload(), ending.error, ending.failures, ending.failure_count]);
                self.results.insert(place, end);
            }
            _ => {}
        }
        Ok(())
    }

    /// Only a blow to the process that has a call in flight makes it repeat, or puts it in doubt.
    fn check_repeat(&mut self, id: &str, event: &Event) -> Checked {
        let path = match event {
            Event::Started { step, attempt, .. } if attempt.child.is_none() && attempt.reuses.is_none() => step,
            Event::Paused { step, pause } if pause.kind == PauseKind::InDoubt => step,
            _ => return Ok(()),
        };
        match self.journal(id)?.steps.get(&path.to_string()).map(|step| step.stage) {
            Some(Stage::InFlight { process, .. }) if !self.interrupted.contains(&process) => {
                Err(format!("the call of {path} is given up, though its process was not interrupted"))
            }
            _ => Ok(()),
        }
    }

    pub fn check_report(&mut self, execution: &Execution) -> Checked {
        if let Some(pause) = execution.pauses.iter().find(|pause| !self.pauses.contains(&pause.pause_id)) {
            return Err(format!("a pause is announced before it is stored: {pause:?}"));
        }
        let Execution { status, output, error, failures, failure_count, .. } = execution;
        let journal = self.journal(&execution.execution_id)?;
        let (name, latest) = (journal.name.clone(), journal.generation);
        let end = json!([status, without_ids(output.clone()), error, failures, failure_count]);
        let is_stored = (0..=latest).any(|generation| self.results.get(&format!("{name}#{generation}")) == Some(&end));
        if status.is_finished() && !is_stored {
            return Err(format!("an end is announced before it is stored: {execution:?}"));
        }
        Ok(())
    }
}

impl Journal {
    fn unfinished(&mut self, path: &str) -> Checked<&mut Step> {
        let step = self.steps.get_mut(path).filter(|step| step.stage != Stage::Finished);
        step.ok_or_else(|| format!("{path} has not started, or has a result already"))
    }

    fn start(&mut self, path: String, next: &Attempt, process: usize) -> Checked {
        match self.steps.get(&path).map(|step| &step.stage) {
            None | Some(Stage::InDoubt) => {}
            Some(Stage::BackingOff { attempt }) if next.number == attempt + 1 => {}
            Some(Stage::InFlight { attempt, .. }) if next.number == *attempt => {}
            Some(stage) => return Err(format!("{path} starts attempt {}, though it is {stage:?}", next.number)),
        }
        let doubts = self.steps.get(&path).map_or(0, |step| step.doubts);
        self.steps.insert(
            path,
            Step { stage: Stage::InFlight { attempt: next.number, process }, attempt: next.number, doubts },
        );
        Ok(())
    }

    pub fn record_progress(&mut self, progress: Progress) -> Checked {
        if progress.percent < self.percent || (progress.percent == 100) != (progress.status == Status::Succeeded) {
            return Err(format!("{} goes from {} percent to {progress:?}", self.name, self.percent));
        }
        (self.percent, self.status) = (progress.percent, progress.status);
        self.progress.push(progress);
        Ok(())
    }

    pub fn check_progress(&self, progress: Progress) -> Checked {
        let is_stored = self.progress.contains(&progress);
        is_stored.then_some(()).ok_or_else(|| format!("progress is announced before it is stored: {progress:?}"))
    }

    pub fn check_status(&self, status: Status) -> Checked {
        let is_stored = self.progress.iter().any(|progress| progress.status == status);
        is_stored.then_some(()).ok_or_else(|| format!("the sink is told of the status {status} before it is stored"))
    }

    pub fn check_event(&mut self, event: &ProgressEvent) -> Checked {
        let path = event.items.iter().fold(event.node.clone(), |path, item| format!("{path}[{item}]"));
        let place = self.untold.iter().position(|(phase, stored)| *phase == event.phase && *stored == path);
        let place = place.ok_or_else(|| format!("the sink is told twice, or before it is stored: {event:?}"))?;
        self.untold.swap_remove(place);
        Ok(())
    }
}
