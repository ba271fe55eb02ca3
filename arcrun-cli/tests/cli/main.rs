//! The real `arcrun` binary, with real files, signals, terminals and servers.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]
#![cfg(unix)]

mod agent;
mod agent_loop;
mod commands;
mod console;
mod content;
mod coordination;
mod copying;
mod coverage;
mod data;
mod exec;
mod extending;
mod formats;
mod http;
mod http_access;
mod load;
mod mail;
mod manual;
mod mcp;
mod official_clients;
mod operating;
#[path = "../../../arcrun-store/tests/postgres/server.rs"]
mod postgres_server;
mod previews;
mod processes;
#[path = "../../../arcrun-store/tests/redis/proxy.rs"]
mod redis_proxy;
#[path = "../../../arcrun-store/tests/redis/server.rs"]
mod redis_server;
mod reference;
mod refusals;
mod released;
mod repeats;
mod second_format;
mod served;
mod smtp_server;
mod sql;
mod support;
mod terminal;
mod traces;
mod transcripts;
mod webhooks;
mod workers;
