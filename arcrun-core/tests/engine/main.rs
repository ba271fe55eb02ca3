//! The engine through its public API, on real stores.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod batches;
mod budget;
mod children;
mod crashes;
mod diagnostics;
mod disks;
mod documents;
mod dry_runs;
mod events;
mod failures;
mod fairness;
mod faulty_store;
mod feedback;
mod formats;
mod functions;
mod guards;
mod history;
mod hooks;
mod ids;
mod inconsistent_journals;
mod keys;
mod labels;
mod library;
mod limits;
mod once;
mod outages;
mod pause_hooks;
mod pauses;
mod policies;
mod retry;
mod rules;
mod shared_limits;
mod sinks;
mod space;
mod stalls;
mod support;
mod trust;
mod undo;
mod values;
mod workers;
mod workflows;
