//! The files that go with a database, which all lie beside it.

use std::path::{Path, PathBuf};

const OWNERS: &str = "-owners";

/// The folder of the owners' lock files.
pub(super) fn owners_folder(database: &Path) -> PathBuf {
    with_suffix(database, OWNERS)
}

pub(super) fn write_ahead_log(database: &Path) -> PathBuf {
    with_suffix(database, "-wal")
}

/// The database itself, SQLite's own files, and the owners' folder.
pub(super) fn all(database: &Path) -> Vec<PathBuf> {
    ["", "-wal", "-shm", "-journal", OWNERS].map(|suffix| with_suffix(database, suffix)).into()
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
