//! The part of a driver's turn that concerns other executions: events, limits, children and hooks.

use futures_util::future::{OptionFuture, try_join_all};

use super::hook::StoredHook;
use super::{Driver, pause_hook};
use crate::base::time::{self, Millis};
use crate::journal::{Hook, Summary};
use crate::model::{Format, Result};

/// So many hooks of questions start together, and share their disk syncs.
const HOOKS_AT_ONCE: usize = 64;

impl Driver {
    /// Gives the scheduler what its latest decisions need from other executions: events, places and a hook.
    pub(super) async fn coordinate(&mut self) -> Result<()> {
        self.open_waits().await?;
        if let Some(admission) = &mut self.admission {
            admission.notice(self.scheduler.entries());
            Box::pin(admission.admit(&mut self.scheduler)).await?;
        }
        while !self.scheduler.state().activity.unannounced().is_empty() && !self.runtime.process.shutdown.has_begun() {
            Box::pin(self.announce_questions()).await?;
        }
        match self.scheduler.due_hook().cloned() {
            Some(hook) => Box::pin(self.end_with_hook(hook)).await,
            None => Ok(()),
        }
    }

    /// Before a stop. Only the store knows whether a child that a template chose may have undos.
    pub(super) async fn look_at_children(&mut self) -> Result<()> {
        let state = self.scheduler.state();
        let chosen = state.activity.iter().filter(|(step, _)| state.node(step).child_name().is_none());
        for child in Vec::from_iter(chosen.filter_map(|(_, active)| Some(active.attempt.child.as_ref()?.id.clone()))) {
            let summary = self.runtime.store.find(&child).await?.and_then(|entry| Summary::of(&entry).ok());
            if summary.is_some_and(|summary| summary.format > Format::FIRST) {
                self.scheduler.note_newer_child();
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn open_waits(&mut self) -> Result<()> {
        self.watches.notice(self.scheduler.entries());
        self.look_for_events().await
    }

    pub(super) async fn look_for_events(&mut self) -> Result<()> {
        if self.watches.has_work() {
            Box::pin(self.watches.look(&self.runtime, &mut self.scheduler)).await?;
        }
        Ok(())
    }

    async fn announce_questions(&mut self) -> Result<()> {
        self.act().await?;
        self.commit().await?;
        let state = self.scheduler.state();
        let steps: Vec<_> = state.activity.unannounced().iter().take(HOOKS_AT_ONCE).cloned().collect();
        let started = try_join_all(steps.iter().map(|step| pause_hook::start(&self.runtime, state, step))).await?;
        for (step, (hook_id, warning)) in steps.iter().zip(started) {
            self.scheduler.at(time::now()).announced(step, hook_id, warning);
        }
        Ok(())
    }

    async fn end_with_hook(&mut self, hook: Hook) -> Result<()> {
        self.act().await?;
        self.commit().await?;
        let stored = StoredHook::create(&self.runtime, &mut self.scheduler, hook).await?;
        self.act().await?;
        OptionFuture::from(stored.map(StoredHook::start)).await;
        Ok(())
    }

    /// An execution that has ended stays due until it has passed its place on, so that a worker makes up for a crash.
    pub(super) fn wake_at(&self) -> Option<Millis> {
        match (&self.admission, self.scheduler.state()) {
            (Some(admission), state) if admission.must_leave(state) => Some(0),
            (admission, state) => {
                state.wake_at(admission.as_ref().and_then(|admission| admission.next_look()).unwrap_or(0))
            }
        }
    }

    /// Stores all that must be stored before the lease is given up.
    pub(super) async fn come_to_rest(&mut self) -> Result<()> {
        self.commit().await?;
        if let Some(admission) = &mut self.admission {
            if admission.must_leave(self.scheduler.state()) {
                Box::pin(admission.leave()).await?;
            }
            if self.stored_wake_at != Some(self.wake_at()) {
                self.pending.force();
                self.commit().await?;
            }
        }
        Ok(())
    }
}
