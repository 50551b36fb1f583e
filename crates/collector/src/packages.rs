//! Which Python package a file belongs to, and where that comes from. The recording must say, since it is read on
//! machines that do not have the files.

use leakline_recording::{Module, Origin};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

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
        // The nearest folder that distributions are installed in, or else the one above the outermost package.
        let is_package = |folder: &Path| folder.join("__init__.py").is_file();
        let known = path.ancestors().skip(1).find(|folder| !is_package(folder) && self.origin(folder) != Origin::Other);
        let Some(root) = known.or_else(|| path.ancestors().skip(1).find(|folder| !is_package(folder))) else {
            return module;
        };
        let top =
            path.strip_prefix(root).ok().and_then(|rest| rest.iter().next()).unwrap_or_default().to_string_lossy();
        let is_own_file = top == module.name();
        // A script can lie beside what `pip install --target` put there.
        let is_script =
            is_own_file && top.strip_suffix(".py").is_some_and(|stem| !is_site(root) && !has_distribution(root, stem));
        let origin =
            Some(self.origin(root)).filter(|&origin| !(is_script && origin == Origin::Installed)).unwrap_or_default();
        // As in `numpy.libs`, `cv2.abi3.so` and `six.py`.
        let package =
            top.split('.').next().filter(|_| !is_own_file || origin == Origin::Installed || module.is_extension());
        Module { package: package.map(str::to_owned), origin, ..module.clone() }
    }

    fn origin(&mut self, folder: &Path) -> Origin {
        *self.0.entry(folder.to_owned()).or_insert_with(|| match () {
            _ if folder.join("os.py").is_file() && folder.join("encodings").is_dir() => Origin::Standard,
            _ if is_site(folder) || has_distribution(folder, "") => Origin::Installed,
            _ => Origin::Other,
        })
    }
}

fn is_site(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

/// Whether a distribution whose name starts this way is installed in the folder.
fn has_distribution(folder: &Path, start: &str) -> bool {
    let mut names = folder.read_dir().into_iter().flatten().flatten().take(4096).map(|entry| entry.file_name());
    names.any(|name| {
        name.to_str()
            .and_then(|name| name.strip_prefix(start))
            .is_some_and(|rest| rest.ends_with(".dist-info") && (start.is_empty() || rest.starts_with('-')))
    })
}
