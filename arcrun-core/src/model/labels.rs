//! The labels by which people find an execution.

use std::collections::BTreeMap;

use super::{Error, ErrorKind, Result};
use crate::base::{limits, text};

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) const MOST_LABELS: usize = 32;

pub(crate) fn is_label_key(key: &str) -> bool {
    (1..=limits::ID_BYTES).contains(&key.len()) && key.chars().all(|c| text::is_name_char(c) || c == '.')
}

pub(crate) fn check_labels(labels: &Labels) -> Result<()> {
    let too_much = |message| Err(Error::new(ErrorKind::LimitExceeded, message, "label it with ids, and not with data"));
    if labels.len() > MOST_LABELS {
        return too_much(format!("an execution has at most {MOST_LABELS} labels"));
    }
    for (key, value) in labels {
        if !is_label_key(key) {
            let message = format!("{:?} cannot be a label's name", text::cut(key, 60));
            return Err(Error::new(ErrorKind::Invalid, message, "use only letters, digits, `_`, `-` and `.`"));
        }
        if value.len() > limits::KEY_BYTES {
            return too_much(format!("the label `{key}` is past the limit of {} bytes", limits::KEY_BYTES));
        }
    }
    Ok(())
}
