//! Starts the ticks of stored workflows. Any number of workers may: a tick's id lets only one create its execution.

use std::time::Duration;

use crate::base::cron::{MINUTE, Schedule};
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::catalog::StoredWorkflow;
use crate::compile::{self, Components};
use crate::engine::Engine;
use crate::model::{ErrorKind, Result};
use crate::runtime::{Run, Workflow};
use crate::store::block_kinds::{LAST_TICK, SCHEDULED, SHARED_NAMESPACE};
use crate::store::{Block, BlockQuery, Offer};

impl Engine {
    /// Schedulers look only at the workflows that are listed here. One that has lost its `cron` does no harm.
    pub(crate) async fn add_to_schedules(&self, name: &str) -> Result<()> {
        let block = Block::new(SCHEDULED, digest::hex(&(self.namespace(), name)), name);
        let block = Block { page_name: self.namespace().into(), ..block };
        Ok(self.0.blocks.insert_block(SHARED_NAMESPACE, block).await.map(drop)?)
    }

    pub(crate) async fn remove_from_schedules(&self, name: &str) -> Result<()> {
        Ok(self
            .0
            .blocks
            .delete_block(SHARED_NAMESPACE, SCHEDULED, &digest::hex(&(self.namespace(), name)))
            .await
            .map(drop)?)
    }

    /// Ticks fall on whole minutes, so it sleeps from one to the next.
    pub(crate) async fn keep_schedules(&self, offer: &Offer) {
        while !self.0.stop.is_cancelled() {
            let now = time::now();
            if let Err(error) = self.fire_all(offer, now).await {
                tracing::warn!(cause = error.message(), "the schedules cannot be read");
            }
            let until_next = time::between(time::now(), now - now.rem_euclid(MINUTE) + MINUTE);
            self.0.stop.run_until_cancelled(tokio::time::sleep(until_next.min(Duration::from_secs(60)))).await;
        }
    }

    async fn fire_all(&self, offer: &Offer, now: Millis) -> Result<()> {
        let query = BlockQuery { page_name: offer.namespace.clone(), ..BlockQuery::new(SCHEDULED, usize::MAX) };
        for listed in self.retrying(|| self.0.blocks.blocks(SHARED_NAMESPACE, &query)).await? {
            let (namespace, workflow) = (&listed.page_name, &listed.content);
            if let Err(error) = self.in_namespace(namespace)?.for_client("cron").fire(workflow, now).await {
                tracing::warn!(namespace, workflow, cause = error.message(), "a tick cannot be started");
            }
        }
        Ok(())
    }

    async fn fire(&self, name: &str, now: Millis) -> Result<()> {
        let Some(stored) = self.latest(name).await? else { return Ok(()) };
        let graph = compile::draft(&stored.yaml, Components::Registered(&self.0.registry), false).graph;
        for (node, schedule) in &graph.schedules {
            self.fire_node(&stored, node, schedule, now).await?;
        }
        Ok(())
    }

    /// The mark moves only once the ticks are stored, so a crash in between loses none.
    async fn fire_node(&self, stored: &StoredWorkflow, node: &str, schedule: &Schedule, now: Millis) -> Result<()> {
        let (name, mark_id) = (&stored.name, digest::hex(&(&stored.name, node)));
        let mark = self.retrying(|| self.0.blocks.block(self.namespace(), LAST_TICK, &mark_id)).await?;
        let pushed_at = stored.pushed_at.parse().map_or(now, jiff::Timestamp::as_millisecond);
        let ticks = schedule.due(mark.as_ref().map_or(pushed_at, |mark| mark.created_at.max(pushed_at)), now);
        let Some(&last) = ticks.last().filter(|_| !self.0.stop.is_cancelled()) else { return Ok(()) };
        let mut started = mark.map(|mark| mark.content).unwrap_or_default();
        if !schedule.may_overlap && self.find(&started).await?.is_some_and(|entry| !entry.status.is_finished()) {
            tracing::info!(workflow = name, unfinished = started, "a tick is skipped");
        } else {
            for tick in ticks {
                started = self.start_tick(name, tick).await?;
            }
        }
        let mark = Block { page_name: name.clone(), created_at: last, ..Block::new(LAST_TICK, mark_id, started) };
        Ok(self.retrying(|| self.0.blocks.put_block(self.namespace(), mark.clone())).await?)
    }

    async fn start_tick(&self, name: &str, tick: Millis) -> Result<String> {
        const LONGEST_NAME: usize = 200;
        let prefix = if name.len() > LONGEST_NAME { digest::hex(&name) } else { name.into() };
        let id = format!("{prefix}-{}", time::timestamp(tick).strftime("%Y%m%dT%H%MZ"));
        let mut launch = self.prepare(&Run::new(Workflow::named(name)).id(&id), None).await?;
        launch.began.scheduled_at = Some(tick);
        self.apply_retention();
        match self.launch(launch).await {
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => Ok(id),
        }
    }
}
