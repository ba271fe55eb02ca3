//! What one script may use.

use std::time::Duration;

use arcrun_core::StepError;
use arcrun_core::internal::VALUE_BYTES;
use serde::{Deserialize, Serialize};

use crate::isolation::{JobError, STACK_BYTES};
use crate::parameters::Count;
use crate::settings::{Ceilings, within_ceiling};
use crate::support::refuse;

const MIB: usize = 1 << 20;

#[derive(Default, Deserialize)]
pub(super) struct AskedLimits {
    timeout_ms: Option<Count>,
    memory_bytes: Option<Count>,
    max_output_bytes: Option<Count>,
    max_stack_bytes: Option<Count>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub time: Duration,
    pub memory: usize,
    pub output: usize,
    pub stack: usize,
}

impl Limits {
    pub(super) fn new(asked: AskedLimits, ceilings: &Ceilings) -> Result<Self, StepError> {
        let limit = |name: &str, asked: Option<Count>, default, ceiling| {
            within_ceiling(asked.map(|asked| asked.0), default, ceiling)
                .map_err(|problem| refuse(format!("`limits.{name}` {problem}")))
        };
        Ok(Self {
            time: Duration::from_millis(limit("timeout_ms", asked.timeout_ms, 1_000, ceilings.timeout_ms)? as u64),
            memory: limit("memory_bytes", asked.memory_bytes, 64 * MIB, ceilings.memory_bytes)?,
            output: limit("max_output_bytes", asked.max_output_bytes, MIB, VALUE_BYTES)?,
            // With less than this, not even an error can be made.
            stack: limit("max_stack_bytes", asked.max_stack_bytes, 4 * MIB, STACK_BYTES / 2)?.max(MIB / 8),
        })
    }

    pub fn out_of_time(&self) -> JobError {
        let message = format!(
            "the code timed out at its limit of {} ms; make it faster, or raise `limits.timeout_ms`",
            self.time.as_millis()
        );
        JobError { message, is_permanent: false }
    }

    pub fn out_of_memory(&self) -> JobError {
        JobError::permanent(format!(
            "the code ran out of memory at its limit of {} bytes; use less, or raise `limits.memory_bytes`",
            self.memory
        ))
    }

    pub fn too_much_output(&self) -> JobError {
        JobError::permanent(format!(
            "the code's output is past its limit of {} bytes; return less, or raise `limits.max_output_bytes`",
            self.output
        ))
    }
}
