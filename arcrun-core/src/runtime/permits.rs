//! A worker's permits, one for each execution that it drives, and whose turn it is to get the next.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

/// A workflow may hold this many permits for each one that is free, and a namespace twice as many. So the last few permits
/// are left for those who have few or none, and a slow execution of one tenant holds up no other.
const HELD_PER_FREE: usize = 16;
/// Of namespaces and workflows that hold no permit, this many are remembered for their turns.
const MOST_IDLE: usize = 1_024;

/// A namespace and a workflow's name.
pub(crate) type Lane = (String, String);

pub(crate) struct Permits {
    total: usize,
    ledger: Mutex<Ledger>,
    freed: Notify,
}

#[derive(Default)]
struct Ledger {
    held: usize,
    turns: u64,
    namespaces: HashMap<String, Standing>,
    workflows: HashMap<Lane, Standing>,
}

/// The lesser has the next turn.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    held: usize,
    last_turn: u64,
}

/// Frees its place when it is dropped.
pub(crate) struct Permit {
    permits: Arc<Permits>,
    lane: Option<Lane>,
}

impl Permits {
    pub fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, ledger: Mutex::default(), freed: Notify::new() })
    }

    pub fn free(&self) -> usize {
        self.total - self.ledger.lock().held
    }

    pub fn are_scarce(&self) -> bool {
        self.free() <= self.total / 2
    }

    /// Completes when a permit is freed after this call.
    pub fn freed(&self) -> Notified<'_> {
        self.freed.notified()
    }

    /// Puts first the lanes whose turn it is.
    pub fn sort(&self, lanes: &mut [Lane]) {
        let ledger = self.ledger.lock();
        lanes.sort_by_cached_key(|lane| ledger.standing(lane));
    }

    /// With no lane, for an execution that is not known yet, any free permit will do.
    pub fn take(self: &Arc<Self>, lane: Option<Lane>) -> Option<Permit> {
        let mut ledger = self.ledger.lock();
        let most = (self.total - ledger.held).saturating_mul(HELD_PER_FREE);
        let (namespace, workflow) = lane.as_ref().map(|lane| ledger.standing(lane)).unwrap_or_default();
        if workflow.held >= most || namespace.held / 2 >= most {
            return None;
        }
        (ledger.held, ledger.turns) = (ledger.held + 1, ledger.turns + 1);
        if ledger.workflows.len() > ledger.held + MOST_IDLE {
            ledger.namespaces.retain(|_, standing| standing.held > 0);
            ledger.workflows.retain(|_, standing| standing.held > 0);
        }
        if let Some(lane) = &lane {
            let last_turn = ledger.turns;
            ledger.namespaces.insert(lane.0.clone(), Standing { held: namespace.held + 1, last_turn });
            ledger.workflows.insert(lane.clone(), Standing { held: workflow.held + 1, last_turn });
        }
        Some(Permit { permits: self.clone(), lane })
    }
}

impl Ledger {
    fn standing(&self, lane: &Lane) -> (Standing, Standing) {
        (
            self.namespaces.get(&lane.0).copied().unwrap_or_default(),
            self.workflows.get(lane).copied().unwrap_or_default(),
        )
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Ledger { held, namespaces, workflows, .. } = &mut *self.permits.ledger.lock();
        *held -= 1;
        if let Some(lane) = &self.lane {
            namespaces
                .get_mut(&lane.0)
                .into_iter()
                .chain(workflows.get_mut(lane))
                .for_each(|standing| standing.held -= 1);
        }
        self.permits.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(namespace: &str, workflow: &str) -> Lane {
        (namespace.into(), workflow.into())
    }

    #[test]
    fn the_last_permits_are_left_for_another_workflow_and_another_namespace() {
        let permits = Permits::new(64);
        let all =
            |namespace, workflow| Vec::from_iter(std::iter::from_fn(|| permits.take(Some(lane(namespace, workflow)))));
        let held = [all("a", "busy"), all("a", "other"), all("a", "third"), all("b", "any")];
        assert_eq!(held.each_ref().map(Vec::len), [61, 2, 0, 1]);
    }

    #[test]
    fn turns_go_round_the_namespaces_and_then_round_their_workflows() {
        let (permits, mut lanes) = (Permits::new(1), [lane("a", "x"), lane("a", "y"), lane("b", "z")]);
        let turns = [(); 6].map(|()| {
            permits.sort(&mut lanes);
            permits.take(Some(lanes[0].clone())).map(|_| lanes[0].1.clone()).unwrap()
        });
        assert_eq!(turns, ["x", "z", "y", "z", "x", "z"]);
    }
}
