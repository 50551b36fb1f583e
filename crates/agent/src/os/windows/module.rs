//! A loaded module: the program or one of its libraries.

use super::image::Exports;
use super::loader;
use std::ffi::CStr;
use std::ops::Range;
use windows_sys::Win32::System::Diagnostics::Debug::IMAGE_SCN_MEM_WRITE;

/// The libraries that lie below the hooks. They call each other, so their own imports stay as they are.
const BASE_LIBRARIES: [&str; 3] = ["ntdll.dll", "kernel32.dll", "kernelbase.dll"];

/// A loaded module. It must stay loaded while this is used, as one with a frame on our own stack does.
#[derive(Clone, Copy)]
pub struct Module {
    /// Where it starts. The addresses of its file are taken to count from there.
    pub bias: usize,
    /// In UTF-8, with forward slashes.
    path: &'static [u8],
}

/// The path of the program.
pub fn program_path(_scratch: &mut [u8]) -> &[u8] {
    Module::find_map(|first| Some(first.path)).unwrap_or_default()
}

impl Module {
    pub(super) fn new(exports: Exports, path: &'static [u8]) -> Module {
        Module { bias: exports.start, path }
    }

    /// The module that an address lies in. It takes no lock.
    pub fn at(address: usize) -> Option<Module> {
        loader::at(address).map(|(exports, path)| Module::new(exports, path))
    }

    /// The first answer that `visit` gives for a loaded module. None is unloaded meanwhile.
    pub fn find_map<T>(mut visit: impl FnMut(Module) -> Option<T>) -> Option<T> {
        loader::find_map(|exports, path| visit(Module::new(exports, path)))
    }

    /// The address of the first definition of a name outside the agent.
    pub fn first_definition(name: &CStr) -> Option<usize> {
        Module::find_map(|module| Some(module.exports()).filter(|exports| !exports.is_agent())?.find(name))
    }

    /// Differs between any two modules that are loaded at one time.
    pub fn key(&self) -> usize {
        self.bias
    }

    pub fn exports(&self) -> Exports {
        Exports { start: self.bias }
    }

    /// Whether its file has one of these names, in any case.
    pub fn is_called(&self, names: &[&str]) -> bool {
        let name = self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        names.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name))
    }

    /// The path by which it was loaded.
    pub fn loaded_as(&self) -> &[u8] {
        self.path
    }

    /// The sections that are loaded as writable.
    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        let writable = self.exports().sections().filter(|section| section.Characteristics & IMAGE_SCN_MEM_WRITE != 0);
        // SAFETY: both forms of the field are one integer.
        let extents =
            writable.map(|section| (self.bias + section.VirtualAddress as usize, unsafe { section.Misc.VirtualSize }));
        extents.map(|(start, bytes)| start..start + bytes as usize)
    }

    pub fn is_base_library(&self) -> bool {
        self.is_called(&BASE_LIBRARIES)
    }

    pub fn is_code(&self, address: usize) -> bool {
        self.exports().is_code((address - self.bias) as u32)
    }

    /// An address of the module's file in the function that another is a part of. A compiler moves rare paths elsewhere.
    pub fn main_part_of(&self, address: u64) -> u64 {
        let parts =
            self.exports().function_at(address.wrapping_sub(1) as u32).map(|entry| self.exports().descriptions(entry));
        parts.and_then(Iterator::last).map_or(address, |first| first.entry[0].into())
    }

    /// The time at which it was linked and its size, by which a server of symbols knows it, and its checksum.
    pub fn build_id(&self) -> Option<[u8; 12]> {
        let headers = self.exports().headers();
        let words =
            [headers.FileHeader.TimeDateStamp, headers.OptionalHeader.SizeOfImage, headers.OptionalHeader.CheckSum];
        words.map(u32::to_be_bytes).as_flattened().try_into().ok()
    }

    /// The module's absolute path.
    pub fn path<'a>(&'a self, _scratch: &'a mut [u8]) -> &'a [u8] {
        self.path
    }
}
