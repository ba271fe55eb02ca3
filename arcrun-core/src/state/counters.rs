//! The counts behind [`Progress`], kept up to date record by record.

use serde::{Deserialize, Serialize};

use crate::model::{ItemCounts, Progress, Status};

/// Parts of a node, in which the shares of running loops are added up exactly.
const PARTS: u64 = 1 << 24;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Counters {
    total: usize,
    done: usize,
    failed: usize,
    pub skipped: usize,
    /// The nodes in the bodies of running loops.
    pub in_loops: usize,
    pub loop_shares: u64,
    pub items: ItemCounts,
    percent: u8,
}

/// The parts of a body of `size` nodes that are done after `settled` of `count` items.
pub(super) fn share(size: usize, settled: u32, count: u32) -> u64 {
    (size as u64 * PARTS * u64::from(settled)).div_ceil(count.max(1).into())
}

impl Counters {
    pub fn new(total: usize) -> Self {
        Self { total, ..Self::default() }
    }

    /// A failure that an edge handles counts as done, since the execution can still succeed.
    pub fn node_finished(&mut self, failed: bool, again: bool) {
        self.done = self.done.saturating_sub(again.into());
        *if failed { &mut self.failed } else { &mut self.done } += 1;
    }

    pub fn loop_ended(&mut self, size: usize, share: u64, items: u32, failed: bool) {
        self.in_loops -= size;
        self.loop_shares -= share;
        *match items {
            _ if failed => &mut self.failed,
            0 => &mut self.skipped,
            _ => &mut self.done,
        } += size;
    }

    /// The percentage never drops, and only success makes it 100.
    pub fn raise_percent(&mut self) {
        let parts = (self.done + self.skipped) as u64 * PARTS + self.loop_shares;
        let percent = 100 * parts / (self.total.max(1) as u64 * PARTS);
        self.percent = self.percent.max(percent.min(99) as u8);
    }

    pub fn progress(&self, status: Status, busy_outside_loops: usize) -> Progress {
        Progress {
            total: self.total,
            done: self.done,
            failed: self.failed,
            running: if status == Status::Running { busy_outside_loops + self.in_loops } else { 0 },
            skipped: self.skipped,
            percent: if status == Status::Succeeded { 100 } else { self.percent },
            status,
            items: self.items,
        }
    }
}
