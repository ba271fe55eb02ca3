//! Tells live owners from dead ones, by file locks that the system drops when a process ends.
//!
//! Each open store that has claimed anything holds the lock of one file, in a folder beside the database.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::paths;

pub(super) struct OwnerLocks {
    folder: PathBuf,
    own_name: String,
    own_lock: OnceLock<File>,
}

impl OwnerLocks {
    pub fn beside(database: &Path) -> Self {
        let own_name = uuid::Uuid::new_v4().simple().to_string();
        Self { folder: paths::owners_folder(database), own_name, own_lock: OnceLock::new() }
    }

    /// This store's name as an owner. The first call takes its lock, and clears away the files of dead owners.
    ///
    /// It must be called in a write transaction, so that nobody clears a file between its making and its locking.
    pub fn own_name(&self) -> io::Result<&str> {
        if self.own_lock.get().is_none() {
            fs::create_dir_all(&self.folder)?;
            for file in fs::read_dir(&self.folder)?.flatten().filter(|file| !is_locked(&file.path())) {
                let _ = fs::remove_file(file.path());
            }
            let file = File::create(self.folder.join(&self.own_name))?;
            file.lock()?;
            self.own_lock.get_or_init(|| file);
        }
        Ok(&self.own_name)
    }

    pub fn is_alive(&self, name: &str) -> bool {
        name == self.own_name || is_locked(&self.folder.join(name))
    }
}

/// Where that cannot be told, the owner counts as alive, and its lease decides.
fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

impl Drop for OwnerLocks {
    fn drop(&mut self) {
        if self.own_lock.take().is_some() {
            let _ = fs::remove_file(self.folder.join(&self.own_name));
        }
    }
}
