//! What only the console and the metrics read.

use std::collections::BTreeMap;

use super::Engine;
use crate::model::{Listing, Page, Result};
use crate::report::{Asking, Backlog, ExecutionFilter, Histogram, Sketch, Timeline, TraceStep};
use crate::state::ShownTurn;

#[doc(hidden)]
impl Engine {
    /// The executions that have an open question, or a step in doubt.
    pub async fn asking(&self, page: Page) -> Result<Listing<Asking>> {
        self.reports().asking(page).await
    }

    /// How many executions fit a filter, by status and over time. `None` for a filter with labels, ids or failed items.
    pub async fn histogram(&self, filter: &ExecutionFilter) -> Result<Option<Histogram>> {
        self.reports().histogram(filter).await
    }

    /// By workflow: of each that is stored, has run in this process, or has unfinished executions.
    pub async fn backlogs(&self) -> Result<BTreeMap<String, Backlog>> {
        let stored = self.workflows(Page::new()).await?.rows.into_iter().map(|row| row.name);
        self.reports().backlogs(stored.chain(self.statistics().workflows.into_keys()).collect()).await
    }

    /// A text that changes when the namespace's executions do, or else the one with this id.
    pub async fn revision(&self, id: Option<&str>) -> Result<String> {
        self.reports().revision(id).await
    }

    /// An execution's steps. `unfolded` has the paths of those to show the items of, each with the first item.
    pub async fn timeline(&self, id: &str, unfolded: &BTreeMap<String, usize>) -> Result<Timeline> {
        self.reports().timeline(id, unfolded).await
    }

    /// How many records [`timeline`](Self::timeline) would have to read first.
    pub async fn unread_records(&self, id: &str) -> Result<u64> {
        Ok(self.runtime.process.outlines.unread(&self.store().entry(id).await?))
    }

    /// Like [`step`](Self::step), with the turns in which it called tools.
    pub async fn open_step(&self, id: &str, path: &str) -> Result<(TraceStep, Vec<ShownTurn>)> {
        self.reports().open_step(id, path).await
    }

    /// The nodes and edges of a stored text, whatever components it lacks here.
    pub fn sketch(&self, yaml: &str) -> Sketch {
        Sketch::of(&self.catalog().draft(yaml))
    }
}
