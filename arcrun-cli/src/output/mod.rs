//! Replies. With `--json` each is one object on stdout; without, results go to stdout and all else to stderr.

mod actions;
mod diagnostics;
mod printer;
mod refusal;
mod response;
mod table;
mod text;

pub use printer::Printer;
pub use refusal::Refusal;
pub use response::Response;
pub use table::{inline, table, table_page};
pub use text::{counted, pretty, without_controls};
