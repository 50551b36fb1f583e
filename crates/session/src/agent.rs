//! Puts the agent's library where the program can load it.
//!
//! The file outlives the run: a daemon that the program left behind still has its path in its environment, and the
//! loader would complain if it were gone. Its name comes from its contents, so runs and versions can share a folder.

use anyhow::{Context, Result, bail};
use leakline_platform::attach::Door;
use leakline_platform::files::{StagedFile, cache_folders, is_private, make_private_folder};
use leakline_platform::program::{LIBRARY_EXTENSION, check_library_folder};
use std::fs::{self, DirEntry};
use std::hash::BuildHasher;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The name of the folder that it is kept in.
pub const FOLDER: &str = "leakline";
/// How the name of the file begins. The platform crate tells the agent's mappings from the program's by it.
const NAME_PREFIX: &str = "leakline-agent-";
/// Another version's agent is deleted when it has not been used for this long.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// The contents of the agent's library.
#[derive(Clone, Copy)]
pub struct Agent(pub &'static [u8]);

impl Agent {
    /// Writes the library into the first folder that will take it, unless it is there already. Returns its path.
    pub fn install(self) -> Result<PathBuf> {
        let mut problems = Vec::new();
        for folder in cache_folders(FOLDER) {
            match self.install_in(&folder) {
                Ok(path) => return Ok(path),
                Err(error) => problems.push(format!("{}: {error:#}", folder.display())),
            }
        }
        bail!("found no folder for the agent ({}); set XDG_CACHE_HOME to one of your own", problems.join("; "))
    }

    fn install_in(self, folder: &Path) -> Result<PathBuf> {
        // Whoever could swap the file could run code in the user's programs.
        let folder = make_private_folder(folder)?;
        check_library_folder(&folder)?;
        Ok(folder.join(self.write_into(&folder)?))
    }

    /// Writes the library into a private folder, unless it is there already. Returns the name of its file.
    pub(crate) fn write_into(self, folder: &Path) -> Result<String> {
        let hash = rustc_hash::FxBuildHasher.hash_one(self.0);
        let name = format!("{NAME_PREFIX}{hash:016x}.{LIBRARY_EXTENSION}");
        let path = folder.join(&name);
        if self.is_at(&path) {
            // The file's time says when it was last used.
            let _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(name);
        }
        let mut staged = StagedFile::private(&path)?;
        staged.file.write_all(self.0)?;
        staged.replace(&path).context("could not rename the agent")?;
        Ok(name)
    }

    /// Whether a file has these contents, and no other user can change it.
    fn is_at(self, path: &Path) -> bool {
        let is_own = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()) && is_private(path);
        is_own && fs::read(path).is_ok_and(|bytes| bytes == self.0)
    }
}

/// Deletes the agents of other versions, and the doors of runs that were killed.
pub fn delete_unused(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(&format!("{FOLDER}-"));
        if is_ours && unused_for(&entry).is_some_and(|time| time > KEPT_FOR) && !Door::is_at(&entry.path()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn unused_for(entry: &DirEntry) -> Option<Duration> {
    entry.metadata().ok()?.modified().ok()?.elapsed().ok()
}
