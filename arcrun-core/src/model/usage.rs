//! The tokens that calls of language models have taken.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// The tokens that calls of language models have taken, as their services count them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Those that the models read, from a cache or not.
    pub input_tokens: u64,
    /// Those that they wrote.
    pub output_tokens: u64,
    /// Both together.
    pub total_tokens: u64,
}

impl Usage {
    pub(crate) fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, total_tokens: input_tokens.saturating_add(output_tokens) }
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.total_tokens == 0
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self::new(
            self.input_tokens.saturating_sub(earlier.input_tokens),
            self.output_tokens.saturating_sub(earlier.output_tokens),
        )
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(
            self.input_tokens.saturating_add(other.input_tokens),
            self.output_tokens.saturating_add(other.output_tokens),
        )
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
