//! Values and counts as text for a person.

use serde::Serialize;

/// Replaces control characters other than line breaks, so that untrusted text cannot steer the terminal.
pub fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// A value for a person, on lines of its own.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Such as `1 step` or `3 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
