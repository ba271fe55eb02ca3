//! Every cap on what a workflow or an execution may hold.

const MIB: usize = 1024 * 1024;

/// Bytes in a workflow file, with its aliases expanded.
pub const WORKFLOW_BYTES: usize = 8 * MIB;
/// Bytes of JSON in an input, a step's parameters or a step's output.
pub const VALUE_BYTES: usize = 64 * MIB;

pub(crate) const NODES: usize = 50_000;
pub(crate) const LOOP_DEPTH: usize = 32;
pub(crate) const CHILD_DEPTH: u32 = 32;
pub(crate) const LOOP_ITEMS: usize = 1_000_000;
/// Levels of nesting in a JSON value or a condition.
pub(crate) const NESTING: usize = 128;
/// Bytes in an execution's id or a namespace.
pub(crate) const ID_BYTES: usize = 256;
/// Failures that an execution lists; the others are only counted.
pub(crate) const LISTED_FAILURES: usize = 100;
/// Crashes in a row after which a step in flight is no longer repeated unasked.
pub(crate) const CRASHES: u32 = 5;
/// Characters of an error or a note that a record's head holds.
pub(crate) const MESSAGE_CHARS: usize = 2_000;
/// Notes that one attempt may leave in the trace.
pub(crate) const NOTES: usize = 100;
/// Characters of a failure's `detail`.
pub(crate) const DETAIL_CHARS: usize = 500;
/// The same, for a traceback.
pub(crate) const TRACEBACK_CHARS: usize = 4_000;
/// How many of the steps that were undone an execution lists.
pub(crate) const LISTED_UNDOS: usize = 1_000;
/// Of the key of a limit.
pub(crate) const KEY_BYTES: usize = 1_000;
/// Of what a tool gives back to a model.
pub(crate) const TOOL_RESULT_CHARS: usize = 50_000;
/// Of functions and their scopes, inside one another.
pub(crate) const FUNCTION_DEPTH: usize = 64;
