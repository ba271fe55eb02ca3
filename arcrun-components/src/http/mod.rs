//! The one HTTP client. Every component that sends a request for a step sends it through here.

mod client;
mod reply;
mod request;

pub(crate) use client::Client;
pub(crate) use reply::{Reply, decode, reason};
pub(crate) use request::{Request, check_hosts, encode_pairs, host_and_port, parse_method, parse_url};
