//! What users store by name.

mod compiling;
mod components;
mod skills;
mod webhooks;
mod workflows;

pub(crate) use compiling::Compiled;
pub use workflows::{Pushed, StoredWorkflow, WorkflowRow};
