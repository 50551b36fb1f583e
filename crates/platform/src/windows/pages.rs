//! Which pages of a process are in its working set.

use super::handles::{Handle, check};
use super::machine::page_bytes;
use std::io;
use std::ops::Range;
use windows_sys::Win32::System::ProcessStatus::K32QueryWorkingSetEx;
use windows_sys::Win32::System::Threading::PROCESS_QUERY_INFORMATION;

/// The system holds up the program's own page faults while it answers, so it is asked about few pages at a time.
const PAGES_AT_ONCE: usize = 8192;
const IS_VALID: u64 = 1;

/// Says which pages of a process are in memory.
pub struct PageTable(Handle);

impl PageTable {
    /// Fails if the process has ended.
    pub fn open(pid: u32) -> io::Result<PageTable> {
        Handle::of_process(pid, PROCESS_QUERY_INFORMATION).map(PageTable)
    }

    /// How many bytes of a range of whole pages are resident.
    pub fn resident_bytes(&self, addresses: Range<u64>) -> io::Result<u64> {
        let (mut pages, mut resident) = (addresses.step_by(page_bytes() as usize), 0);
        loop {
            // Each entry is a page's address, and room for its attributes.
            let mut entries: Vec<[u64; 2]> = pages.by_ref().take(PAGES_AT_ONCE).map(|page| [page, 0]).collect();
            if entries.is_empty() {
                return Ok(resident * page_bytes());
            }
            let bytes = size_of_val(&entries[..]) as u32;
            // SAFETY: the call is given the size of the entries.
            check(unsafe { K32QueryWorkingSetEx(self.0.raw(), entries.as_mut_ptr().cast(), bytes) })?;
            resident += entries.iter().filter(|[_, attributes]| attributes & IS_VALID != 0).count() as u64;
        }
    }

    /// It fails, since the system does not tell a page that was never touched from one that it has paged out.
    pub fn touched_parts(&self, _: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
