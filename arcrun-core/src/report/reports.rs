//! What the reports on one namespace are read from.

use std::sync::Arc;

use super::Outlines;
use crate::base::budget::Budget;
use crate::model::Result;
use crate::replay::{self, KeptStates};
use crate::state::State;
use crate::store::{Entry, Store};

/// Reads executions. Its methods are in the files of this folder, by topic.
#[derive(Clone, Copy)]
pub(crate) struct Reports<'a> {
    pub store: &'a Store,
    pub kept: &'a KeptStates,
    pub budget: &'a Budget,
    pub outlines: &'a Outlines,
}

impl Reports<'_> {
    /// It may be [partial](State::is_partial).
    pub async fn state(self, entry: &Entry) -> Result<Arc<State>> {
        self.kept.for_reading(self.store, entry).await
    }

    pub async fn whole_state(self, entry: &Entry) -> Result<Arc<State>> {
        let state = self.state(entry).await?;
        if state.is_partial { replay::state(self.store, entry).await.map(Arc::new) } else { Ok(state) }
    }
}
