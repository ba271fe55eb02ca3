//! A problem in a user's file, with its place and its fix.

use std::fmt;

use serde::Serialize;

/// One problem in a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it stops the file from being used.
    pub severity: Severity,
    /// A stable name for this kind of problem, such as `unknown_relation`.
    pub code: &'static str,
    /// What is wrong, with the node and the name at fault.
    pub message: String,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// How many characters are at fault; at least 1.
    pub length: usize,
    /// What to write instead.
    pub fix: String,
}

/// How much a [`Diagnostic`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The file is refused.
    Error,
    /// The file is used, but may not do what was meant.
    Warning,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}:{}: {}; {}", self.line, self.column, self.message, self.fix)
    }
}
