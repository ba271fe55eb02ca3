//! `schedules`, `schedule`, `workers`, `backup` and `copy`.

use std::path::Path;

use arcrun_core::{NextAction, ScheduleRow};
use arcrun_store::Copied;
use arcrun_store::internal::{Location, copy_between};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::config::Config;
use crate::output::{Response, table};
use crate::wiring;

impl Cli<'_> {
    pub(super) async fn schedules(&self) -> Outcome {
        self.show_schedules(self.engine.schedules().await?).await
    }

    pub(super) async fn pause_schedule(&self, name: &str) -> Outcome {
        self.show_schedules(self.engine.pause_schedule(name).await?).await
    }

    pub(super) async fn resume_schedule(&self, name: &str) -> Outcome {
        self.show_schedules(self.engine.resume_schedule(name).await?).await
    }

    async fn show_schedules(&self, rows: Vec<ScheduleRow>) -> Outcome {
        let cells = rows.iter().map(|row| {
            let last = row
                .last_status
                .map(|status| format!("{status} ({})", row.last_execution_id.as_deref().unwrap_or_default()));
            let next = row.next_tick.clone().unwrap_or("paused".into());
            [row.workflow.clone(), row.cron.clone(), row.timezone.clone(), next, last.unwrap_or_default()]
        });
        let text = table(["WORKFLOW", "CRON", "ZONE", "NEXT TICK", "LAST RESULT"], cells);
        let hints = match rows.iter().any(|row| !row.paused) {
            _ if rows.is_empty() => {
                vec!["no stored workflow has a schedule; give one a `cron` node, and push it".into()]
            }
            true if self.engine.workers().await?.is_empty() => {
                vec!["no worker is alive, so none fires".into(), NextAction::StartWorker]
            }
            _ => Vec::new(),
        };
        Ok(Response::list("schedules", rows, text).hinting(hints))
    }

    pub(super) async fn workers(&self) -> Outcome {
        let rows = self.engine.workers().await?;
        let cells = rows.iter().map(|row| {
            let concurrency = row.concurrency.map(|count| count.to_string());
            [
                row.name.clone(),
                row.started_at.clone(),
                concurrency.unwrap_or_default(),
                row.version.clone().unwrap_or_default(),
            ]
        });
        let (text, is_empty) = (table(["NAME", "STARTED", "CONCURRENCY", "VERSION"], cells), rows.is_empty());
        let response = Response::list("workers", rows, text).noting(is_empty.then(|| "no worker is alive".into()));
        Ok(response.hinting(is_empty.then_some(NextAction::StartWorker)))
    }

    pub(super) async fn back_up(&self, path: &Path) -> Outcome {
        self.engine.back_up(path).await?;
        let hint = "it opens as a store, with `--store`; stored credentials need their key file too";
        Ok(Response::new(json!({"path": path}), format!("backed up to {}\n", path.display())).hinting([hint.into()]))
    }
}

pub(super) async fn copy(config: &Config, to: &str) -> Outcome {
    let (from, to) = (wiring::location(config)?, Location::parse(to, Path::new(""))?);
    let Copied { executions, records, blocks, .. } = copy_between(&from, &to).await?;
    let text = format!("copied and checked {executions} executions with {records} records, and {blocks} blocks\n");
    let hint = "use only the new store from now on, or unfinished executions go on in both; credentials need the same key file";
    Ok(Response::new(json!({"executions": executions, "records": records, "blocks": blocks}), text)
        .hinting([hint.into()]))
}
