//! The engine through its public API, on real stores.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod children;
mod crashes;
mod diagnostics;
mod disks;
mod documents;
mod dry_runs;
mod faulty_store;
mod feedback;
mod formats;
mod ids;
mod inconsistent_journals;
mod library;
mod limits;
mod pauses;
mod policies;
mod retry;
mod rules;
mod support;
mod trust;
mod workers;
mod workflows;
