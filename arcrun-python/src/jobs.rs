//! What the engine asks of Python, in a queue that Python's threads take from.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pyo3::prelude::*;

use crate::steps::Call;
use crate::workflows::Run;

#[derive(IntoPyObject)]
pub enum Job {
    Call(Call),
    Run(Run),
    Stop(Stop),
    Reply(Reply),
    Log(Log),
}

/// Nothing awaits this call any more.
#[pyclass(frozen, get_all)]
pub struct Stop {
    pub call: u64,
}

/// The reply to a request.
#[pyclass(frozen, get_all)]
pub struct Reply {
    pub ticket: u64,
    pub text: String,
}

/// A warning of the engine's.
#[pyclass(frozen, get_all)]
pub struct Log {
    pub line: String,
}

struct Queue {
    jobs: VecDeque<Job>,
    /// Whether a thread has been woken and has yet to get the GIL. To wake more would only have them fight for it.
    is_waking: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), is_waking: false });
static FILLED: Condvar = Condvar::new();

impl Queue {
    fn wake_one(&mut self) {
        if !self.jobs.is_empty() && !std::mem::replace(&mut self.is_waking, true) {
            FILLED.notify_one();
        }
    }
}

pub fn push(job: Job) {
    let mut queue = QUEUE.lock();
    queue.jobs.push_back(job);
    queue.wake_one();
}

/// A job is taken only under the GIL. So one thread works through quick jobs, and another steps in as soon as it blocks.
#[pyfunction]
pub fn next_job(py: Python<'_>, seconds: f64) -> Option<Job> {
    let deadline = Instant::now() + Duration::try_from_secs_f64(seconds).ok()?;
    let mut queue = QUEUE.lock();
    while queue.jobs.is_empty() {
        drop(queue);
        py.detach(|| wait_for_job(deadline))?;
        queue = QUEUE.lock();
        queue.is_waking = false;
    }
    let job = queue.jobs.pop_front();
    queue.wake_one();
    job
}

fn wait_for_job(deadline: Instant) -> Option<()> {
    let mut queue = QUEUE.lock();
    while queue.jobs.is_empty() {
        queue.is_waking = false;
        if FILLED.wait_until(&mut queue, deadline).timed_out() && queue.jobs.is_empty() {
            return None;
        }
    }
    Some(())
}
