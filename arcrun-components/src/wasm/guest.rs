//! The state of one call of a module, as the host functions see it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arcrun_core::{StepContext, StepError};
use wasmi::StoreLimits;

use crate::shared::Shared;

/// What a module may use in each call.
pub(super) struct Policy {
    pub hosts: Vec<String>,
    pub time: Duration,
    pub memory: usize,
    pub output: usize,
}

pub(super) struct Guest {
    pub shared: Arc<Shared>,
    pub policy: Arc<Policy>,
    pub step: StepContext,
    pub stdin: std::io::Cursor<Vec<u8>>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub deadline: Instant,
    pub limits: StoreLimits,
    pub stopped: Option<Stop>,
}

impl Guest {
    pub fn check_time(&self) -> Result<(), Stop> {
        if Instant::now() < self.deadline && !self.step.is_cancelled() {
            return Ok(());
        }
        let limit = self.policy.time.as_millis();
        Err(StepError::new(format!(
            "the module timed out at its time limit of {limit} ms; make it faster, or raise `constraints.timeout_ms`"
        ))
        .into())
    }
}

/// Why a module runs no further.
pub(super) enum Stop {
    Exit(u32),
    Failed(StepError),
}

impl From<StepError> for Stop {
    fn from(error: StepError) -> Self {
        Self::Failed(error)
    }
}
