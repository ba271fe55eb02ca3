//! Where an execution stands.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind};
use crate::base::text;

/// Where an execution stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It has work to do or a deadline to wait for, whether or not a process is driving it.
    #[default]
    Running,
    /// Nothing can run until a pause is answered.
    Paused,
    /// It ended with no unhandled failure outside loops. Items may have failed.
    Succeeded,
    /// It ended with an unhandled failure.
    Failed,
    /// It was cancelled.
    Cancelled,
}

impl Status {
    /// Every status that this version knows.
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Running, Self::Paused, Self::Succeeded, Self::Failed, Self::Cancelled];

    /// Its name in replies and stores.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether only a retry could make it run again.
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|status| status.as_str() == name);
        let next = || text::suggest(name, Self::ALL.map(Self::as_str));
        found.ok_or_else(|| Error::new(ErrorKind::Invalid, format!("`{name}` is no status"), next()))
    }
}
