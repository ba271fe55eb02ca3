//! How far an execution has come.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Status;

/// Counts of an execution's nodes. The nodes of a loop's body settle together, when the loop ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// All nodes.
    pub total: usize,
    /// Those that succeeded, or whose failure was handled.
    pub done: usize,
    /// Those whose failure was not handled.
    pub failed: usize,
    /// Those in flight or waiting for a deadline.
    pub running: usize,
    /// Those that no taken edge leads to.
    pub skipped: usize,
    /// It never drops within one start or retry, and is 100 exactly when the execution has succeeded.
    pub percent: u8,
    /// Where the execution stands.
    pub status: Status,
    /// The items of all loops that have begun, inner ones too.
    pub items: ItemCounts,
}

/// Counts of loop items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ItemCounts {
    /// All items.
    pub total: u64,
    /// Those that settled with no unhandled failure.
    pub done: u64,
    /// Those that settled with one.
    pub failed: u64,
}

/// Such as `2/5 nodes, 120/900 items (3 failed)`.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |settled: u64, failed: u64, total: u64, what: &str| match failed {
            0 => format!("{settled}/{total} {what}"),
            _ => format!("{}/{total} {what} ({failed} failed)", settled + failed),
        };
        let nodes = part((self.done + self.skipped) as u64, self.failed as u64, self.total as u64, "nodes");
        match self.items {
            items if items.total == 0 => f.write_str(&nodes),
            items => write!(f, "{nodes}, {}", part(items.done, items.failed, items.total, "items")),
        }
    }
}
