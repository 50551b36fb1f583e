//! Files. None is left open, since the program may count or close all descriptors.

use super::mapping;
use crate::arch::linux::syscall;
use std::ffi::CStr;

pub const MAX_PATH_BYTES: usize = libc::PATH_MAX as usize;

/// Whether the real user may read a file, without any capability that an exec would take away.
pub fn may_read(path: &CStr) -> bool {
    // SAFETY: the path is terminated.
    unsafe { syscall(libc::SYS_faccessat, [libc::AT_FDCWD as usize, path.as_ptr() as usize, libc::R_OK as usize]) == 0 }
}

/// The low half of a file's inode number. `path` is the address of its name, relative to `folder`.
pub fn file_number(folder: libc::c_int, path: usize) -> Option<u32> {
    // SAFETY: all zeros is a valid `stat`, which outlives the call. The kernel checks the address of the name.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        let result = syscall(libc::SYS_newfstatat, [folder as usize, path, &raw mut status as usize, 0]);
        (result == 0).then_some(status.st_ino as u32)
    }
}

pub fn read_link<'a>(path: &CStr, out: &'a mut [u8]) -> Option<&'a [u8]> {
    let arguments = [libc::AT_FDCWD as usize, path.as_ptr() as usize, out.as_mut_ptr() as usize, out.len()];
    // SAFETY: the path is terminated and the buffer's length is given.
    let length = unsafe { syscall(libc::SYS_readlinkat, arguments) };
    out.get(..usize::try_from(length).ok()?)
}

pub fn current_folder(out: &mut [u8]) -> Option<&[u8]> {
    read_link(c"/proc/self/cwd", out)
}

/// A descriptor that is open only for a moment.
pub struct File(usize);

impl File {
    pub fn open(path: &CStr, flags: libc::c_int) -> Option<File> {
        let arguments = [libc::AT_FDCWD as usize, path.as_ptr() as usize, (flags | libc::O_CLOEXEC) as usize];
        // SAFETY: the path is terminated.
        File::adopt(unsafe { syscall(libc::SYS_openat, arguments) })
    }

    /// Takes over the result of a system call that gives a descriptor.
    pub(super) fn adopt(result: isize) -> Option<File> {
        usize::try_from(result).ok().map(File)
    }

    pub(super) fn number(&self) -> usize {
        self.0
    }

    /// Opens another process's shared memory by its link in `/proc`, if that still leads to the memory of this name.
    pub fn open_shared_memory(link: &CStr, name: &[u8]) -> Option<File> {
        let mut room = [0; 128];
        let target = read_link(link, &mut room)?.strip_prefix(b"/memfd:")?;
        target.starts_with(name).then(|| File::open(link, libc::O_RDWR))?
    }

    pub fn write(&self, bytes: &[u8]) {
        // SAFETY: the length of the bytes is given.
        unsafe { syscall(libc::SYS_write, [self.0, bytes.as_ptr() as usize, bytes.len()]) };
    }

    pub fn read(&self, out: &mut [u8]) -> usize {
        // SAFETY: the buffer's length is given.
        unsafe { syscall(libc::SYS_read, [self.0, out.as_mut_ptr() as usize, out.len()]).max(0) as usize }
    }

    /// Returns how many bytes of `out` it has filled.
    pub(super) fn read_at(&self, offset: usize, out: &mut [u8]) -> usize {
        // SAFETY: the buffer's length is given.
        unsafe { syscall(libc::SYS_pread64, [self.0, out.as_mut_ptr() as usize, out.len(), offset]).max(0) as usize }
    }

    /// Maps `count` values of the file for good.
    ///
    /// # Safety
    /// Any bytes must be a valid `T`, and `T` must allow others to change them.
    pub unsafe fn share<T>(&self, offset: u64, count: usize) -> Option<&'static [T]> {
        let address = mapping::map(size_of::<T>() * count, libc::MAP_SHARED, self.0, offset as usize)?;
        // SAFETY: the mapping is page-aligned and large enough. Only `unshare` ends it.
        Some(unsafe { std::slice::from_raw_parts(address.cast().as_ptr(), count) })
    }
}

/// Undoes [`File::share`].
///
/// # Safety
/// Nobody may use the mapping again.
pub unsafe fn unshare<T>(mapping: &[T]) {
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_munmap, [mapping.as_ptr() as usize, size_of_val(mapping)]) };
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { syscall(libc::SYS_close, [self.0]) };
    }
}
