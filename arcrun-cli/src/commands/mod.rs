//! The commands. They hold no rules: each calls the engine and words what it gives.

mod batches;
mod catalog;
mod content;
mod context;
mod coordination;
mod credentials;
mod dispatch;
mod dry_run;
mod execute;
mod inspect;
mod keys;
mod listing;
mod operating;
mod search;
mod servers;
mod stored_files;
mod workflows;

pub use dispatch::run;
