//! Ids: the rule for those that callers choose, and the idempotency keys of steps.

use super::{Error, ErrorKind, Result};
use crate::base::{digest, limits, text};

pub(crate) fn check_id(what: &str, id: &str) -> Result<()> {
    if id.trim().is_empty() || id.len() > limits::ID_BYTES || id.contains(char::is_control) {
        let next = format!("choose one of 1 to {} bytes, with no control characters", limits::ID_BYTES);
        return Err(Error::new(ErrorKind::Invalid, format!("{:?} cannot be {what}", text::cut(id, 60)), next));
    }
    Ok(())
}

/// The key that a step gives to services. A journal stores only its `number`.
pub(crate) fn step_key(incarnation: &str, number: u64) -> String {
    digest::hex(&("key", incarnation, number))
}
