//! The SQLite store: one file, no set-up, shared by any number of processes on one machine.

mod blocks;
mod checkpoints;
mod db;
mod durability;
mod fault;
mod news;
mod open;
mod owners;
mod paths;
mod store;
mod worker;

pub use durability::Durability;
pub use store::SqliteStore;
