//! Executions by the time of their creation. Rows are numbered in that order, so a time needs no index of its own.

use std::ops::Range;

use arcrun_core::Status;
use rusqlite::params;

use super::db::Db;
use super::fault::Fault;

impl Db {
    /// The lowest row number from which on all were created at this time or later. It searches by halves.
    pub fn first_row_from(&self, time: i64) -> Result<i64, Fault> {
        let last = self.one("SELECT max(key) FROM executions", [], |row| row.get::<_, Option<i64>>(0))?.flatten();
        let (mut low, mut high) = (0, last.unwrap_or(0) + 1);
        while low < high {
            let middle = low.midpoint(high);
            let next =
                self.one("SELECT created_at FROM executions WHERE key >= ? ORDER BY key LIMIT 1", [middle], |row| {
                    row.get::<_, i64>(0)
                })?;
            (low, high) =
                if next.is_some_and(|created_at| created_at < time) { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }

    pub fn count(
        &self,
        namespace: &str,
        workflow: Option<&str>,
        created: Range<i64>,
    ) -> Result<Vec<(Status, u64)>, Fault> {
        let (from, to) = (self.first_row_from(created.start)?, self.first_row_from(created.end)?);
        let count = |filter: &str, status: Status| {
            let select =
                format!("SELECT count(*) FROM executions WHERE namespace = ?1 AND key >= ?2 AND key < ?3 AND {filter}");
            let count =
                self.one(&select, params![namespace, from, to, workflow, status.as_str()], |row| row.get::<_, i64>(0))?;
            Ok::<_, Fault>(count.unwrap_or(0).unsigned_abs())
        };
        // No index has both a workflow and a status. Most executions succeed, so those are counted as the rest.
        let (of_status, all) = match workflow {
            Some(_) => ("+workflow = ?4 AND status = ?5", count("workflow = ?4 AND ?5 NOTNULL", Status::Succeeded)?),
            None => ("?4 ISNULL AND status = ?5", 0),
        };
        let mut counts = Vec::new();
        for status in Status::ALL.into_iter().filter(|status| workflow.is_none() || *status != Status::Succeeded) {
            counts.push((status, count(of_status, status)?));
        }
        let rest = all.saturating_sub(counts.iter().map(|(_, count)| count).sum());
        counts.extend(workflow.map(|_| (Status::Succeeded, rest)));
        Ok(counts)
    }
}
