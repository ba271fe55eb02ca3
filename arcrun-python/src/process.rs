//! What all the apps of a process share: the engine's threads, and its log.

use std::io;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use arcrun_core::{Error, ErrorKind, Result};
use tokio::runtime::Runtime;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::jobs::{self, Job, Log};

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        let lines = tracing_subscriber::fmt::layer().with_writer(|| PythonLog).without_time().with_level(false);
        let own_warnings = Targets::new().with_target("arcrun", Level::WARN);
        let _ = tracing_subscriber::registry().with(lines.with_target(false)).with(own_warnings).try_init();
        tokio::runtime::Builder::new_multi_thread().thread_name("arcrun").enable_all().build()
    });
    RUNTIME.as_ref().map_err(|error| {
        let next = "raise the limits on threads and open files";
        Error::new(ErrorKind::Internal, format!("arcrun cannot start: {error}"), next)
    })
}

/// Gets a whole line at a time.
struct PythonLog;

impl io::Write for PythonLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        jobs::push(Job::Log(Log { line: String::from_utf8_lossy(line).trim_end().into() }));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A value that a forked child never drops, since closing its parent's store could harm that, or wait for threads it lacks.
pub struct OfThisProcess<T>(Arc<T>, u32);

impl<T> OfThisProcess<T> {
    pub fn new(value: T) -> Self {
        Self(value.into(), std::process::id())
    }
}

impl<T> Deref for OfThisProcess<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T> Drop for OfThisProcess<T> {
    fn drop(&mut self) {
        if self.1 != std::process::id() {
            std::mem::forget(self.0.clone());
        }
    }
}
