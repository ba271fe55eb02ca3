//! The [`Engine`]: every operation, once. It is a facade, whose methods only call the layers below.

mod access;
mod builder;
mod components;
mod console;
mod executions;
#[cfg(test)]
mod format_tests;
mod inspect;
mod operations;
mod replies;
mod workflows;

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::component::StepHost;
use crate::documents::Documents;
use crate::files::Files;
use crate::model::Caller;
use crate::report::Reports;
use crate::runtime::Runtime;
use crate::services::{Health, Retention};
use crate::store::Store;

pub use builder::EngineBuilder;

/// Compiles, runs and inspects workflows in one namespace of one store. Cheap to clone; it needs a Tokio runtime.
#[derive(Clone)]
pub struct Engine {
    runtime: Runtime,
    caller: Caller,
    retention: Arc<Retention>,
    health: Arc<Health>,
}

impl Engine {
    /// Starts to build an engine, with no store and no components.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// The namespace that it works in.
    pub fn namespace(&self) -> &str {
        self.runtime.store.namespace()
    }

    /// The documents of the engine's namespace, which workflows reach through the `kbdb_*` components.
    pub fn documents(&self) -> Documents {
        self.runtime.documents()
    }

    /// The files of the engine's namespace, whose [values](crate::FileValue) go in inputs and come in outputs.
    pub fn files(&self) -> Files {
        self.runtime.files()
    }

    fn catalog(&self) -> Catalog<'_> {
        self.runtime.catalog()
    }

    fn reports(&self) -> Reports<'_> {
        self.runtime.reports()
    }

    fn store(&self) -> &Store {
        &self.runtime.store
    }

    #[cfg(test)]
    pub(crate) fn kept_states(&self) -> Vec<Arc<crate::state::State>> {
        self.runtime.process.kept.all()
    }

    #[cfg(test)]
    pub(crate) fn set_sink_queue(&mut self, queue: crate::report::SinkQueue) {
        Arc::get_mut(&mut self.runtime.process).unwrap().sinks.push(queue);
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}
