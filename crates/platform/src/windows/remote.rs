//! Reads the bytes of another process.

use super::handles::{Handle, check};
use super::mappings;
use crate::memory::Region;
use std::io;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{PROCESS_QUERY_INFORMATION, PROCESS_VM_READ};

/// The memory of another process, open for reading. The process is not stopped, and does not notice.
pub struct RemoteMemory {
    pid: u32,
    process: Handle,
}

impl RemoteMemory {
    /// Fails if the process has ended, or if this one may not read it.
    pub fn open(pid: u32) -> io::Result<RemoteMemory> {
        Ok(RemoteMemory { pid, process: Handle::of_process(pid, PROCESS_QUERY_INFORMATION | PROCESS_VM_READ)? })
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
        let mut read = 0;
        // SAFETY: in this process it writes to `out` and `read` alone. The system checks the other process's addresses.
        check(unsafe {
            ReadProcessMemory(self.process.raw(), address as _, out.as_mut_ptr().cast(), out.len(), &mut read)
        })?;
        Ok(read)
    }
}
