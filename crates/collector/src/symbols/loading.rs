//! Chooses how much is read of a module's file, and keeps that file from changing under the reader.

use crate::catalog::{Binary, Catalog};
use leakline_platform::files::path_of_open_file;
use leakline_platform::shared_memory::file_in_memory;
use leakline_recording::Origin;
use leakline_symbols::{Description, ModuleSymbols};
use std::fs::File;
use std::path::Path;

/// Reports hide these modules' frames, and reading their debug info would take longer than all the rest.
const NAMES_ARE_ENOUGH: &[&str] = &[
    "libc.so",
    "ld-linux",
    "libm.so",
    "libstdc++.so",
    "libgcc_s.so",
    "libstdc++-",
    "ucrtbase.",
    "ntdll.",
    "kernel32.",
    "kernelbase.",
    "msvcrt.",
];
/// So it is with a library in a Python package that has more debug info than this. Reading it maps several times as much.
const MAX_INSTALLED_DEBUG_BYTES: u64 = 32 << 20;
/// The private copies of programs take at most this much memory in one run.
const MAX_COPIED_BYTES: u64 = 64 << 20;

/// Loads the symbols of one run's modules.
#[derive(Default)]
pub struct Loader {
    /// The size of all private copies so far.
    copied_bytes: u64,
}

impl Loader {
    /// Gives nothing if the module's file can't be read, or is not the one that the program had.
    pub fn load(&mut self, binary: &Binary, catalog: &Catalog) -> Option<ModuleSymbols> {
        let original = &binary.file.as_ref()?.open()?;
        let copy = self.private_copy(original, &binary.path);
        let file = copy.as_ref().unwrap_or(original);
        let description = leakline_symbols::describe(file)?;
        // The file may have been replaced before it was opened. No names are better than wrong ones.
        if description.build_id != binary.module.build_id {
            return None;
        }
        let mut symbols = ModuleSymbols::default();
        symbols.add_names(file);
        if !are_names_enough(binary, &description, catalog) {
            symbols.find_debug_info(file, &binary.path);
        }
        Some(symbols)
    }

    /// A copy of a program's file, if there is room for one. A script may write over a program that has ended, and
    /// reading a mapping of that would kill leakline.
    fn private_copy(&mut self, file: &File, path: &Path) -> Option<File> {
        let has_room = self.copied_bytes + file.metadata().ok()?.len() <= MAX_COPIED_BYTES;
        if !has_room || !leakline_symbols::can_be_read_from_a_copy(path) {
            return None;
        }
        let mut copy = file_in_memory("leakline-program").ok()?;
        self.copied_bytes += std::io::copy(&mut File::open(path_of_open_file(file)).ok()?, &mut copy).ok()?;
        Some(copy)
    }
}

/// Whether a module's lines are not worth the time to read them.
fn are_names_enough(binary: &Binary, description: &Description, catalog: &Catalog) -> bool {
    let module = &binary.module;
    let is_huge = description.debug_info_bytes > MAX_INSTALLED_DEBUG_BYTES;
    module.origin == Origin::Interpreter
        || is_huge && catalog.place(module.clone()).origin == Origin::Installed
        || NAMES_ARE_ENOUGH.iter().any(|start| module.name().starts_with(start))
}
