//! The bytes that a process may hold for work in flight.
//!
//! Work holds a [`Share`], and shares form a tree: an execution, its calls, the child that a call runs, and so on. All of
//! them draw on a pool of a quarter of the budget. If all waited once the pool was empty, none would ever give anything
//! back. So one line of the tree at a time is the *leader*, and may take the other three quarters.
//!
//! No tree empties the pool, so work that is much smaller than what fills it finds room.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::json::Json;

const MIB: usize = 1 << 20;
pub(crate) const DEFAULT_BYTES: usize = 1024 * MIB;
pub(crate) const LEAST_BYTES: usize = 16 * MIB;
/// Follows the refusal of a step.
pub(crate) const ADVICE: &str = "work on less data at a time, or raise `memory_budget`";
/// What the calls of each execution get even from an empty pool, so that small work never waits for large.
const ALLOWANCE: usize = MIB;
/// A tree may hold this many bytes of the pool for each byte that it leaves free.
const HELD_PER_FREE: usize = 3;

pub(crate) struct Budget {
    limit: usize,
    ledger: Mutex<Ledger>,
    changed: Notify,
    /// Held while a large tree exists that no share covers.
    large_tree: Mutex<()>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    /// The line from the top of a tree down to the leader.
    leader: Vec<Account>,
}

/// Gives its bytes back when it is dropped.
pub(crate) struct Share(Account);

/// Names a share without keeping it. Once that is dropped, nothing more is counted on it.
#[derive(Clone)]
pub(crate) struct Account(Arc<Node>);

/// Its figures change only under the ledger's lock.
#[derive(Default)]
struct Counts {
    bytes: AtomicUsize,
    /// Of its whole tree, if it is the top of one.
    tree_bytes: AtomicUsize,
    is_closed: AtomicBool,
    /// Its children that are open, and are not waiting for it to shrink.
    working: AtomicUsize,
    is_stuck: AtomicBool,
}

struct Node {
    budget: Arc<Budget>,
    parent: Option<Account>,
    counts: Counts,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        let (ledger, changed, large_tree) = Default::default();
        Arc::new(Self { limit, ledger, changed, large_tree })
    }

    /// An empty share, below `parent` or at the top of a tree.
    pub fn open(self: &Arc<Self>, parent: Option<&Account>) -> Share {
        parent.inspect(|parent| _ = parent.0.counts.working.fetch_add(1, Relaxed));
        Share(Account(Node { budget: self.clone(), parent: parent.cloned(), counts: Counts::default() }.into()))
    }

    /// What all work shares.
    pub fn pool(&self) -> usize {
        self.limit / 4
    }

    pub fn ceiling(&self) -> Ceiling {
        Ceiling { budget: self.limit }
    }

    /// Parses a value outside any step, as to check it against a schema. Large ones are parsed one at a time.
    pub fn with_tree<T>(&self, value: &Json, read: impl FnOnce(Value) -> T) -> Result<T, String> {
        let bytes = value.parsed_size();
        self.ceiling().check(bytes)?;
        let _alone = (bytes > LEAST_BYTES).then(|| self.large_tree.lock());
        Ok(read(value.to_value()))
    }

    /// Whether the pool has this much, or it is too little to matter.
    pub fn has_room(&self, bytes: usize) -> bool {
        bytes <= ALLOWANCE || self.ledger.lock().used + bytes <= self.pool()
    }
}

/// The most that the leader may hold.
#[derive(Clone, Copy)]
pub(crate) struct Ceiling {
    budget: usize,
}

impl Ceiling {
    /// Refuses what would not fit even alone. The error follows a subject, such as "the step".
    pub fn check(self, bytes: usize) -> Result<(), String> {
        let most = self.budget - self.budget / 4;
        if bytes <= most {
            return Ok(());
        }
        let (needed, most, budget) = (bytes.div_ceil(MIB), most / MIB, self.budget / MIB);
        Err(format!("needs about {needed} MiB of memory, and a `memory_budget` of {budget} MiB allows it {most} MiB"))
    }
}

impl Account {
    pub fn open(&self) -> Share {
        self.0.budget.open(Some(self))
    }

    pub fn bytes(&self) -> usize {
        self.0.counts.bytes.load(Relaxed)
    }

    /// What it could take now without leading.
    pub fn room(&self) -> usize {
        self.room_in(&self.0.budget.ledger.lock())
    }

    /// Counts what is in memory already, and so cannot wait.
    pub fn set(&self, bytes: usize) {
        let budget = &self.0.budget;
        let mut ledger = budget.ledger.lock();
        let has_shrunk = bytes < self.bytes();
        self.record(&mut ledger, bytes);
        if has_shrunk {
            self.review_leader(&mut ledger);
            drop(ledger);
            budget.changed.notify_waiters();
        }
    }

    /// Waits until it may hold this much more.
    pub async fn wait_for(&self, more: usize) {
        let _ = self.take(more, false).await;
    }

    /// Like [`Account::wait_for`], but refuses more than it can hold together with the shares above it.
    pub async fn reserve(&self, more: usize) -> Result<(), String> {
        self.take(more, more + self.bytes() > ALLOWANCE).await
    }

    /// Refuses more than it could ever hold together with the shares above it.
    pub fn check(&self, more: usize) -> Result<(), String> {
        self.0.budget.ceiling().check(more + self.lineage().map(Self::bytes).sum::<usize>())
    }

    async fn take(&self, more: usize, may_refuse: bool) -> Result<(), String> {
        loop {
            let changed = self.0.budget.changed.notified();
            match self.try_take(more, may_refuse) {
                Some(taken) => return taken,
                None => changed.await,
            }
        }
    }

