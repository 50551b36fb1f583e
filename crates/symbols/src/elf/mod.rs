//! The object format of Linux: 64-bit, little-endian ELF, with DWARF for its debug info.

mod debug_file;
mod functions;
mod layout;
mod variables;

pub use layout::loaded_layout;
pub use variables::variables;

use crate::{Description, demangle, dwarf, map};
use addr2line::Loader;
use functions::Functions;
use leakline_model::Frame;
use leakline_platform::files::{is_same_file, path_of_open_file};
use object::elf::ELFMAG;
use std::fs::File;
use std::path::Path;

/// Describes a module, or a file of split-off debug info. Nothing for any other file.
pub fn describe(file: &File) -> Option<Description> {
    let bytes = map(file).filter(|bytes| bytes.starts_with(&ELFMAG))?;
    let object = object::File::parse(&*bytes).ok()?;
    Some(Description { build_id: debug_file::build_id(&object), debug_info_bytes: debug_file::dwarf_bytes(&object) })
}

/// Whether a file is a program whose symbols a copy would give as well. A library is none, and nor is a program whose
/// `.dwp` must be found beside it.
pub fn can_be_read_from_a_copy(path: &Path) -> bool {
    let mut package = path.as_os_str().to_owned();
    package.push(".dwp");
    let is_program = path.file_name().is_some_and(|name| !name.to_string_lossy().contains(".so"));
    let is_program = is_program && !leakline_model::is_module_of_windows(&path.to_string_lossy());
    is_program && !Path::new(&package).exists()
}

/// What is known of the code of one module. The default knows nothing.
#[derive(Default)]
pub struct ModuleSymbols {
    functions: Functions,
    dwarf: Option<Loader>,
}

impl ModuleSymbols {
    /// Adds the names of functions from a file's symbol tables.
    pub fn add_names(&mut self, file: &File) {
        self.functions.add(file);
    }

    /// Adds lines and inlined functions, from a module's `file` or from debug info that was split off from it. `path`
    /// is where the module was loaded from, though another file may be there by now.
    pub fn find_debug_info(&mut self, file: &File, path: &Path) {
        let Some(bytes) = map(file) else { return };
        let Ok(object) = object::File::parse(&*bytes) else { return };
        self.dwarf = if debug_file::has_dwarf(&object) {
            // It is read by its own path where possible, since a `.dwp` is looked for beside it.
            let opened = path_of_open_file(file);
            debug_file::load(if is_same_file(path, &opened) { path } else { &opened }, &object)
        } else {
            debug_file::with_separate(path, &object, |path, separate| {
                self.functions.add(&File::open(path).ok()?);
                debug_file::load(path, separate)
            })
        };
    }

    /// Adds the lines and inlined functions of the `file` at `path`, if it has some and none are known yet.
    pub fn add_debug_info(&mut self, file: &File, path: &Path) {
        if self.dwarf.is_none()
            && let Some(bytes) = map(file)
            && let Ok(object) = object::File::parse(&*bytes)
            && debug_file::has_dwarf(&object)
        {
            self.dwarf = debug_file::load(path, &object);
        }
    }

    /// The frames of one return address, innermost first. `bare` has the module and the offset, and no names.
    pub fn frames(&self, bare: Frame) -> Vec<Frame> {
        // The return address may already belong to the next line, or the next function.
        let call = bare.offset.saturating_sub(1);
        let frames = self.dwarf.as_ref().and_then(|dwarf| Some(dwarf::frames(dwarf.find_frames(call).ok()?, &bare)));
        dwarf::with_outermost(frames.unwrap_or_default(), bare, || self.functions.name_at(call).map(demangle))
    }

    /// Takes the symbol tables out of leakline's resident memory. They are read again when they are needed.
    pub fn drop_pages(&self) {
        self.functions.drop_pages();
    }
}
