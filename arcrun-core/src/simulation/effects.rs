//! The calls that have an effect, and the promises that each must keep.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Checked;
use super::component::{Ending, Parameters};
use super::ledger::Ledger;
use crate::component::StepContext;

#[derive(Default)]
pub(super) struct Effects {
    /// Each attempt that was made, by a name that is the same in every run.
    pub attempts: BTreeSet<String>,
    /// Each stored start lets the process that stored it make one call. The values are generations.
    permits: BTreeMap<Permit, Vec<u32>>,
    calls: BTreeMap<String, usize>,
    key_by_mark: BTreeMap<String, String>,
    mark_by_key: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Permit {
    pub process: usize,
    pub execution_id: String,
    pub path: String,
    pub attempt: u32,
}

impl Effects {
    pub fn permit(&mut self, permit: Permit, generation: u32) {
        self.permits.entry(permit).or_default().push(generation);
    }

    /// Gives the generation that the call belongs to.
    pub fn check(
        &mut self,
        ledger: &Ledger,
        (process, step): (usize, &StepContext),
        parameters: &Parameters,
        mark: &str,
    ) -> Checked<u32> {
        let permit =
            Permit { process, execution_id: step.execution_id().into(), path: step.path(), attempt: step.attempt() };
        let generation = self.permits.get_mut(&permit).and_then(Vec::pop);
        let generation = generation.ok_or_else(|| format!("an effect starts with no stored start: {permit:?}"))?;
        let journal = &ledger.journals[step.execution_id()];
        let attempt = format!("{}#{generation}/{} ({mark}), attempt {}", journal.name, permit.path, permit.attempt);
        if let Some(read) = unstored_mark(&parameters.reads, ledger) {
            return Err(format!("{attempt} starts before the result {read}, which it reads, is stored"));
        }
        self.check_key(mark, step.idempotency_key()).map_err(|problem| format!("{attempt} {problem}"))?;
        let calls = self.calls.entry(attempt.clone()).or_default();
        *calls += 1;
        let current = journal.steps.get(&permit.path).filter(|_| journal.generation == generation);
        if parameters.asks_on_crash && current.is_some_and(|step| *calls > step.doubts + 1) {
            return Err(format!("{attempt} has `on_crash: ask`, and repeats unasked"));
        }
        // A stall can outlast the time-out, and then the call is never made.
        if parameters.ending != Ending::Hang {
            self.attempts.insert(attempt);
        }
        Ok(generation)
    }

    fn check_key(&mut self, mark: &str, key: String) -> Checked {
        if *self.key_by_mark.entry(mark.into()).or_insert_with(|| key.clone()) != key {
            return Err("repeats under another idempotency key".into());
        }
        if self.mark_by_key.entry(key).or_insert_with(|| mark.into()) != mark {
            return Err("has the idempotency key of another step".into());
        }
        Ok(())
    }
}

fn unstored_mark<'a>(read: &'a Value, ledger: &Ledger) -> Option<&'a str> {
    match read {
        Value::Array(items) => items.iter().find_map(|item| unstored_mark(item, ledger)),
        Value::Object(fields) => match fields.get("mark").and_then(Value::as_str) {
            Some(mark) => Some(mark).filter(|mark| !ledger.marks.contains(*mark)),
            None => fields.values().find_map(|field| unstored_mark(field, ledger)),
        },
        _ => None,
    }
}
