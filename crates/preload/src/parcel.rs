//! What is written into the new process, and how the library finds it.

use std::ffi::CStr;
use std::ptr::null;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DATA_DIRECTORY, IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_NT_HEADERS64,
};
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::System::Memory::{PAGE_READWRITE, VirtualProtect};
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;

/// The loader takes no longer path in a table of imports.
pub const MAX_PATH_BYTES: usize = 260;
pub(crate) const MAGIC: [u8; 8] = *b"leakline";
/// The loader insists on some function to import. This is its hint and its name.
pub(crate) const IMPORTED: [u8; 24] = *b"\0\0leakline_mark_v1\0\0\0\0\0\0";

/// It lies just before the new table of imports.
#[repr(C)]
pub struct Parcel {
    pub(crate) magic: [u8; 8],
    /// The directories that the program's header had.
    pub(crate) directories: [IMAGE_DATA_DIRECTORY; 16],
    /// The new entry's two lists of one function: that of names, and that which the loader fills with addresses.
    pub(crate) names: [u64; 2],
    pub(crate) addresses: [u64; 2],
    pub(crate) imported: [u8; IMPORTED.len()],
    pub(crate) library: [u8; MAX_PATH_BYTES],
    pub(crate) note: [u8; 252],
}

impl Parcel {
    /// The path by which the library was loaded.
    pub fn library(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.library).unwrap_or_default().to_bytes()
    }

    /// What the sender had to say to the library.
    pub fn note(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.note).unwrap_or_default()
    }
}

/// Finds the parcel that this process was sent, and gives the program its own header back.
///
/// # Safety
/// It is for the library's entry point, when the loader has read the table and no other thread runs.
pub unsafe fn receive() -> Option<&'static Parcel> {
    // SAFETY: the program's headers are mapped, and lead to each other. A table outside the program's own memory is one
    // that was put there from outside, and is read only after its page has been found to have room for a parcel.
    unsafe {
        let base = GetModuleHandleW(null()) as usize;
        let headers = (base + (*(base as *const IMAGE_DOS_HEADER)).e_lfanew as usize) as *mut IMAGE_NT_HEADERS64;
        let directories = &raw mut (*headers).OptionalHeader.DataDirectory;
        let table = (*directories)[IMAGE_DIRECTORY_ENTRY_IMPORT as usize].VirtualAddress as usize;
        let is_added = table >= (*headers).OptionalHeader.SizeOfImage as usize && table % 4096 == size_of::<Parcel>();
        let parcel = is_added.then(|| &*((base + table) as *const Parcel).sub(1)).filter(|one| one.magic == MAGIC)?;
        let mut protection = 0;
        if VirtualProtect(directories.cast(), size_of_val(&parcel.directories), PAGE_READWRITE, &mut protection) != 0 {
            directories.write(parcel.directories);
            VirtualProtect(directories.cast(), size_of_val(&parcel.directories), protection, &mut protection);
        }
        Some(parcel)
    }
}
