//! The version of what is stored. docs/compatibility.md says when it rises.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Result;

/// The oldest format in which something can be read. Each thing has its own, so an older arcrun is kept only from
/// what it would misread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Format(pub u8);

const NEED_PREFIX: &str = "format ";

impl Format {
    pub const FIRST: Self = Self(1);
    /// Adds all that came after the first release, such as key templates and file values.
    pub const SECOND: Self = Self(2);
    /// This arcrun reads every format up to this one.
    pub const NEWEST: Self = Self::SECOND;
    /// The first that this arcrun cannot read.
    pub const NEXT: Self = Self(Self::NEWEST.0 + 1);

    pub fn readable() -> impl Iterator<Item = Self> {
        (Self::FIRST.0..=Self::NEWEST.0).map(Self)
    }

    /// Its name among an execution's needs and a worker's abilities.
    pub fn as_need(self) -> String {
        format!("{NEED_PREFIX}{self}")
    }

    /// The same needs, with this format in place of the one that they name.
    pub fn replace_in(self, needs: Vec<String>) -> Vec<String> {
        let mut needs: Vec<_> = needs.into_iter().filter(|need| !need.starts_with(NEED_PREFIX)).collect();
        needs.push(self.as_need());
        needs.sort_unstable();
        needs
    }

    /// Refuses a format that is too new. `what` names the thing that has it.
    pub fn check(self, what: impl FnOnce() -> String) -> Result<(), String> {
        if self <= Self::NEWEST {
            return Ok(());
        }
        Err(format!("{} has format {self}, and this arcrun reads up to format {}", what(), Self::NEWEST))
    }
}

impl Default for Format {
    fn default() -> Self {
        Self::FIRST
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
