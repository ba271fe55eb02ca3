//! A Python step as a component.

use std::sync::atomic::{AtomicU64, Ordering};

use arcrun_core::internal::{Json, UnparsedComponent};
use arcrun_core::{Contract, Output, StepContext, StepError};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde::de::IgnoredAny;
use tokio::sync::oneshot;

use crate::ending;
use crate::jobs::{self, Job, Stop};

/// One attempt of a step.
#[pyclass(frozen)]
pub struct Call {
    #[pyo3(get)]
    id: u64,
    #[pyo3(get)]
    function: u64,
    #[pyo3(get)]
    input: String,
    step: StepContext,
    ending: Mutex<Option<oneshot::Sender<String>>>,
}

#[pymethods]
impl Call {
    #[getter]
    fn place(&self) -> (&str, String) {
        (self.step.execution_id(), self.step.path())
    }

    fn idempotency_key(&self) -> String {
        self.step.idempotency_key()
    }

    fn is_cancelled(&self) -> bool {
        self.step.is_cancelled()
    }

    fn end(&self, ending: String) {
        let _ = self.ending.lock().take().map(|sender| sender.send(ending));
    }
}

pub fn component(contract: Contract, function: u64) -> UnparsedComponent {
    UnparsedComponent::new(contract, |_| true, move |_: IgnoredAny, input, step| call(function, input, step))
}

async fn call(function: u64, input: Json, step: StepContext) -> Result<Output, StepError> {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let (id, (sender, ended)) = (CALLS.fetch_add(1, Ordering::Relaxed), oneshot::channel());
    let stops_if_dropped = Awaited(id);
    jobs::push(Job::Call(Call { id, function, input: input.to_string(), step, ending: Some(sender).into() }));
    // With no ending the call was interrupted, and the engine is about to stop. The step then runs again when it is resumed.
    let Ok(text) = ended.await else { return std::future::pending().await };
    std::mem::forget(stops_if_dropped);
    ending::read(&text)
}

struct Awaited(u64);

impl Drop for Awaited {
    fn drop(&mut self) {
        jobs::push(Job::Stop(Stop { call: self.0 }));
    }
}
