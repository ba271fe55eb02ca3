//! The one HTTP client. Every component that sends a request for a step sends it through here.

mod body;
mod client;
mod headers;
mod receive;
mod reply;
mod request;
mod time_limit;

#[cfg(feature = "wasm")]
pub(crate) use body::Body;
pub(crate) use client::Client;
pub(crate) use reply::{Reply, reason, reported_error};
pub(crate) use request::{Receive, Request, check_hosts, host_and_port, parse_method, parse_url};
