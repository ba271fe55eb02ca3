//! Follows one journal of a saga by rules of its own, and holds its undos and its events to their promises.

use std::collections::{BTreeMap, HashSet};

use super::Checked;
use crate::journal::{Attempt, Event, JournalEntry, Seq, Taken};
use crate::model::{Status, StepPath};

const WITH_AN_UNDO: [&str; 7] = ["reserve", "hold", "call", "charge", "pack", "settle/book", "settle/pay"];

#[derive(Default)]
pub(super) struct Unwinding {
    /// By path: the steps that have had their effect, or may have, and whose undo has not started.
    owed: BTreeMap<String, Effect>,
    /// By the path of the undo: the step that it is taking back.
    undoing: BTreeMap<String, (String, Effect)>,
    /// The steps whose undo has failed, in any generation.
    unpaid: BTreeMap<String, Effect>,
    is_repeating: bool,
    is_concluding: bool,
    is_admitted: bool,
    is_function_spoiled: bool,
    /// Of the steps that were undone.
    undone_results: HashSet<Seq>,
    undone_keys: HashSet<u64>,
    undos: usize,
    taken: HashSet<Taken>,
}

#[derive(Clone, Copy)]
enum Effect {
    /// With this record.
    Succeeded(Seq),
    Unknown,
}

impl Unwinding {
    pub fn undos(&self) -> usize {
        self.undos
    }

    pub fn see(&mut self, JournalEntry { seq, event, .. }: &JournalEntry) -> Checked {
        match event {
            Event::Defined(_) => {
                (self.is_repeating, self.is_concluding) = (!self.unpaid.is_empty(), false);
                self.is_admitted = false;
            }
            Event::Admitted => self.is_admitted = true,
            Event::Concluding(_) => self.is_concluding = true,
            Event::Took { event, .. } if !self.taken.insert(event.clone()) => {
                return Err("it takes an event twice".into());
            }
            Event::Queued { step, attempt, .. } | Event::Started { step, attempt, .. } => {
                return self.see_start(step, attempt);
            }
            Event::Finished { step, error, .. }
                if let Some((done, effect)) = self.undoing.remove(&step.to_string()) =>
            {
                self.is_function_spoiled |= error.is_none() && done.contains('/');
                if error.is_some() {
                    self.unpaid.insert(done, effect);
                } else if let Effect::Succeeded(result) = effect {
                    self.undone_results.insert(result);
                }
                self.undos += usize::from(error.is_none());
                self.is_repeating &= !self.unpaid.is_empty();
            }
            Event::Finished { step, error: None, reused: true, .. }
                if &*step.node == "settle" && self.is_function_spoiled =>
            {
                return Err("a function is reused, though a step inside it was undone".into());
            }
            Event::Finished { step, error: None, .. } if &*step.node == "settle" => self.is_function_spoiled = false,
            Event::Finished { step, error: None, .. } => self.owe(step, Effect::Succeeded(*seq)),
            Event::Finished { step, outcome_unknown: Some(true), .. }
            | Event::BackedOff { step, outcome_unknown: Some(true), .. } => self.owe(step, Effect::Unknown),
            Event::Ended(ending) => {
                // An item has failed if it has a failure other than that of an undo.
                let has_failed = |path: &String| {
                    let item = path.find('[').filter(|_| !path.contains('/')).map(|at| &path[at..]);
                    item.is_some_and(|item| {
                        ending
                            .failures
                            .iter()
                            .any(|failure| failure.path.ends_with(item) && !failure.path.starts_with("un_"))
                    })
                };
                let is_left = |path: &&String| ending.status != Status::Succeeded || has_failed(path);
                if let Some(path) =
                    self.owed.keys().find(is_left).filter(|_| self.is_admitted).or(self.undoing.keys().next())
                {
                    return Err(format!("it ends {}, and `{path}` is not undone", ending.status));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A child that did not succeed undoes its own steps.
    fn owe(&mut self, step: &StepPath, effect: Effect) {
        if WITH_AN_UNDO.contains(&&*step.node) && (&*step.node != "call" || matches!(effect, Effect::Succeeded(_))) {
            self.owed.insert(step.to_string(), effect);
        }
    }

    fn see_start(&mut self, step: &StepPath, attempt: &Attempt) -> Checked {
        let Some(undoes) = &attempt.undoes else {
            if self.is_repeating {
                return Err(format!("`{step}` starts while an undo from before the retry is owed"));
            } else if attempt.reuses.is_some_and(|result| self.undone_results.contains(&result)) {
                return Err(format!("`{step}` reuses a result that was undone"));
            } else if step.node.contains('/')
                && attempt.reuses.is_none()
                && matches!(self.owed.get(&step.to_string()), Some(Effect::Succeeded(_)))
            {
                return Err(format!("`{step}` runs again, though its result is stored"));
            } else if attempt.key_kept && self.undone_keys.contains(&attempt.key) {
                return Err(format!("`{step}` keeps the key under which it was undone"));
            } else if attempt.follows_unknown_outcome {
                self.owe(step, Effect::Unknown);
            }
            return Ok(());
        };
        let (path, done) = (step.to_string(), undoes.step.to_string());
        if self.undoing.contains_key(&path) {
            return Ok(());
        }
        let effect = self.unpaid.remove(&done).or_else(|| self.owed.remove(&done));
        let effect = effect.ok_or_else(|| format!("`{done}` is undone twice, or without need"))?;
        let is_in_reach = |other: &str| {
            self.is_concluding
                || (!step.items.is_empty() && !other.contains('/') && other.ends_with(&format!("[{}]", step.items[0])))
        };
        let is_later = |other: &Effect| matches!((other, effect), (Effect::Succeeded(other), Effect::Succeeded(own)) if *other > own);
        if let Some((later, _)) = self.owed.iter().find(|(other, effect)| is_in_reach(other) && is_later(effect)) {
            return Err(format!("`{done}` is undone before `{later}`, which finished later"));
        } else if let Some(other) = self.undoing.keys().find(|other| is_in_reach(other)) {
            return Err(format!("`{step}` starts beside `{other}`"));
        } else if attempt.reuses.is_some() {
            return Err(format!("the undo `{step}` is reused"));
        }
        self.undone_keys.insert(undoes.key);
        self.undoing.insert(path, (done, effect));
        Ok(())
    }
}
