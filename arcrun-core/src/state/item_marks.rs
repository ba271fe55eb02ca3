//! Knows a loop's items by their values, so that a retry finds each one wherever it has moved.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use crate::base::digest;
use crate::base::json::Json;

/// A mark for each item of a list. Equal items differ by which of them it is; the order of keys makes no difference.
pub(super) struct ItemMarks {
    in_order: Vec<u64>,
    /// Made only when a retry asks.
    all: OnceLock<HashSet<u64>>,
}

impl ItemMarks {
    pub fn of(list: &Json) -> Self {
        let mut seen = HashMap::new();
        let marks = list.items().map(|item| {
            let mark = digest::number(&item.sorted());
            mark.wrapping_add(*seen.entry(mark).and_modify(|count| *count += 1).or_insert(0))
        });
        Self { in_order: marks.collect(), all: OnceLock::new() }
    }

    pub fn at(&self, index: u32) -> Option<u64> {
        self.in_order.get(index as usize).copied()
    }

    pub fn has(&self, mark: u64) -> bool {
        self.all.get_or_init(|| self.in_order.iter().copied().collect()).contains(&mark)
    }
}
