//! The last lines of a program's output, which the trace shows while it runs.

use std::time::Duration;

use arcrun_core::StepContext;
use arcrun_core::internal::cut;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

const KEPT_BYTES: usize = 16 << 10;
const LINES: usize = 10;
const LINE_CHARS: usize = 200;
/// Each showing is a record in the journal, so a long job is shown less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Of stdout and stderr together.
#[derive(Default)]
pub(super) struct Tail(Mutex<Vec<u8>>);

impl Tail {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }

    /// Never returns.
    pub async fn keep_showing<T>(&self, step: &StepContext) -> T {
        let (began, mut shown) = (Instant::now(), Vec::new());
        loop {
            sleep((began.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let lines = self.lines(step);
            if lines != shown {
                step.show(&lines);
                shown = lines;
            }
        }
    }

    pub fn lines(&self, step: &StepContext) -> Vec<String> {
        let text = step.masked(&String::from_utf8_lossy(&self.0.lock()));
        // A progress bar rewrites its line.
        let lines = text.lines().filter_map(|line| line.rsplit('\r').find(|state| !state.trim().is_empty()));
        let mut last = Vec::from_iter(lines.rev().take(LINES).map(|line| cut(line, LINE_CHARS)));
        last.reverse();
        last
    }
}
