//! The plans of the texts that ran last, so that a webhook does not compile its workflow for each request.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::component::{Binding, Registry};
use crate::plan::Plan;

const MOST_PLANS: usize = 256;
const MOST_TEXT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct RecentPlans(Mutex<HashMap<String, Plan>>);

impl RecentPlans {
    /// Only if each of its components is still the one that it was compiled against.
    pub fn get(&self, text: &str, registry: &Registry) -> Option<Plan> {
        let plan = self.0.lock().get(text)?.clone();
        let is_current = |written: &str, binding: &Binding| {
            registry.contract(written).is_some_and(|now| now.id() == &*binding.id && now.version() == binding.version)
        };
        plan.0.bindings.iter().all(|(written, binding)| is_current(written, binding)).then_some(plan)
    }

    /// It leaves out a plan whose diagnostics depend on which other workflows are pushed.
    pub fn keep(&self, plan: &Plan) {
        let graph = &plan.0;
        let names_others = !graph.child_names().is_empty() || graph.on_failure.is_some() || graph.on_pause.is_some();
        if !names_others && graph.source.len() <= MOST_TEXT_BYTES {
            let mut plans = self.0.lock();
            if plans.len() >= MOST_PLANS {
                plans.clear();
            }
            plans.insert(graph.source.clone(), plan.clone());
        }
    }
}
