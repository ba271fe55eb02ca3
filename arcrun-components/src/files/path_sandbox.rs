//! Keeps paths inside the allowed folders.

use std::path::{Component, Path, PathBuf};

use arcrun_core::StepError;

use crate::settings::Settings;
use crate::support::refuse;

pub(crate) struct PathSandbox {
    working_folder: PathBuf,
    allowed: Vec<PathBuf>,
    protected: Vec<PathBuf>,
}

impl PathSandbox {
    pub fn new(settings: &Settings, working_folder: &Path) -> Self {
        let allowed =
            settings.folders.iter().map(PathBuf::as_path).chain(settings.is_personal.then_some(working_folder));
        Self {
            working_folder: working_folder.into(),
            allowed: allowed.filter_map(real_path).collect(),
            protected: settings.protected.iter().filter_map(|path| real_path(path)).collect(),
        }
    }

    /// Where a path really leads, if that is allowed.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, StepError> {
        let Some(real) = real_path(&self.working_folder.join(path)) else {
            return Err(refuse(format!("`{path}` climbs out of a folder that does not exist; write it without `..`")));
        };
        if self.is_protected(&real) {
            Err(refuse(format!("`{path}` belongs to arcrun's store, which no workflow may touch; choose another path")))
        } else if real.is_symlink() {
            Err(refuse(format!("`{path}` is a link to a file that does not exist; name that file itself")))
        } else if self.allows(&real) {
            Ok(real)
        } else {
            Err(refuse(format!(
                "`{path}` leads outside the allowed folders; allow its folder with `--allow-dir` (`Settings::allow_dir`), \
                 on the worker if one runs it"
            )))
        }
    }

    /// `real` must have no links in it.
    pub fn allows(&self, real: &Path) -> bool {
        self.allowed.iter().any(|folder| real.starts_with(folder)) && !self.is_protected(real)
    }

    fn is_protected(&self, real: &Path) -> bool {
        self.protected.iter().any(|protected| real.starts_with(protected))
    }
}

/// The path with its links resolved as far as it exists. `None` if the rest is not plain names.
fn real_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let (mut real, rest) =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)))?;
    real.extend(rest);
    rest.components().all(|part| matches!(part, Component::Normal(_))).then_some(real)
}
