//! `read_file`, and reading a file for other components.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcrun_core::internal::VALUE_BYTES;
use arcrun_core::{Error, ErrorKind, FileValue, StepContext, StepError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::encodings;
use crate::file_values::{As, BYTES_FOR_A_FILE};
use crate::parameters::Text;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::support::{blocking, engine_failure, growth_as_json, refuse};

#[derive(Deserialize)]
pub(super) struct Reading {
    path: Text,
    #[serde(rename = "as")]
    taken_as: Option<As>,
    encoding: Option<String>,
}

/// As bytes, as text, and twice as JSON.
const COPIES_OF_A_FILE: usize = 4;

pub(super) async fn read_file(
    shared: Arc<Shared>,
    Reading { path: Text(path), taken_as, encoding }: Reading,
    step: StepContext,
) -> Result<Value, StepError> {
    if taken_as == Some(As::File) {
        return Ok(json!({"content": store(&shared, &path, &step).await?}));
    }
    let encoding = encodings::named(encoding.as_deref().unwrap_or("utf-8")).map_err(refuse)?;
    let text = encodings::decode(&read_for_step(&shared, &path, &step).await?, encoding)
        .map_err(|problem| refuse(format!("cannot read `{path}`: {problem}; `as: file` takes any bytes")))?;
    step.reserve(COPIES_OF_A_FILE * growth_as_json(text.as_bytes())).await?;
    Ok(json!({"text": text}))
}

/// Copies a file into the store.
async fn store(shared: &Shared, path: &str, step: &StepContext) -> Result<FileValue, StepError> {
    let (sandbox, name) = (PathSandbox::new(&shared.settings, step.folder()), path.to_owned());
    let (real, size) = blocking(move || find(&name, &sandbox)).await?;
    step.files().check_size(size).map_err(engine_failure)?;
    step.reserve(BYTES_FOR_A_FILE).await?;
    let unreadable = |error| cannot("read", path, &error);
    let (mut source, mut chunk) = (tokio::fs::File::open(real).await.map_err(unreadable)?, Vec::with_capacity(1 << 18));
    let mut file = step.files().create(mime_guess::from_path(path).first_or_octet_stream().essence_str());
    while source.read_buf(&mut chunk).await.map_err(unreadable)? > 0 {
        file.write(&chunk).await.map_err(engine_failure)?;
        chunk.clear();
    }
    let name = Path::new(path).file_name().map(|name| name.to_string_lossy().into());
    Ok(file.finish().await.map_err(engine_failure)?.named(name))
}

/// Waits for the memory first.
pub(crate) async fn read_for_step(shared: &Shared, path: &str, step: &StepContext) -> Result<Vec<u8>, StepError> {
    let (sandbox, name) = (PathSandbox::new(&shared.settings, step.folder()), path.to_owned());
    let (real, size) = blocking(move || find_small(&name, &sandbox)).await?;
    step.reserve(COPIES_OF_A_FILE * size).await?;
    let path = path.to_owned();
    blocking(move || read(&path, &real)).await
}

/// The real path of a file that may be read, and its size.
fn find(path: &str, sandbox: &PathSandbox) -> Result<(PathBuf, u64), StepError> {
    let real = sandbox.resolve(path)?;
    let metadata = fs::metadata(&real).map_err(|error| cannot("read", path, &error))?;
    if !metadata.is_file() {
        return Err(refuse(format!("`{path}` is not a plain file; for a folder, use `list_files`")));
    }
    Ok((real, metadata.len()))
}

/// The same, for a file that must fit in memory.
fn find_small(path: &str, sandbox: &PathSandbox) -> Result<(PathBuf, usize), StepError> {
    let (real, size) = find(path, sandbox)?;
    if size > VALUE_BYTES as u64 {
        return Err(refuse(format!(
            "`{path}` is past the limit of {} MiB for one value; split the file, or move it with `as: file`",
            VALUE_BYTES >> 20
        )));
    }
    Ok((real, size as usize))
}

fn read(path: &str, real: &Path) -> Result<Vec<u8>, StepError> {
    fs::read(real).map_err(|error| cannot("read", path, &error))
}

impl Settings {
    /// Reads a file for someone who may have only what these settings allow a workflow.
    pub async fn read_allowed(&self, path: &str) -> arcrun_core::Result<Vec<u8>> {
        let (settings, path) = (self.clone(), path.to_owned());
        let read =
            blocking(move || read(&path, &find_small(&path, &PathSandbox::new(&settings, Path::new(".")))?.0)).await;
        read.map_err(|error| {
            Error::new(ErrorKind::Forbidden, error.to_string(), "or give the file's content in place of its path")
        })
    }
}
