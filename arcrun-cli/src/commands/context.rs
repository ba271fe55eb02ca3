//! What every command works with, and what it gives back.

use arcrun_core::Engine;

use crate::output::{Printer, Refusal, Response};

pub(super) type Outcome = Result<Response, Refusal>;

/// Each command that needs an engine is a method of this.
pub(super) struct Cli<'a> {
    pub engine: Engine,
    pub is_durable: bool,
    pub printer: &'a Printer,
}
