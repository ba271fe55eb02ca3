//! Finds due executions. Its cost follows the workflows that have any, and not the length of their queues.

use std::collections::BTreeSet;

use arcrun_core::store::{Entry, Offer};
use rusqlite::{Params, params};

use super::checkpoints::{ENTRIES, HAS_MESSAGES, now};
use super::db::{Db, signed};
use super::fault::Fault;

/// More than a worker runs at once by default.
const FEW_ROWS: usize = 100;
const HAS_TIMER: &str = "INDEXED BY executions_by_turn WHERE needs IS NOT NULL AND wake_at IS NOT NULL";

/// The executions of one workflow that have the same needs: its namespace, its name and those needs.
type Group = (String, String, String);

impl Db {
    /// The first few with unread messages, and the next of each group. The one to claim first comes first.
    pub fn due(&self, offer: &Offer) -> Result<Vec<Entry>, Fault> {
        let with_messages = format!("{ENTRIES} WHERE {HAS_MESSAGES} AND needs IS NOT NULL");
        let mut due = self.offered(offer, &with_messages, [], FEW_ROWS)?;
        let in_group = format!(
            "{ENTRIES} {HAS_TIMER} AND namespace = ? AND workflow = ? AND needs = ? AND wake_at BETWEEN ? AND ?"
        );
        for (namespace, workflow, needs) in self.due_groups(offer)? {
            let first =
                |from: i64, to: i64| self.offered(offer, &in_group, params![namespace, workflow, needs, from, to], 1);
            let timed = first(1, now())?;
            due.extend(if timed.is_empty() { first(i64::MIN, 0)? } else { timed });
        }
        due.sort_by_key(|entry| (entry.wake_at == Some(0) && !entry.has_messages, entry.wake_at, entry.order));
        Ok(due)
    }

    fn due_groups(&self, offer: &Offer) -> Result<BTreeSet<Group>, Fault> {
        let select = "SELECT namespace, workflow, needs FROM executions INDEXED BY executions_to_adopt \
             WHERE needs IS NOT NULL AND wake_at <= ? LIMIT ?";
        let due = self.all(select, [now(), signed(FEW_ROWS)], |row| Group::try_from(row))?;
        let mut groups = BTreeSet::from_iter(if due.len() < FEW_ROWS { due } else { self.walk_due_groups(offer)? });
        groups.retain(|(namespace, workflow, needs)| {
            serde_json::from_str::<Vec<_>>(needs).is_ok_and(|needs| is_offered(offer, namespace, workflow, &needs))
        });
        Ok(groups)
    }

    /// For a long queue. It steps through the index from the first row of one group to that of the next.
    fn walk_due_groups(&self, offer: &Offer) -> Result<Vec<Group>, Fault> {
        let next = format!(
            "SELECT namespace, workflow, needs, wake_at FROM executions {HAS_TIMER} \
             AND (namespace, workflow, needs, wake_at) > (?, ?, ?, ?) ORDER BY 1, 2, 3, 4 LIMIT 1"
        );
        let (namespace, workflow) = (offer.namespace.as_ref(), offer.workflow.as_ref());
        let mut last: Group =
            (namespace.cloned().unwrap_or_default(), workflow.cloned().unwrap_or_default(), String::new());
        let mut groups = Vec::new();
        let read = |row: &rusqlite::Row<'_>| Ok(((row.get(0)?, row.get(1)?, row.get(2)?), row.get::<_, i64>(3)?));
        while let Some((group, wake_at)) = self.one(&next, params![last.0, last.1, last.2, i64::MAX], read)? {
            last = group;
            if namespace.is_some_and(|own| *own != last.0) || workflow.is_some_and(|own| *own != last.1) {
                break;
            }
            groups.extend((wake_at <= now()).then(|| last.clone()));
        }
        Ok(groups)
    }

    /// Of the selected executions, the first that have no owner and fit the offer.
    fn offered(&self, offer: &Offer, select: &str, values: impl Params, most: usize) -> Result<Vec<Entry>, Fault> {
        let mut select = self.sql.prepare_cached(select)?;
        // A row that cannot be read must not stop the others.
        let is_kept = |entry: &rusqlite::Result<Entry>| match entry {
            Ok(Entry { owned, key, workflow, needs, .. }) => {
                !owned && is_offered(offer, &key.namespace, workflow, needs.as_deref().unwrap_or_default())
            }
            Err(error) => matches!(error, rusqlite::Error::SqliteFailure(..)),
        };
        Ok(select
            .query_map(values, |row| self.read_entry(row))?
            .filter(is_kept)
            .take(most)
            .collect::<Result<_, _>>()?)
    }
}

fn is_offered(offer: &Offer, namespace: &str, workflow: &str, needs: &[String]) -> bool {
    offer.covers(namespace, needs) && offer.workflow.as_ref().is_none_or(|own| own == workflow)
}
