//! The wording of an error of the file system.

use std::io;

use arcrun_core::StepError;

pub(super) fn cannot(action: &str, path: &str, error: &io::Error) -> StepError {
    StepError::new(format!("cannot {action} `{path}`: {error}; check the path and its permissions, then retry"))
}
