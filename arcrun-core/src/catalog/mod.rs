//! What users store by name: workflows, components and skills. It also compiles workflows against those.

mod compiling;
mod components;
mod events;
mod plans;
mod publishing;
mod remote;
pub(crate) mod routes;
mod skills;
mod source;
mod stored_workflow;
mod triggers;
mod workflows;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::component::{ComponentKind, Registry, StoredComponent};
use crate::model::Skill;
use crate::store::Store;
use crate::telemetry::Telemetry;

pub(crate) use compiling::Compiled;
pub use components::NOTHING_FITS;
pub use source::Workflow;
pub use stored_workflow::{Pushed, StoredWorkflow, WorkflowRow};

pub(crate) use triggers::SchedulePause;

/// The catalog of one namespace.
pub(crate) struct Catalog<'a> {
    pub store: &'a Store,
    pub local: &'a LocalCatalog,
    pub telemetry: &'a Arc<Telemetry>,
}

/// The part of the catalog that this process brings, and that every namespace sees.
#[derive(Default)]
pub(crate) struct LocalCatalog {
    pub registry: Arc<Registry>,
    pub kinds: Vec<Arc<dyn ComponentKind>>,
    /// The operator's `vars`.
    pub vars: Map<String, Value>,
    pub built_in_skills: OnceLock<fn() -> &'static [Skill]>,
    /// The published components that have been loaded, by version.
    stored_components: Mutex<HashMap<String, Arc<StoredComponent>>>,
    recent_plans: plans::RecentPlans,
}
