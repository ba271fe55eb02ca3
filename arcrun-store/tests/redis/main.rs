//! The Redis store against real servers.

#![allow(clippy::unwrap_used, reason = "the helpers of tests fail by panicking too")]

mod cluster;
mod connecting;
mod contracts;
#[path = "../shared/differential.rs"]
mod differential;
mod faults;
mod proxy;
mod samples;
mod scale;
mod server;
mod waking;
