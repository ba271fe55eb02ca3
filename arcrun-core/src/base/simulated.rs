//! The clock and the random ids of a thread that simulates.

use std::cell::Cell;

use tokio::time::Instant;

use super::time::{self, Millis};

/// When every simulated run starts.
pub(crate) const EPOCH: Millis = 1_800_000_000_000;

thread_local! {
    static STARTED: Cell<Option<Instant>> = const { Cell::new(None) };
    static IDS_GIVEN: Cell<u64> = const { Cell::new(0) };
}

/// Until it is dropped, this thread's wall clock follows Tokio's, and its ids count up.
pub(crate) struct Tamed;

impl Tamed {
    pub fn start() -> Self {
        STARTED.set(Some(Instant::now()));
        IDS_GIVEN.set(0);
        Self
    }
}

impl Drop for Tamed {
    fn drop(&mut self) {
        STARTED.set(None);
    }
}

pub(crate) fn now() -> Option<Millis> {
    STARTED.get().map(|started| time::after(EPOCH, started.elapsed()))
}

pub(crate) fn next_id() -> Option<String> {
    STARTED.get().map(|_| format!("id{}", IDS_GIVEN.replace(IDS_GIVEN.get() + 1)))
}
