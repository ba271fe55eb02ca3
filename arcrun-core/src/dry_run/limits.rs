//! The limits of steps in a dry run, which has them to itself.

use std::collections::{HashMap, VecDeque};

use crate::base::time::Millis;
use crate::scheduler::Scheduler;
use crate::state::{Active, StepId};

#[derive(Default)]
pub(super) struct Limits {
    by_key: HashMap<String, Use>,
    /// When a rate next has room for a step that waits.
    pub opens_at: Option<Millis>,
}

#[derive(Default)]
struct Use {
    holders: Vec<StepId>,
    starts: VecDeque<Millis>,
}

impl Limits {
    pub fn admit(&mut self, scheduler: &mut Scheduler, now: Millis) {
        if scheduler.state().awaits_admission() {
            scheduler.admit_execution();
        }
        self.opens_at = None;

        for key in Vec::from_iter(scheduler.state().activity.queues().map(|(key, _)| key.clone())) {
            let used = self.by_key.entry(key.clone()).or_default();
            used.holders.retain(|step| scheduler.state().activity.get(step).is_some_and(Active::is_calling));
            while let Some(step) = scheduler.state().activity.queue(&key).map(|(step, _)| step.clone()) {
                let node = scheduler.state().shared_node(&step);
                let capacity = node.limit.as_ref().map(|limit| limit.capacity).unwrap_or_default();
                let opens_at = capacity
                    .rate
                    .and_then(|rate| Some(used.starts.get(rate.starts - 1)?.saturating_add(rate.period_ms)));
                let opens_at = opens_at.filter(|at| *at > now);
                if opens_at.is_some() || capacity.concurrency.is_some_and(|most| used.holders.len() >= most) {
                    self.opens_at = self.opens_at.into_iter().chain(opens_at).min();
                    break;
                }
                scheduler.admit(&step);
                used.holders.extend((capacity.concurrency.is_some() && !node.runs_others()).then_some(step));
                capacity.rate.inspect(|_| used.starts.push_front(now));
            }
        }
    }
}
