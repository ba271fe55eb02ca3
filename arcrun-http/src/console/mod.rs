//! The web console, and the page of a link to a question. Pages are rendered here, and hold no rules of their own.
//!
//! Every page is one step below `/ui`, and every link is relative, so the console works under any prefix. Its script only
//! fetches the same pages again, and without it they still work.

mod batches;
mod chart;
mod execution;
mod executions;
mod graph;
mod graph_layout;
mod inbox;
mod layout;
mod link;
mod parts;
mod query;
mod retry;
mod routes;
mod schema_form;
mod session;
mod state;
mod step;
mod system;
mod timeline;
mod values;
mod visit;
mod workflows;

pub(crate) use routes::router;
pub(crate) use state::Console;
