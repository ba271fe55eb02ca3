//! Starts the ticks of stored workflows. Any number of workers may: a tick's id lets only one create its execution.

use std::sync::Arc;
use std::time::Duration;

use super::Retention;
use crate::base::cron::{MINUTE, Schedule};
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::catalog::{StoredWorkflow, Workflow};
use crate::compile::{self, Components};
use crate::model::{Caller, ErrorKind, Result};
use crate::runtime::{Initiator, Run, Runtime};
use crate::store::block_kinds::{LAST_TICK, SCHEDULED};
use crate::store::{Block, BlockQuery, Offer};

#[derive(Clone)]
pub(super) struct Schedules {
    pub runtime: Runtime,
    pub caller: Caller,
    pub retention: Arc<Retention>,
}

impl Schedules {
    /// Ticks fall on whole minutes, so it sleeps from one to the next.
    pub async fn keep(&self, offer: &Offer) {
        while !self.runtime.process.shutdown.has_begun() {
            let now = time::now();
            if let Err(error) = self.fire_all(offer, now).await {
                tracing::warn!(cause = error.message(), "the schedules cannot be read");
            }
            let until_next = time::between(time::now(), now - now.rem_euclid(MINUTE) + MINUTE);
            self.runtime.process.shutdown.sleep(until_next.min(Duration::from_secs(60))).await;
        }
    }

    async fn fire_all(&self, offer: &Offer, now: Millis) -> Result<()> {
        let query = BlockQuery { page_name: offer.namespace.clone(), ..BlockQuery::new(SCHEDULED, usize::MAX) };
        for listed in self.runtime.store.shared().blocks(&query).await? {
            let (namespace, workflow) = (&listed.page_name, &listed.content);
            let in_namespace = Self { runtime: self.runtime.in_namespace(namespace)?, ..self.clone() };
            if let Err(error) = in_namespace.fire(workflow, now).await {
                tracing::warn!(namespace, workflow, cause = error.message(), "a tick cannot be started");
            }
        }
        Ok(())
    }

    async fn fire(&self, name: &str, now: Millis) -> Result<()> {
        let Some(stored) = self.runtime.catalog().latest(name).await? else { return Ok(()) };
        stored.check_format()?;
        let graph =
            compile::draft(&stored.yaml, Components::Registered(&self.runtime.process.catalog.registry), false).graph;
        for (node, schedule) in &graph.schedules {
            self.fire_node(&stored, node, schedule, now).await?;
        }
        Ok(())
    }

    /// The mark moves only once the ticks are stored, so a crash in between loses none.
    async fn fire_node(&self, stored: &StoredWorkflow, node: &str, schedule: &Schedule, now: Millis) -> Result<()> {
        let (name, mark_id) = (&stored.name, digest::hex(&(&stored.name, node)));
        let mark = self.runtime.store.block(LAST_TICK, &mark_id).await?;
        let pushed_at = stored.pushed_at.parse().map_or(now, jiff::Timestamp::as_millisecond);
        let ticks = schedule.due(mark.as_ref().map_or(pushed_at, |mark| mark.created_at.max(pushed_at)), now);
        let Some(&last) = ticks.last().filter(|_| !self.runtime.process.shutdown.has_begun()) else { return Ok(()) };
        let mut started = mark.map(|mark| mark.content).unwrap_or_default();
        if !schedule.may_overlap
            && self.runtime.store.find(&started).await?.is_some_and(|entry| !entry.status.is_finished())
        {
            tracing::info!(workflow = name, unfinished = started, "a tick is skipped");
        } else {
            for tick in ticks {
                started = self.start_tick(name, tick).await?;
            }
        }
        let mark = Block { page_name: name.clone(), created_at: last, ..Block::new(LAST_TICK, mark_id, started) };
        Ok(self.runtime.store.put_block(mark).await?)
    }

    async fn start_tick(&self, name: &str, tick: Millis) -> Result<String> {
        const LONGEST_NAME: usize = 200;
        let prefix = if name.len() > LONGEST_NAME { digest::hex(&name) } else { name.into() };
        let id = format!("{prefix}-{}", time::timestamp(tick).strftime("%Y%m%dT%H%MZ"));
        let mut launch = self.runtime.prepare(&Run::new(Workflow::named(name)).id(&id), None, &self.caller).await?;
        launch.began.scheduled_at = Some(tick);
        if self.runtime.has_tombstone(&id, &launch.began).await? {
            return Ok(id);
        }
        self.retention.apply(&self.runtime);
        match self.runtime.launch(launch, Initiator::Engine).await {
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => Ok(id),
        }
    }
}
