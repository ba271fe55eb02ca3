//! The unhandled failures of a frame or a loop: all counted, the first listed.

use serde::{Deserialize, Serialize};

use super::StepId;
use crate::base::limits;
use crate::model::{Failure, StepPath};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Failures {
    pub count: u64,
    /// In order, each with its error and detail.
    first: Vec<(StepId, String, Option<String>)>,
}

impl Failures {
    pub fn add(&mut self, step: StepId, error: &str, detail: Option<&str>) {
        self.absorb(Self { count: 1, first: vec![(step, error.into(), detail.map(Into::into))] });
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        for failure in other.first {
            match self.first.binary_search_by(|(step, ..)| step.cmp(&failure.0)) {
                Ok(place) => self.first[place] = failure,
                Err(place) => self.first.insert(place, failure),
            }
            self.first.truncate(limits::LISTED_FAILURES);
        }
    }

    /// An error, with what the first failure knows beside it.
    pub fn with_detail(&self, error: &str) -> String {
        match self.first.first() {
            Some((_, _, Some(detail))) => format!("{error} ({detail})"),
            _ => error.into(),
        }
    }

    pub fn first_error(&self) -> Option<&str> {
        self.first.first().map(|(_, error, _)| &**error)
    }

    pub fn listed(self, path: impl Fn(&StepId) -> StepPath) -> Vec<Failure> {
        self.first
            .into_iter()
            .map(|(step, error, detail)| Failure {
                path: path(&step).to_string(),
                error,
                detail,
                is_outcome_unknown: false,
            })
            .collect()
    }
}
