//! Wakes owners and workers of a database. Changes by this process notify them at once. Another process's changes are polled
//! for ten times a second, with one read however many owners wait.

use std::collections::HashSet;
use std::time::Duration;

use arcrun_core::store::{Key, StoreResult};
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, timeout};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Notifier {
    work: Notify,
    /// How many messages this process has posted.
    posted: watch::Sender<u64>,
    last_poll: Mutex<Option<InboxPoll>>,
}

struct InboxPoll {
    at: Instant,
    posted: u64,
    with_messages: HashSet<Key>,
}

impl Notifier {
    /// A lease of zero queues an execution for the workers.
    pub fn notify_of_lease(&self, lease: Duration) {
        if lease.is_zero() {
            self.work.notify_one();
        }
    }

    pub fn notify_of_message(&self) {
        self.posted.send_modify(|count| *count += 1);
        self.work.notify_one();
    }

    pub async fn wait_for_work(&self) {
        let _ = timeout(INTERVAL, self.work.notified()).await;
    }

    /// `poll` lists the executions that have unread messages.
    pub async fn wait_for_messages<F>(&self, key: &Key, poll: impl Fn() -> F) -> StoreResult<()>
    where
        F: Future<Output = StoreResult<Vec<Key>>>,
    {
        let mut posted = self.posted.subscribe();
        loop {
            let _ = timeout(INTERVAL, posted.changed()).await;
            let (mut last, posted) = (self.last_poll.lock().await, *posted.borrow());
            if last.as_ref().is_none_or(|last| last.posted < posted || last.at.elapsed() >= INTERVAL / 2) {
                *last =
                    Some(InboxPoll { at: Instant::now(), posted, with_messages: poll().await?.into_iter().collect() });
            }
            if last.as_ref().is_some_and(|last| last.with_messages.contains(key)) {
                return Ok(());
            }
        }
    }
}
