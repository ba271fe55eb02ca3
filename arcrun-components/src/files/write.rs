//! `write_file`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use arcrun_core::internal::Json;
use arcrun_core::{FileValue, StepContext, StepError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::runtime::Handle;

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::support::{engine_failure, refuse};

#[derive(Deserialize)]
pub(super) struct Writing {
    path: Text,
    #[serde(rename = "content")]
    _content: IgnoredAny,
}

pub(super) fn write_file(
    Writing { path: Text(path), .. }: Writing,
    parameters: &Json,
    sandbox: &PathSandbox,
    step: &StepContext,
) -> Result<Json, StepError> {
    let (real, content) = (sandbox.resolve(&path)?, parameters.get_or_null("content"));
    let Some(folder) = real.parent().filter(|_| !real.is_dir() && !path.ends_with('/')) else {
        return Err(refuse(format!("`{path}` is a folder; add a file's name")));
    };
    // Named after the step, so that its repeat after a crash clears what the crash left.
    let draft = folder.join(format!(".arcrun-{}.tmp", step.idempotency_key()));
    let unwritable = |error| cannot("write", &path, &error);
    let written = start(&real, &draft, folder).map_err(unwritable).and_then(|mut file| {
        let size = copy(&content, step, |bytes| file.write_all(bytes).map_err(unwritable))?;
        replace(&real, &draft, folder, &file).map_err(unwritable).map(|()| size)
    });
    let size = written.inspect_err(|_| _ = fs::remove_file(&draft))?;
    Ok(Json::of(&json!({"path": path, "size": size})))
}

/// Hands over a file's bytes, or any other value's text. Gives how many bytes that was.
fn copy(
    content: &Json,
    step: &StepContext,
    mut write: impl FnMut(&[u8]) -> Result<(), StepError>,
) -> Result<u64, StepError> {
    let Some(file) = FileValue::of(content) else {
        let text = content.as_text();
        return write(text.as_bytes()).map(|()| text.len() as u64);
    };
    Handle::current().block_on(async {
        let mut reader = step.files().open(&file.sha256).await.map_err(engine_failure)?;
        while let Some(chunk) = reader.next_chunk().await.map_err(engine_failure)? {
            if step.is_cancelled() {
                return Err(refuse("the step was cancelled"));
            }
            write(&chunk)?;
        }
        Ok(reader.file().size)
    })
}

fn start(target: &Path, draft: &Path, folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let _ = fs::remove_file(draft);
    let file = File::create_new(draft)?;
    if let Ok(replaced) = fs::metadata(target) {
        file.set_permissions(replaced.permissions())?;
    }
    Ok(file)
}

/// Leaves the old content or the new, and the new is on disk before the step's result can be.
fn replace(target: &Path, draft: &Path, folder: &Path, file: &File) -> io::Result<()> {
    file.sync_all()?;
    fs::rename(draft, target)?;
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
