//! `list_files`.

use std::fs;
use std::path::Path;

use arcrun_core::StepError;
use globset::GlobBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct Listing {
    dir: Text,
    glob: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    path: String,
    name: String,
    size: u64,
    relative_path: String,
}

pub(super) fn list_files(Listing { dir: Text(dir), glob }: Listing, sandbox: &PathSandbox) -> Result<Value, StepError> {
    let (root, glob) = (sandbox.resolve(&dir)?, glob.as_deref().unwrap_or("**").trim_start_matches("./"));
    fs::read_dir(&root).map_err(|error| cannot("list", &dir, &error))?;
    let pattern = GlobBuilder::new(glob).literal_separator(true).build();
    let pattern = pattern.map_err(|problem| refuse(format!("{problem}; write it like `**/*.md`")))?.compile_matcher();
    let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
    // As in a shell, a hidden name is found only by a pattern that has one.
    let shows_hidden = glob.split(['/', '{', ',']).any(|part| part.starts_with('.'));

    let mut files = Vec::new();
    let walk = WalkDir::new(&root).min_depth(1).max_depth(depth).into_iter();
    for entry in walk.filter_entry(|entry| shows_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.map_err(|error| {
            StepError::new(format!("cannot list `{dir}`: {error}; check its permissions, then retry"))
        })?;
        let relative = entry.path().strip_prefix(&root)?;
        if !pattern.is_match(relative) {
            continue;
        }
        if relative.to_str().is_none() {
            return Err(refuse(format!(
                "the name `{}` is not UTF-8, so no step could open it; rename the file",
                relative.display()
            )));
        }
        let real = if entry.path_is_symlink() { entry.path().canonicalize().ok() } else { Some(entry.path().into()) };
        let metadata = real.filter(|real| sandbox.allows(real)).and_then(|real| real.metadata().ok());
        files.extend(metadata.filter(|metadata| metadata.is_file()).map(|metadata| Listed {
            path: text(&Path::new(&dir).join(relative)).trim_start_matches("./").into(),
            name: entry.file_name().to_string_lossy().into(),
            size: metadata.len(),
            relative_path: text(relative),
        }));
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(json!({"files": files, "count": files.len()}))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
