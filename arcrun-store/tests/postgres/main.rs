//! The PostgreSQL store against real servers.

#![allow(clippy::unwrap_used, reason = "the helpers of tests fail by panicking too")]
#![cfg(unix)]

mod connecting;
mod contracts;
mod copies;
#[path = "../shared/differential.rs"]
mod differential;
#[path = "../redis/server.rs"]
mod redis_server;
mod server;
