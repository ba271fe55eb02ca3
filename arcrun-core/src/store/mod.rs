//! What the engine asks of a store. Read this only to write a store of your own.
//!
//! A store knows no workflow: it keeps opaque records, messages and blocks. The crate `arcrun-store` has the SQLite,
//! PostgreSQL and Redis stores, and the suites that check any store against these contracts.
//!
//! A store that passes them keeps working. A later release adds to the traits only methods with a default. If a default
//! cannot do the job, the feature that needs it is refused. The structs get no field that an earlier store would have to
//! heed. Keep a [`Status`](crate::Status) by its text, since there may be more of them.

mod block;
pub(crate) mod block_kinds;
mod checkpoint;
mod client;
mod error;
mod memory;
mod memory_blocks;
mod retry;

pub use block::{Block, BlockQuery, BlockStore};
pub use bytes::Bytes;
pub use checkpoint::{
    CheckpointStore, Claim, Commit, Entry, EntryQuery, Key, Message, NewExecution, Offer, Range, Record,
};
pub(crate) use client::Store;
pub use error::{StoreError, StoreResult};
pub use memory::MemoryStore;
pub(crate) use retry::StoreRetry;
