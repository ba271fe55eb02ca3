//! The native half of arcrun for Python. Only JSON text passes between the halves, and no thread of the engine takes the GIL:
//! it queues a [job](jobs) for Python's own threads instead.

#![allow(missing_debug_implementations, reason = "no Rust program can use this crate")]

mod ending;
mod engine;
mod errors;
mod jobs;
mod process;
mod requests;
mod steps;
mod workflows;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        engine::{Engine, Store},
        jobs::{Log, Reply, Stop, next_job},
        steps::Call,
        workflows::Run,
    };
}
