//! The built-in components, each run as a node of a real workflow.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]
#![cfg(all(feature = "documents", feature = "http", feature = "js", feature = "mcp", feature = "wasm"))]

mod calculator;
mod contracts;
mod documents;
#[cfg(feature = "embeddings")]
mod embeddings;
mod exact;
mod files;
mod formats;
mod http;
mod mcp;
mod mock_services;
mod repeats;
mod service_replies;
mod services;
mod support;
mod tables;
mod transfers;
mod wasm;
