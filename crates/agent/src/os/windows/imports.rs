//! The words through which a module calls the functions of others, and how to change one.

use super::image::Exports;
use super::memory::{open_for_writing, protect};
use super::module::Module;
use std::ffi::CStr;
use windows_sys::Win32::System::Diagnostics::Debug::IMAGE_DIRECTORY_ENTRY_IMPORT;

/// An entry in a list of names with this bit is a function's number. Any other is the offset of a hint and a name.
const IS_NUMBER: u64 = 1 << 63;
const HINT_BYTES: u32 = 2;

/// A word that the loader fills with the address of a function. Its module must stay loaded while this is used.
pub struct Import {
    pub name: &'static CStr,
    /// Some linkers align it to four bytes only.
    place: *mut usize,
}

impl Exports {
    /// Where a module imports by number, or keeps no names, the name is that which the function is exported under.
    pub fn imports(self) -> impl Iterator<Item = Import> {
        let table = (self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).start..).step_by(size_of::<[u32; 5]>());
        let libraries = table.map_while(move |offset| self.read::<[u32; 5]>(offset).filter(|entry| entry[3] != 0));
        let word = move |offset| self.read::<u64>(offset);
        libraries.flat_map(move |[names, .., addresses]| {
            let filled =
                (0..).step_by(8).map_while(move |at| Some((at, word(addresses + at).filter(|&target| target != 0)?)));
            filled.filter_map(move |(at, target)| {
                let name = match word(names + at).filter(|entry| names != 0 && entry & IS_NUMBER == 0) {
                    Some(offset) => self.text(offset as u32 + HINT_BYTES)?,
                    None => Module::at(target as usize)?.exports().name_of(target as usize)?,
                };
                Some(Import { name, place: (self.start + (addresses + at) as usize) as _ })
            })
        })
    }
}

impl Import {
    /// An entry in a class's table of virtual functions, which the loader fills in the same way.
    ///
    /// # Safety
    /// The place must lie in a loaded module.
    pub unsafe fn virtual_function(name: &'static CStr, place: *mut usize) -> Import {
        Import { name, place }
    }

    pub fn target(&self) -> usize {
        // SAFETY: the word lies in a loaded module.
        unsafe { self.place.read_unaligned() }
    }

    /// Has calls go to `target`. The page keeps its protection. Nothing if the word can't be written.
    ///
    /// # Safety
    /// `target` must behave as the function of this name does.
    pub unsafe fn point_at(&self, target: usize, _module: &Module) -> Option<()> {
        let (start, bytes) = (self.place as usize, size_of::<usize>());
        let protection = open_for_writing(start, bytes)?;
        // SAFETY: the word is writable now, and the caller vouches for the target.
        unsafe { self.place.write_unaligned(target) };
        protect(start, bytes, protection).map(drop)
    }
}
