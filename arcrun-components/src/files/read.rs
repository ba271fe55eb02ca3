//! `read_file`, and reading a file for other components.

use std::fs;
use std::path::Path;

use arcrun_core::internal::VALUE_BYTES;
use arcrun_core::{Error, ErrorKind, StepError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::settings::Settings;
use crate::support::{blocking, refuse};

#[derive(Deserialize)]
pub(super) struct Reading {
    path: Text,
}

pub(super) fn read_file(Reading { path: Text(path) }: Reading, sandbox: &PathSandbox) -> Result<Value, StepError> {
    Ok(json!({"text": decode(&path, &read_bytes(&path, sandbox)?)?}))
}

pub(crate) fn read_bytes(path: &str, sandbox: &PathSandbox) -> Result<Vec<u8>, StepError> {
    let real = sandbox.resolve(path)?;
    let metadata = fs::metadata(&real).map_err(|error| cannot("read", path, &error))?;
    if !metadata.is_file() {
        return Err(refuse(format!("`{path}` is not a plain file; for a folder, use `list_files`")));
    }
    if metadata.len() > VALUE_BYTES as u64 {
        return Err(refuse(format!(
            "`{path}` is past the limit of {} MiB for one value; split the file",
            VALUE_BYTES >> 20
        )));
    }
    fs::read(&real).map_err(|error| cannot("read", path, &error))
}

pub(crate) fn decode(path: &str, bytes: &[u8]) -> Result<String, StepError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (_, _, true) => Err(refuse(format!("`{path}` is not UTF-8 text; save it as UTF-8"))),
    }
}

impl Settings {
    /// Reads a file for someone who may have only what these settings allow a workflow.
    pub async fn read_allowed(&self, path: &str) -> arcrun_core::Result<Vec<u8>> {
        let (settings, path) = (self.clone(), path.to_owned());
        let read = blocking(move || read_bytes(&path, &PathSandbox::new(&settings, Path::new(".")))).await;
        read.map_err(|error| {
            Error::new(ErrorKind::Forbidden, error.to_string(), "or give the file's content in place of its path")
        })
    }
}
