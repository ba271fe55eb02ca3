//! `write_file`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::support::refuse;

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
    let content = parameters.get_or_null("content");
    let (real, content) = (sandbox.resolve(&path)?, content.as_text());
    let Some(folder) = real.parent().filter(|_| !real.is_dir() && !path.ends_with('/')) else {
        return Err(refuse(format!("`{path}` is a folder; add a file's name")));
    };
    // Named after the step, so that its repeat after a crash clears what the crash left.
    let draft = folder.join(format!(".arcrun-{}.tmp", step.idempotency_key()));
    replace(&real, &draft, folder, content.as_bytes()).map_err(|error| {
        let _ = fs::remove_file(&draft);
        cannot("write", &path, &error)
    })?;
    Ok(Json::of(&json!({"path": path, "size": content.len()})))
}

/// Leaves the old content or the new, and the new is on disk before the step's result can be.
fn replace(target: &Path, draft: &Path, folder: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let _ = fs::remove_file(draft);
    let mut file = File::create_new(draft)?;
    if let Ok(replaced) = fs::metadata(target) {
        file.set_permissions(replaced.permissions())?;
    }
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft, target)?;
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
