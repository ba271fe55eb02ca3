//! Tells a listener about each attempt, without ever waiting for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use serde::{Serialize, Serializer};
use tokio::sync::watch;

use crate::journal::Event;
use crate::model::StepPath;

const QUEUE: usize = 16_384;
/// How long a finished call waits for its events to be heard.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);

/// Hears of each attempt once it is stored. A closure that takes a [`ProgressEvent`] is one.
///
/// It runs on a thread of its own and may block or panic; no execution is the worse for it.
pub trait ProgressSink: Send + 'static {
    /// An attempt has started, succeeded or failed.
    fn event(&mut self, event: &ProgressEvent);

    /// The sink fell behind, and `count` events were dropped. The stored log has them all.
    fn missed(&mut self, count: u64) {
        let _ = count;
    }
}

impl<F: FnMut(&ProgressEvent) + Send + 'static> ProgressSink for F {
    fn event(&mut self, event: &ProgressEvent) {
        self(event);
    }
}

/// A point in the life of an attempt. It is serialized as its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It started.
    Enter = 0,
    /// It succeeded.
    Exit = 1,
    /// It failed.
    Error = 2,
}

impl Serialize for Phase {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

/// What a [`ProgressSink`] hears.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProgressEvent {
    /// What happened.
    pub phase: Phase,
    /// The execution.
    pub execution_id: String,
    /// The node's name.
    pub node: String,
    /// The item in each loop around the node, outermost first.
    pub items: Vec<u32>,
    /// Why the attempt failed.
    pub error: Option<String>,
}

/// What the log and the sink make of a record, if anything. A reused result is no attempt.
pub(crate) fn attempt_in(event: &Event) -> Option<(Phase, &StepPath, Option<&str>)> {
    match event {
        Event::Started { step, attempt, continued: false } if attempt.reuses.is_none() => {
            Some((Phase::Enter, step, None))
        }
        Event::Finished { step, error: None, reused: false, .. } => Some((Phase::Exit, step, None)),
        Event::Finished { step, error: Some(error), .. } | Event::BackedOff { step, error, .. } => {
            Some((Phase::Error, step, Some(error)))
        }
        _ => None,
    }
}

pub(crate) struct SinkQueue {
    queue: SyncSender<ProgressEvent>,
    queued: AtomicU64,
    missed: Arc<AtomicU64>,
    heard: watch::Receiver<u64>,
}

impl SinkQueue {
    /// The thread ends when the queue is dropped.
    pub fn start(mut sink: Box<dyn ProgressSink>) -> std::io::Result<Self> {
        let (queue, events) = sync_channel::<ProgressEvent>(QUEUE);
        let (count, heard) = watch::channel(0);
        let missed = Arc::<AtomicU64>::default();
        let dropped = missed.clone();
        std::thread::Builder::new().name("arcrun-sink".into()).spawn(move || {
            for event in events {
                let _ = catch_unwind(AssertUnwindSafe(|| sink.event(&event)));
                if let missed @ 1.. = dropped.swap(0, Relaxed) {
                    let _ = catch_unwind(AssertUnwindSafe(|| sink.missed(missed)));
                }
                count.send_modify(|count| *count += 1);
            }
        })?;
        Ok(Self { queue, queued: AtomicU64::default(), missed, heard })
    }

    /// A queue with no thread behind it, which a simulation reads at moments of its own choosing.
    #[cfg(test)]
    pub fn unattended(room: usize) -> (Self, std::sync::mpsc::Receiver<ProgressEvent>) {
        let (queue, events) = sync_channel(room);
        (Self { queue, queued: AtomicU64::default(), missed: Arc::default(), heard: watch::channel(0).1 }, events)
    }

    pub fn tell(&self, execution_id: &str, event: &Event) {
        let Some((phase, step, error)) = attempt_in(event) else { return };
        let (execution_id, node, items) = (execution_id.into(), step.node.to_string(), step.items.to_vec());
        let sent =
            self.queue.try_send(ProgressEvent { phase, execution_id, node, items, error: error.map(Into::into) });
        if sent.is_ok() { &self.queued } else { &self.missed }.fetch_add(1, Relaxed);
    }

    pub async fn drain(&self) {
        let (queued, mut heard) = (self.queued.load(Relaxed), self.heard.clone());
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, heard.wait_for(|heard| *heard >= queued)).await;
    }
}
