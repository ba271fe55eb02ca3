//! `list_files`.

use std::fs;
use std::path::Path;

use arcrun_core::{StepContext, StepError};
use globset::GlobBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::changes::{Change, Known, slashed};
use super::errors::cannot;
use super::path_sandbox::PathSandbox;
use crate::parameters::Text;
use crate::support::refuse;

/// How many of the files that were passed over are named.
const MOST_NAMED: usize = 100;

#[derive(Deserialize)]
pub(super) struct Listing {
    dir: Text,
    glob: Option<String>,
    known: Option<Known>,
}

#[derive(Serialize)]
struct Listed {
    path: String,
    name: String,
    size: u64,
    relative_path: String,
    #[serde(flatten)]
    change: Option<Change>,
}

pub(super) fn list_files(
    Listing { dir: Text(dir), glob, known }: Listing,
    sandbox: &PathSandbox,
    step: &StepContext,
) -> Result<Value, StepError> {
    let (root, glob) = (sandbox.resolve(&dir)?, glob.as_deref().unwrap_or("**").trim_start_matches("./"));
    fs::read_dir(&root).map_err(|error| cannot("list", &dir, &error))?;
    let pattern = GlobBuilder::new(glob).literal_separator(true).build();
    let pattern = pattern.map_err(|problem| refuse(format!("{problem}; write it like `**/*.md`")))?.compile_matcher();
    let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
    // As in a shell, a hidden name is found only by a pattern that has one.
    let shows_hidden = glob.split(['/', '{', ',']).any(|part| part.starts_with('.'));

    let (mut files, mut passed_over) = (Vec::new(), Vec::new());
    let walk = WalkDir::new(&root).min_depth(1).max_depth(depth).into_iter();
    for entry in walk.filter_entry(|entry| shows_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.map_err(|error| {
            StepError::new(format!("cannot list `{dir}`: {error}; check its permissions, then retry"))
        })?;
        let relative = entry.path().strip_prefix(&root)?;
        if step.is_cancelled() {
            return Err(refuse("the step was cancelled"));
        }
        if !pattern.is_match(relative) {
            passed_over.extend((known.is_some() && !entry.file_type().is_dir()).then(|| slashed(relative)));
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
        match metadata {
            Some(metadata) if metadata.is_file() => files.push(Listed {
                path: slashed(&Path::new(&dir).join(relative)).trim_start_matches("./").into(),
                name: entry.file_name().to_string_lossy().into(),
                size: metadata.len(),
                relative_path: slashed(relative),
                change: known.as_ref().map(|known| known.change_of(entry.path())),
            }),
            _ if entry.file_type().is_dir() => {}
            _ => passed_over.push(slashed(relative)),
        }
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    let mut data = json!({"files": files, "count": files.len()});
    if let Some(known) = known {
        passed_over.sort_unstable();
        data["unchanged"] = files.iter().flat_map(|file| &file.change).filter(|change| !change.changed).count().into();
        data["gone"] = known.gone_from(&root).into();
        data["passed_over"] = passed_over[..passed_over.len().min(MOST_NAMED)].into();
        data["passed_over_count"] = passed_over.len().into();
    }
    Ok(data)
}
