//! The object format of Linux: 64-bit, little-endian ELF, with DWARF for its debug info.

mod debug_file;
mod functions;
mod layout;
mod variables;

pub use layout::loaded_layout;
pub use variables::Variables;

use crate::{Description, demangle};
use addr2line::Loader;
use functions::Functions;
use leakline_model::{Frame, FrameKind};
use leakline_platform::files::{is_same_file, path_of_open_file};
use memmap2::Mmap;
use object::elf::ELFMAG;
use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the mapping is only read, and stays valid unless the file is written over. Installers replace a library
    // instead, and the collector reads a program from a private copy where it can.
    unsafe { Mmap::map(file).ok() }
}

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
        let mut frames = Vec::new();
        if let Some(mut found) = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(call).ok()) {
            while let Ok(Some(frame)) = found.next() {
                let location = frame.location.as_ref();
                frames.push(Frame {
                    kind: FrameKind::Inlined,
                    function: frame.function.and_then(|name| name.demangle().ok().map(Cow::into_owned)),
                    file: location.and_then(|location| location.file.map(str::to_owned)),
                    line: location.and_then(|location| location.line),
                    column: location.and_then(|location| location.column),
                    ..bare.clone()
                });
            }
        }
        let outermost = frames.pop().unwrap_or(bare);
        let function = outermost.function.or_else(|| self.functions.name_at(call).map(demangle));
        frames.push(Frame { kind: FrameKind::Native, function, ..outermost });
        frames
    }

    /// Takes the symbol tables out of leakline's resident memory. They are read again when they are needed.
    pub fn drop_pages(&self) {
        self.functions.drop_pages();
    }
}
