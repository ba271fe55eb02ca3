//! The SQLite store: one file, no set-up, shared by any number of processes on one machine.

mod backup;
mod blocks;
mod checkpoints;
mod compaction;
mod connection_thread;
mod counts;
mod db;
mod due;
mod durability;
mod fault;
mod migrations;
mod open;
mod owners;
mod paths;
mod store;
mod whole;

pub use durability::Durability;
pub use store::SqliteStore;
