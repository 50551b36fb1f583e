//! Reads the bytes of another process.

use super::machine::page_bytes;
use super::{mappings, proc};
use crate::memory::Region;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The memory of another process, open for reading. The process is not stopped, and does not notice.
pub struct RemoteMemory {
    pid: u32,
    file: File,
}

impl RemoteMemory {
    /// Fails if the process has ended, or if this one may not read it.
    pub fn open(pid: u32) -> io::Result<RemoteMemory> {
        Ok(RemoteMemory { pid, file: File::open(proc::path(pid, "mem"))? })
    }

    /// The id of the process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The mappings that are safe to read at this moment, in the order of their addresses.
    pub fn regions(&self) -> io::Result<Vec<Region>> {
        mappings::readable_regions(self.pid)
    }

    /// Reads from `address` on, and returns how many bytes of `out` it filled. The addresses must lie in one of the
    /// [`RemoteMemory::regions`], since a read of a device's memory can have effects on the process.
    pub fn read(&self, address: u64, out: &mut [u8]) -> io::Result<usize> {
        // The system call copies once where the file copies twice, a page at a time. But some sandboxes refuse the
        // call.
        if out.len() as u64 > page_bytes() {
            let local = libc::iovec { iov_base: out.as_mut_ptr().cast(), iov_len: out.len() };
            let remote = libc::iovec { iov_base: address as _, ..local };
            // SAFETY: in this process it writes to `out` alone. The kernel checks the other process's addresses.
            let copied = unsafe { libc::process_vm_readv(self.pid as libc::pid_t, &local, 1, &remote, 1, 0) };
            if let Ok(length) = usize::try_from(copied) {
                return Ok(length);
            }
        }
        self.file.read_at(out, address)
    }
}
