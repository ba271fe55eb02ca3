//! `read_file`, and reading a file for other components.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcrun_core::internal::VALUE_BYTES;
use arcrun_core::{Error, ErrorKind, StepContext, StepError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::support::{blocking, growth_as_json, refuse};

#[derive(Deserialize)]
pub(super) struct Reading {
    path: Text,
}

/// As bytes, as text, and twice as JSON.
const COPIES_OF_A_FILE: usize = 4;

pub(super) async fn read_file(
    shared: Arc<Shared>,
    Reading { path: Text(path) }: Reading,
    step: StepContext,
) -> Result<Value, StepError> {
    let text = decode(&path, &read_for_step(&shared, &path, &step).await?)?;
    step.reserve(COPIES_OF_A_FILE * growth_as_json(text.as_bytes())).await?;
    Ok(json!({"text": text}))
}

/// Waits for the memory first.
pub(crate) async fn read_for_step(shared: &Shared, path: &str, step: &StepContext) -> Result<Vec<u8>, StepError> {
    let (sandbox, name) = (PathSandbox::new(&shared.settings, step.folder()), path.to_owned());
    let (real, size) = blocking(move || find(&name, &sandbox)).await?;
    step.reserve(COPIES_OF_A_FILE * size).await?;
    let path = path.to_owned();
    blocking(move || read(&path, &real)).await
}

/// The real path of a file that may be read, and its size.
fn find(path: &str, sandbox: &PathSandbox) -> Result<(PathBuf, usize), StepError> {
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
    Ok((real, metadata.len() as usize))
}

fn read(path: &str, real: &Path) -> Result<Vec<u8>, StepError> {
    fs::read(real).map_err(|error| cannot("read", path, &error))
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
        let read = blocking(move || read(&path, &find(&path, &PathSandbox::new(&settings, Path::new(".")))?.0)).await;
        read.map_err(|error| {
            Error::new(ErrorKind::Forbidden, error.to_string(), "or give the file's content in place of its path")
        })
    }
}
