//! Which Python package a file belongs to, and where that comes from. The recording must say, since it is read on
//! machines that do not have the files.

use leakline_platform::attach::in_programs_files;
use leakline_recording::{Module, Origin};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

/// No more entries of a folder than this are looked at. A script may lie beside millions of files of data.
const MAX_ENTRIES: usize = 4096;

/// What each folder on Python's path has turned out to be.
#[derive(Default)]
pub struct Packages(FxHashMap<PathBuf, Origin>);

impl Packages {
    /// The module, with its package and its origin.
    pub fn place(&mut self, module: Module) -> Module {
        if module.path.starts_with("<frozen ") {
            return Module { origin: Origin::Standard, ..module };
        }
        let path = Path::new(&module.path);
        if module.origin != Origin::Other || !path.is_absolute() {
            return module;
        }
        let Some(root) = self.root_of(path) else { return module };
        let top =
            path.strip_prefix(root).ok().and_then(|rest| rest.iter().next()).unwrap_or_default().to_string_lossy();
        let is_own_file = top == module.name();
        // A script can lie beside what `pip install --target` put there.
        let is_script = is_own_file
            && top
                .strip_suffix(".py")
                .is_some_and(|stem| !is_site(root) && !has_distribution(&in_programs_files(root), stem));
        let origin = match self.origin(root) {
            Origin::Installed if is_script => Origin::default(),
            origin => origin,
        };
        // A package's name ends at the first dot, as in `numpy.libs`, `cv2.abi3.so` and `six.py`.
        let package =
            top.split('.').next().filter(|_| !is_own_file || origin == Origin::Installed || module.is_extension());
        Module { package: package.map(str::to_owned), origin, ..module.clone() }
    }

    /// The nearest folder above a file that distributions are installed in, or else the one above its outermost package.
    fn root_of<'a>(&mut self, file: &'a Path) -> Option<&'a Path> {
        let candidates =
            || file.ancestors().skip(1).filter(|folder| !in_programs_files(&folder.join("__init__.py")).is_file());
        candidates().find(|folder| self.origin(folder) != Origin::Other).or_else(|| candidates().next())
    }

    fn origin(&mut self, folder: &Path) -> Origin {
        *self.0.entry(folder.to_owned()).or_insert_with(|| origin_on_disk(&in_programs_files(folder)))
    }
}

fn origin_on_disk(folder: &Path) -> Origin {
    if folder.join("os.py").is_file() && folder.join("encodings").is_dir() {
        Origin::Standard
    } else if is_site(folder) || has_distribution(folder, "") {
        Origin::Installed
    } else {
        Origin::Other
    }
}

fn is_site(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

/// Whether the distribution of this name is installed in the folder. An empty name stands for any.
fn has_distribution(folder: &Path, name: &str) -> bool {
    let Ok(entries) = folder.read_dir() else { return false };
    entries.flatten().take(MAX_ENTRIES).any(|entry| {
        let file_name = entry.file_name();
        let Some(rest) = file_name.to_str().and_then(|file_name| file_name.strip_prefix(name)) else { return false };
        rest.ends_with(".dist-info") && (name.is_empty() || rest.starts_with('-'))
    })
}
