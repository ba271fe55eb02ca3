//! A copy of the file, made in one read transaction, so that no write restarts it or waits for it.

use std::fs::File;
use std::io;
use std::path::Path;

use arcrun_core::store::StoreError;

use super::fault::Fault;
use super::open;

/// The copy gets its name only once it is whole and on the disk. It replaces no file, which might be a store.
pub(super) fn write(store: &Path, copy: &Path) -> Result<(), Fault> {
    let refuse = |problem: &dyn std::fmt::Display| {
        StoreError::Unusable(format!("cannot write the backup `{}`: {problem}", copy.display()))
    };
    let failed = |error: io::Error| refuse(&error);
    if copy.exists() {
        return Err(refuse(&"that file exists; choose a new name").into());
    }
    let copy = std::path::absolute(copy).map_err(failed)?;
    let folder = copy.parent().unwrap_or(&copy);
    let draft =
        std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)).map_err(failed)?;
    let name = draft.path().to_str().ok_or_else(|| refuse(&"its path is not UTF-8"))?;
    open::connect(store)?.execute("VACUUM INTO ?", [name]).map_err(|error| refuse(&error))?;
    draft.as_file().sync_all().and_then(|()| Ok(draft.persist_noclobber(&copy)?)).map_err(failed)?;
    if cfg!(unix) {
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
    }
    Ok(())
}
