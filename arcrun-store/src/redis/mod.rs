//! The Redis store: a server or a cluster, shared by any number of processes on any number of machines.

mod address;
mod blocks;
mod call;
mod checkpoints;
mod due;
mod fault;
mod link;
mod notifications;
mod open;
mod scripts;
mod shards;
mod store;
mod whole;

pub use store::RedisStore;
