//! The unhandled failures of a frame or a loop: all counted, the first listed.

use std::collections::BTreeMap;

use super::StepId;
use crate::base::limits;
use crate::model::{Failure, StepPath};

#[derive(Clone, Default)]
pub(super) struct Failures {
    pub count: u64,
    /// Each with its error and detail.
    first: BTreeMap<StepId, (String, Option<String>)>,
}

impl Failures {
    pub fn add(&mut self, step: StepId, error: &str, detail: Option<&str>) {
        self.absorb(Self { count: 1, first: [(step, (error.into(), detail.map(Into::into)))].into() });
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.first.extend(other.first);
        while self.first.len() > limits::LISTED_FAILURES {
            self.first.pop_last();
        }
    }

    pub fn listed(self, path: impl Fn(&StepId) -> StepPath) -> Vec<Failure> {
        self.first
            .into_iter()
            .map(|(step, (error, detail))| Failure { path: path(&step).to_string(), error, detail })
            .collect()
    }
}
