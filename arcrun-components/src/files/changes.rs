//! What has changed in a folder since a workflow last handled its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Deserialize)]
pub(super) struct Known {
    /// The version of each source.
    #[serde(default)]
    versions: BTreeMap<String, String>,
    /// Whatever else decides what is made of a file. When it changes, every file has.
    #[serde(default)]
    settings: Value,
}

#[derive(Serialize)]
pub(super) struct Change {
    source: String,
    /// `None` for a file that cannot be read, which fails the step that opens it and not the listing.
    version: Option<String>,
    pub changed: bool,
}

impl Known {
    /// `path` starts with the folder's real path, so it is the same however the folder was spelt.
    pub fn change_of(&self, path: &Path) -> Change {
        let (source, version) = (slashed(path), self.version_of(path).ok());
        Change { changed: version.is_none() || self.versions.get(&source) != version.as_ref(), source, version }
    }

    /// From the content, since a copy or a checkout changes a file's time, and a quick edit may not.
    fn version_of(&self, path: &Path) -> io::Result<String> {
        let (mut file, mut hasher) =
            (BufReader::new(File::open(path)?), Sha256::new_with_prefix(self.settings.to_string()));
        while let length @ 1.. = file.fill_buf()?.len() {
            hasher.update(file.buffer());
            file.consume(length);
        }
        Ok(hex::encode(&hasher.finalize()[..16]))
    }

    /// The sources under a folder that no longer exist. One that a pattern merely leaves out is not among them.
    pub fn gone_from(&self, root: &Path) -> Vec<Value> {
        let prefix = format!("{}/", slashed(root).trim_end_matches('/'));
        let is_gone = |relative: &str| match root.join(relative).metadata() {
            Ok(metadata) => !metadata.is_file(),
            Err(error) => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
        };
        let under = self.versions.keys().filter_map(|source| Some((source, source.strip_prefix(&prefix)?)));
        under
            .filter(|(_, relative)| !relative.split('/').any(|part| matches!(part, "" | "..")) && is_gone(relative))
            .map(|(source, relative)| json!({"source": source, "relative_path": relative}))
            .collect()
    }
}

pub(super) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
