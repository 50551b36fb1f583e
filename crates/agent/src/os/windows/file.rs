//! The collector's shared memory. All of it is mapped once, and each part is committed when it is first needed.

use std::ffi::CStr;
use std::sync::OnceLock;
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Memory::{
    FILE_MAP_WRITE, MEM_COMMIT, MapViewOfFile, OpenFileMappingW, PAGE_READWRITE, VirtualAlloc,
};

/// A longer path is cut short.
pub const MAX_PATH_BYTES: usize = 4096;

/// The address of the view. It is never unmapped.
pub struct File(usize);

impl File {
    /// Opens the section with a name in a namespace. A process opens only one.
    pub fn open_shared_memory(namespace: &CStr, name: &[u8]) -> Option<File> {
        static VIEW: OnceLock<usize> = OnceLock::new();
        let view = *VIEW.get_or_init(|| {
            let mut full_name = [0u16; 128];
            let letters = namespace.to_bytes().iter().chain(br"\").chain(name);
            full_name[..127].iter_mut().zip(letters).for_each(|(place, &letter)| *place = letter.into());
            // SAFETY: the name ends with a zero. Both later calls refuse a null handle, and the view keeps the section.
            unsafe {
                let section = OpenFileMappingW(FILE_MAP_WRITE, 0, full_name.as_ptr());
                let view = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0).Value as usize;
                (!section.is_null()).then(|| CloseHandle(section));
                view
            }
        });
        (view != 0).then_some(File(view))
    }

    /// Gives `count` values of the memory for good.
    ///
    /// # Safety
    /// Any bytes must be a valid `T`, and `T` must allow others to change them.
    pub unsafe fn share<T>(&self, offset: u64, count: usize) -> Option<&'static [T]> {
        let start = (self.0 + offset as usize) as *const T;
        // SAFETY: the call fails unless all the addresses lie in the view. Pages that are committed stay as they are.
        unsafe {
            let is_committed =
                !VirtualAlloc(start.cast(), size_of::<T>() * count, MEM_COMMIT, PAGE_READWRITE).is_null();
            is_committed.then(|| std::slice::from_raw_parts(start, count))
        }
    }
}

/// There is nothing to undo, since all parts are of one view.
///
/// # Safety
/// It has no conditions here.
pub unsafe fn unshare<T>(_mapping: &[T]) {}
