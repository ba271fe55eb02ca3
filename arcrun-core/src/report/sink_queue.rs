//! Takes events to a sink on a thread of its own, so that no execution waits for the sink.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use tokio::sync::watch;

use super::{ExecutionEvent, ProgressEvent, ProgressSink};

const CAPACITY: usize = 16_384;
/// How long a shutdown waits for a sink to hear everything, and then for it to hear what it missed.
const SHUTDOWN_TIMEOUTS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(1)];

#[derive(Clone)]
pub(crate) enum SinkEvent {
    Attempt(ProgressEvent),
    Execution(ExecutionEvent),
}

pub(crate) struct SinkQueue {
    queue: SyncSender<SinkEvent>,
    queued: AtomicU64,
    backlog: Arc<Backlog>,
    /// How many of the queued events the sink has heard, or has been told that it missed.
    handled: watch::Receiver<u64>,
}

#[derive(Default)]
struct Backlog {
    missed_attempts: AtomicU64,
    missed_executions: AtomicU64,
    is_given_up: AtomicBool,
}

impl Backlog {
    fn miss(&self, event: &SinkEvent) {
        match event {
            SinkEvent::Attempt(_) => self.missed_attempts.fetch_add(1, Relaxed),
            SinkEvent::Execution(_) => self.missed_executions.fetch_add(1, Relaxed),
        };
    }
}

impl SinkQueue {
    /// The thread ends when the queue is dropped.
    pub fn start(sink: Box<dyn ProgressSink>) -> std::io::Result<Self> {
        let ((queue, events), (count, handled)) = (sync_channel(CAPACITY), watch::channel(0));
        let started = Self { queue, queued: AtomicU64::default(), backlog: Arc::default(), handled };
        let backlog = started.backlog.clone();
        std::thread::Builder::new()
            .name("arcrun-sink".into())
            .spawn(move || deliver(sink, &events, &backlog, &count))?;
        Ok(started)
    }

    /// A queue with no thread behind it, which a simulation reads at moments of its own choosing.
    #[cfg(test)]
    pub fn unattended(capacity: usize) -> (Self, Receiver<SinkEvent>) {
        let (queue, events) = sync_channel(capacity);
        (Self { queue, queued: AtomicU64::default(), backlog: Arc::default(), handled: watch::channel(0).1 }, events)
    }

    pub fn tell(&self, event: SinkEvent) {
        match self.queue.try_send(event) {
            Ok(()) => _ = self.queued.fetch_add(1, Relaxed),
            Err(TrySendError::Full(event) | TrySendError::Disconnected(event)) => self.backlog.miss(&event),
        }
    }

    /// Waits for the events so far to be heard, and says whether they were in time.
    pub async fn drain(&self, timeout: Duration) -> bool {
        let (queued, mut handled) = (self.queued.load(Relaxed), self.handled.clone());
        tokio::time::timeout(timeout, handled.wait_for(|handled| *handled >= queued)).await.is_ok()
    }

    pub async fn shut_down(&self) {
        if !self.drain(SHUTDOWN_TIMEOUTS[0]).await {
            self.backlog.is_given_up.store(true, Relaxed);
            self.drain(SHUTDOWN_TIMEOUTS[1]).await;
        }
    }
}

fn deliver(
    mut sink: Box<dyn ProgressSink>,
    events: &Receiver<SinkEvent>,
    backlog: &Backlog,
    handled: &watch::Sender<u64>,
) {
    for event in events {
        let _ = catch_unwind(AssertUnwindSafe(|| match &event {
            SinkEvent::Attempt(event) => sink.event(event),
            SinkEvent::Execution(event) => sink.execution(event),
        }));
        let mut skipped = 0;
        while let Some(Ok(event)) = backlog.is_given_up.load(Relaxed).then(|| events.try_recv()) {
            backlog.miss(&event);
            skipped += 1;
        }
        if let missed @ 1.. = backlog.missed_attempts.swap(0, Relaxed) {
            let _ = catch_unwind(AssertUnwindSafe(|| sink.missed(missed)));
        }
        if let missed @ 1.. = backlog.missed_executions.swap(0, Relaxed) {
            let _ = catch_unwind(AssertUnwindSafe(|| sink.missed_executions(missed)));
        }
        handled.send_modify(|count| *count += 1 + skipped);
    }
}