    fn try_take(&self, more: usize, may_refuse: bool) -> Option<Result<(), String>> {
        let budget = &self.0.budget;
        let mut ledger = budget.ledger.lock();
        if self.0.counts.is_closed.load(Relaxed) {
            return Some(budget.ceiling().check(more));
        }
        if more > self.room_in(&ledger) {
            if let Some(refusal) = self.check(more).err().filter(|_| may_refuse) {
                // While another call of the execution works, an item of a loop may yet end and free its outputs.
                self.set_stuck(true, &mut ledger);
                let others_work =
                    self.0.parent.as_ref().is_some_and(|parent| parent.0.counts.working.load(Relaxed) > 0);
                return (!others_work || budget.ceiling().check(more + self.bytes()).is_err()).then_some(Err(refusal));
            }
            self.set_stuck(false, &mut ledger);
            let mut path: Vec<_> = self.lineage().cloned().collect();
            path.reverse();
            ledger.leader = Some(path).filter(|path| path.starts_with(&ledger.leader))?;
        }
        self.set_stuck(false, &mut ledger);
        self.record(&mut ledger, self.bytes() + more);
        Some(Ok(()))
    }

    /// One that is stuck or closed gives up the lead, and does not count as working.
    fn set_stuck(&self, is_stuck: bool, ledger: &mut Ledger) {
        if self.0.counts.is_stuck.swap(is_stuck, Relaxed) == is_stuck {
            return;
        }
        if let Some(working) = self.0.parent.as_ref().map(|parent| &parent.0.counts.working) {
            if is_stuck {
                working.fetch_sub(1, Relaxed)
            } else {
                working.fetch_add(1, Relaxed)
            };
        }
        if is_stuck {
            let place = ledger.leader.iter().position(|account| account == self);
            ledger.leader.truncate(place.unwrap_or(usize::MAX));
            self.0.budget.changed.notify_waiters();
        }
    }

    fn record(&self, ledger: &mut Ledger, bytes: usize) {
        if !self.0.counts.is_closed.load(Relaxed) {
            let (before, tree) = (self.0.counts.bytes.swap(bytes, Relaxed), &self.top().0.counts.tree_bytes);
            tree.store(tree.load(Relaxed) + bytes - before, Relaxed);
            ledger.used = ledger.used + bytes - before;
        }
    }

    /// A tree leads only for as long as it needs to.
    fn review_leader(&self, ledger: &mut Ledger) {
        let free = self.0.budget.pool().saturating_sub(ledger.used);
        if ledger.leader.first().is_some_and(|top| top.tree_bytes() <= ALLOWANCE.max(HELD_PER_FREE * free)) {
            ledger.leader.clear();
        }
    }

    fn room_in(&self, ledger: &Ledger) -> usize {
        let in_pool = ledger.used - ledger.leader.iter().map(Self::bytes).sum::<usize>();
        let (free, tree) = (self.0.budget.pool().saturating_sub(in_pool), self.tree_bytes());
        let allowed = ALLOWANCE.saturating_sub(tree - self.top().bytes());
        allowed.max((HELD_PER_FREE * free).saturating_sub(tree) / (HELD_PER_FREE + 1))
    }

    fn tree_bytes(&self) -> usize {
        self.top().0.counts.tree_bytes.load(Relaxed)
    }

    /// From this one up.
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |account| account.0.parent.as_ref())
    }

    fn top(&self) -> &Self {
        self.lineage().last().unwrap_or(self)
    }
}

impl PartialEq for Account {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::ops::Deref for Share {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.0
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let (account, budget) = (&self.0, &self.0.0.budget);
        let mut ledger = budget.ledger.lock();
        account.record(&mut ledger, 0);
        account.0.counts.is_closed.store(true, Relaxed);
        account.review_leader(&mut ledger);
        account.set_stuck(false, &mut ledger);
        account.set_stuck(true, &mut ledger);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn past_the_pool_one_call_of_one_execution_goes_on_and_small_work_never_waits() {
        let budget = Budget::new(40 * MIB);
        let [first, second, small] = [(); 3].map(|()| budget.open(None));
        let [in_pool, leader, sibling] = [(); 3].map(|()| first.open());
        assert_eq!(in_pool.reserve(7 * MIB).now_or_never(), Some(Ok(())));
        assert_eq!(leader.reserve(15 * MIB).now_or_never(), Some(Ok(())));
        assert_eq!([&sibling, &second].map(|share| share.reserve(3 * MIB).now_or_never()), [None, None]);
        assert_eq!(small.reserve(2 * MIB).now_or_never(), Some(Ok(())));

        let child = leader.open();
        assert_eq!(child.reserve(15 * MIB).now_or_never(), Some(Ok(())));
        drop((child, leader));
        assert_eq!(second.reserve(3 * MIB).now_or_never(), None);
        assert_eq!(sibling.reserve(3 * MIB).now_or_never(), Some(Ok(())));
        drop((in_pool, sibling, first));
        assert_eq!(second.reserve(30 * MIB).now_or_never(), Some(Ok(())));
    }

    #[test]
    fn a_call_is_refused_only_when_nothing_can_make_room_for_it() {
        let budget = Budget::new(40 * MIB);
        let execution = budget.open(None);
        execution.set(25 * MIB);
        let [waiting, working, huge] = [(); 3].map(|()| execution.open());
        assert!(huge.reserve(31 * MIB).now_or_never().unwrap().unwrap_err().contains("`memory_budget` of 40 MiB"));
        drop(huge);
        assert_eq!(waiting.reserve(10 * MIB).now_or_never(), None);
        drop(working);
        assert!(waiting.reserve(10 * MIB).now_or_never().unwrap().is_err());
        execution.set(20 * MIB);
        assert_eq!(waiting.reserve(10 * MIB).now_or_never(), Some(Ok(())));
    }
}
