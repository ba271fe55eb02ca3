//! The log of an execution, read from the heads of its records.

use serde::Serialize;

use super::{Phase, attempt_in};
use crate::base::time;
use crate::journal::{Event, Program, Reader, Seq, Summary};
use crate::model::{Listing, Page, Result};
use crate::replay;
use crate::store::{Store, StoreResult};

/// The start or the end of one attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogRow {
    /// Rises from row to row. As a [`Page::cursor`](crate::Page::cursor), it gives the rows after this one.
    pub id: u64,
    /// The execution.
    pub execution_id: String,
    /// The node's place among the sorted node names.
    pub index: usize,
    /// What happened.
    pub phase: Phase,
    /// The node's name.
    pub component: String,
    /// The step.
    pub path: String,
    /// `NAME Started`, `NAME Done` or `NAME: error`.
    pub message: String,
    /// When it happened, in RFC 3339.
    pub create_time: String,
}

pub(crate) async fn logs(store: &Store, id: &str, page: Page) -> Result<Listing<LogRow>> {
    let (from, entry) = (page.position()?.map_or(0, |after| after + 1), store.entry(id).await?);
    let rows = replay::reading(store, &entry, async |reader| read_rows(reader, from, page.limit + 1).await).await?;
    Ok(page.cut(rows, |row| row.id))
}

async fn read_rows(reader: &Reader, from: Seq, most: usize) -> StoreResult<Vec<LogRow>> {
    let mut definition =
        Summary::of(reader.execution())?.definitions.into_iter().rfind(|seq| *seq <= from).unwrap_or(1);
    let (mut names, mut rows) = (Vec::<std::sync::Arc<str>>::new(), Vec::new());
    let mut heads = reader.heads(from);
    while rows.len() < most
        && let Some(entry) = heads.next().await?
    {
        if let Event::Defined(_) = entry.event {
            (definition, names) = (entry.seq, Vec::new());
        }
        let Some((phase, step, error)) = attempt_in(&entry.event) else { continue };
        if names.is_empty() {
            names.extend(Program::read(reader, definition).await?.plan.0.nodes.iter().map(|node| node.name.clone()));
            names.sort_unstable();
        }
        let name = &step.node;
        rows.push(LogRow {
            id: entry.seq,
            execution_id: reader.execution().key.id.clone(),
            index: names
                .binary_search_by(|known| (**known).cmp(step.outermost_node()))
                .map_err(|_| Reader::damaged(entry.seq))?,
            phase,
            component: name.to_string(),
            path: step.to_string(),
            message: match (phase, error) {
                (_, Some(error)) => format!("{name}: {error}"),
                (Phase::Enter, None) => format!("{name} Started"),
                (_, None) => format!("{name} Done"),
            },
            create_time: time::rfc3339(entry.at),
        });
    }
    Ok(rows)
}
