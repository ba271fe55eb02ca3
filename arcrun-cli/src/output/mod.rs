//! Replies. With `--json` each is one object on stdout; without, results go to stdout and all else to stderr.

mod actions;
mod diagnostics;
mod printer;
mod refusal;
mod reply;
mod table;
mod text;

pub use printer::Printer;
pub use refusal::Refusal;
pub use reply::Reply;
pub use table::{inline, table};
pub use text::{counted, harmless, pretty};
