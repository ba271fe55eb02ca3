//! Starts the ticks of stored workflows. Any number of workers may: a tick's id lets only one create its execution.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::Retention;
use crate::base::cron::{MINUTE, Schedule};
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::catalog::{SchedulePause, StoredWorkflow, Workflow};
use crate::model::{Author, Caller, Error, ErrorKind, Result, Status};
use crate::runtime::{Initiator, Run, Runtime};
use crate::store::block_kinds::{LAST_TICK, SCHEDULED};
use crate::store::{Block, BlockQuery, Offer};

/// A `cron` node of a stored workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleRow {
    /// The workflow's name.
    pub workflow: String,
    /// The node's name.
    pub node: String,
    /// Its `cron_expr`.
    pub cron: String,
    /// Its time zone.
    pub timezone: String,
    /// Whether it is paused.
    pub paused: bool,
    /// When it fires next, in RFC 3339; `None` while it is paused.
    pub next_tick: Option<String>,
    /// Its last tick, in RFC 3339.
    pub last_tick: Option<String>,
    /// The last execution that it started.
    pub last_execution_id: Option<String>,
    /// Where that stands; `None` if it has been removed.
    pub last_status: Option<Status>,
}

/// In the order of the workflows' names.
pub(crate) async fn list(runtime: &Runtime) -> Result<Vec<ScheduleRow>> {
    let (store, mut rows) = (&runtime.store, Vec::new());
    for listed in store.shared().blocks(&BlockQuery::of_page(SCHEDULED, store.namespace(), usize::MAX)).await? {
        rows.extend(rows_of(runtime, &listed.content).await?);
    }
    rows.sort_by(|a, b| a.workflow.cmp(&b.workflow));
    Ok(rows)
}

async fn rows_of(runtime: &Runtime, name: &str) -> Result<Vec<ScheduleRow>> {
    let (catalog, mut rows) = (runtime.catalog(), Vec::new());
    let paused = catalog.schedule_pause(name).await?.is_some_and(|pause| pause.is_paused);
    for (node, schedule) in
        catalog.latest(name).await?.map(|stored| catalog.draft(&stored.yaml).schedules).unwrap_or_default()
    {
        let mark = runtime.store.block(LAST_TICK, &digest::hex(&(name, &node))).await?;
        let last = runtime.store.find(mark.as_ref().map_or("", |mark| &mark.content)).await?;
        rows.push(ScheduleRow {
            workflow: name.into(),
            node: node.to_string(),
            timezone: schedule.zone_name().into(),
            paused,
            next_tick: schedule.next_after(time::now()).filter(|_| !paused).map(time::rfc3339),
            cron: schedule.expression,
            last_tick: mark.as_ref().map(|mark| time::rfc3339(mark.created_at)),
            last_execution_id: mark.map(|mark| mark.content),
            last_status: last.map(|entry| entry.status),
        });
    }
    Ok(rows)
}

/// Gives the workflow's schedules as they are afterwards.
pub(crate) async fn set_paused(runtime: &Runtime, name: &str, is_paused: bool, by: Author) -> Result<Vec<ScheduleRow>> {
    let catalog = runtime.catalog();
    let standing = catalog.schedule_pause(name).await?.filter(|pause| pause.is_paused).map(|pause| pause.by);
    if catalog.draft(&catalog.required(name).await?.yaml).schedules.is_empty() && standing.is_none() {
        let next = "give it a `cron` node that no edge leads to, and push it";
        return Err(Error::new(ErrorKind::NotFound, format!("the workflow `{name}` has no schedule"), next));
    }
    if !is_paused && standing > Some(by) {
        let message = format!("a person paused the schedule of `{name}`, so an agent cannot resume it");
        return Err(Error::new(
            ErrorKind::Forbidden,
            message,
            format!("ask a person to run `arcrun schedule resume {name}`"),
        ));
    }
    // To resume one that runs would drop the ticks that it has yet to catch up.
    if if is_paused { standing < Some(by) } else { standing.is_some() } {
        catalog.set_schedule_pause(name, SchedulePause { is_paused, by, at: time::now() }).await?;
    }
    rows_of(runtime, name).await
}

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
        let pushed_at = stored.pushed_at.parse().map_or(now, jiff::Timestamp::as_millisecond);
        let since = match self.runtime.catalog().schedule_pause(name).await? {
            Some(SchedulePause { is_paused: true, .. }) => return Ok(()),
            resumed => resumed.map_or(pushed_at, |resumed| resumed.at.max(pushed_at)),
        };
        for (node, schedule) in &self.runtime.catalog().draft(&stored.yaml).schedules {
            self.fire_node(&stored, node, schedule, since, now).await?;
        }
        Ok(())
    }

    /// The mark moves only once the ticks are stored, so a crash in between loses none.
    async fn fire_node(
        &self,
        stored: &StoredWorkflow,
        node: &str,
        schedule: &Schedule,
        since: Millis,
        now: Millis,
    ) -> Result<()> {
        let (name, mark_id) = (&stored.name, digest::hex(&(&stored.name, node)));
        let mark = self.runtime.store.block(LAST_TICK, &mark_id).await?;
        let ticks = schedule.due(mark.as_ref().map_or(since, |mark| mark.created_at.max(since)), now);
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
