//! The rule for the names that callers choose: ids, namespaces and idempotency keys.

use super::{Error, ErrorKind, Result};
use crate::base::{limits, text};

pub(crate) fn check_id(what: &str, id: &str) -> Result<()> {
    if id.trim().is_empty() || id.len() > limits::ID_BYTES || id.contains(char::is_control) {
        let next = format!("choose one of 1 to {} bytes, with no control characters", limits::ID_BYTES);
        return Err(Error::new(ErrorKind::Invalid, format!("{:?} cannot be {what}", text::cut(id, 60)), next));
    }
    Ok(())
}
