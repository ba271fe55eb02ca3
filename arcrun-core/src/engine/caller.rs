//! Whom one clone of an engine works for.

use std::sync::Arc;

use super::Engine;
use crate::base::text;
use crate::model::{Author, ClientInfo, Result};
use crate::runtime::requests;
use crate::services::WorkerState;

#[derive(Clone)]
pub(crate) struct Caller {
    pub namespace: Arc<str>,
    pub author: Author,
    pub client_info: ClientInfo,
    /// The worker that drives what it starts.
    pub worker_state: Option<Arc<WorkerState>>,
    /// Whether it is the driver of an execution, and not the one who asked for that.
    pub is_driver: bool,
    /// Whether it leaves what it starts to any worker.
    pub detaches: bool,
}

impl Caller {
    pub fn new(namespace: &str) -> Result<Self> {
        requests::check_id("a namespace", namespace)?;
        Ok(Self {
            namespace: namespace.into(),
            author: Author::Person,
            client_info: ClientInfo::default(),
            worker_state: None,
            is_driver: false,
            detaches: false,
        })
    }
}

impl Engine {
    /// The same engine, for the requests of an AI agent. What it writes is trusted less, and some things it may not do.
    #[must_use]
    pub fn for_agent(&self) -> Self {
        self.with(|caller| caller.author = Author::Agent)
    }

    /// The same engine, for a program that telemetry and feedback call by this name.
    #[must_use]
    pub fn for_client(&self, name: &str) -> Self {
        self.with(|caller| caller.client_info.client = text::cut(name, 100).into())
    }

    /// The same engine, in another namespace of its store.
    pub fn in_namespace(&self, namespace: &str) -> Result<Self> {
        requests::check_id("a namespace", namespace)?;
        Ok(self.with(|caller| caller.namespace = namespace.into()))
    }

    /// The namespace that it works in.
    pub fn namespace(&self) -> &str {
        &self.1.namespace
    }

    pub(crate) fn author(&self) -> Author {
        self.1.author
    }

    pub(crate) fn client_info(&self) -> &ClientInfo {
        &self.1.client_info
    }

    pub(crate) fn detaching(&self) -> Self {
        self.with(|caller| caller.detaches = true)
    }

    pub(crate) fn with(&self, change: impl FnOnce(&mut Caller)) -> Self {
        let mut engine = self.clone();
        change(&mut engine.1);
        engine
    }
}
