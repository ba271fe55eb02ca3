//! The PostgreSQL store.
//!
//! Every statement is a transaction of its own and is never prepared by name, so a pooler may hand out any connection for it.
//! Reads are plain queries. A write is a call of a function in `functions.sql`, and those that wait together are one statement.

mod address;
mod blocks;
mod checkpoints;
mod connections;
mod fault;
mod hints;
mod open;
mod store;
mod values;
mod whole;
mod writer;

pub use store::PostgresStore;
