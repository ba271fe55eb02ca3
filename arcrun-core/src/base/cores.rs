//! Keeps long computations from holding up other work.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Work on this many bytes takes about a millisecond.
pub const HEAVY_BYTES: usize = 256 << 10;
/// Each costs a stack, and more would only wait for a core.
const MOST_BLOCKED_THREADS: usize = 32;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static BLOCKED_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Runs `work`. If it is heavy, the runtime first moves its other tasks to another thread.
///
/// Call it only from a spawned task: Tokio does not allow it within a `LocalSet`.
pub fn in_place<T>(is_heavy: bool, work: impl FnOnce() -> T) -> T {
    struct Blocked;
    impl Drop for Blocked {
        fn drop(&mut self) {
            BLOCKED_THREADS.fetch_sub(1, Relaxed);
        }
    }
    if !is_heavy || !Handle::try_current().is_ok_and(|tokio| tokio.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return work();
    }
    let (others, _blocked) = (BLOCKED_THREADS.fetch_add(1, Relaxed), Blocked);
    if others < MOST_BLOCKED_THREADS { tokio::task::block_in_place(work) } else { work() }
}

/// Polls a future [in place](in_place), for one that computes between its awaits.
pub async fn polled_in_place<T>(is_heavy: impl Fn() -> bool, mut work: impl Future<Output = T> + Unpin) -> T {
    std::future::poll_fn(|context| in_place(is_heavy(), || work.poll_unpin(context))).await
}

/// Hands out the cores. A workflow may have them all. Its namespace has one turn more and the process yet another, so the
/// next workflow and the next namespace start at once, and any further ones queue behind only a few.
pub(crate) struct Cores {
    by_level: Mutex<HashMap<Vec<String>, Weak<Semaphore>>>,
    /// For schedulers that render large parameters, which exist before the memory budget can count them.
    pub renderers: Semaphore,
}

impl Default for Cores {
    fn default() -> Self {
        Self { by_level: Mutex::default(), renderers: Semaphore::new(*CORES + 1) }
    }
}

/// The right to keep a core busy, until it is dropped.
pub(crate) type CoreTurn = Vec<OwnedSemaphorePermit>;

impl Cores {
    pub async fn turn(&self, namespace: &str, workflow: &str) -> CoreTurn {
        let mut turn = Vec::new();
        for (extra, level) in [&[namespace, workflow][..], &[namespace], &[]].into_iter().enumerate() {
            turn.extend(self.semaphore(level, *CORES + extra).acquire_owned().await);
        }
        turn
    }

    fn semaphore(&self, level: &[&str], permits: usize) -> Arc<Semaphore> {
        let (mut all, level) = (self.by_level.lock(), level.iter().map(ToString::to_string).collect::<Vec<_>>());
        all.get(&level).and_then(Weak::upgrade).unwrap_or_else(|| {
            let semaphore = Arc::new(Semaphore::new(permits));
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(level, Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_workflow_that_has_every_core_holds_up_neither_its_namespace_nor_another() {
        let cores = Cores::default();
        let turn = |namespace, workflow| cores.turn(namespace, workflow).now_or_never();
        let busy: Vec<_> = std::iter::from_fn(|| turn("a", "busy")).collect();
        let others = [turn("a", "other"), turn("a", "third"), turn("b", "any")];
        assert_eq!((busy.len(), others.each_ref().map(Option::is_some)), (*CORES, [true, false, true]));
    }
}
