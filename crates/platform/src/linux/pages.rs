//! The state of each page of a process, from `/proc/PID/pagemap`. That file has one word for each page.
//!
//! The reader of `procfs` asks the kernel about at least 1,024 pages at a time. For 2,000 blocks of 32 pages each it
//! took 14 ms, against 3 ms here.

use super::machine::page_bytes;
use super::proc;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const ENTRY_BYTES: u64 = 8;
const IS_PRESENT: u64 = 1 << 63;
const IS_SWAPPED: u64 = 1 << 62;
/// The kernel holds up the program's own calls of `mmap` while it answers, so it is asked about few pages at a time.
const PAGES_AT_ONCE: u64 = 8192;

/// Says which pages of a process are in memory.
pub struct PageTable(File);

impl PageTable {
    /// Fails if the process has ended or the system does not tell.
    pub fn open(pid: u32) -> io::Result<PageTable> {
        File::open(proc::path(pid, "pagemap")).map(PageTable)
    }

    /// How many bytes of a range of whole pages are resident.
    pub fn resident_bytes(&self, addresses: Range<u64>) -> io::Result<u64> {
        let page_bytes = page_bytes();
        let pages = addresses.start / page_bytes..addresses.end / page_bytes;
        let mut buffer = Vec::new();
        let mut present_pages = 0;
        for first in pages.clone().step_by(PAGES_AT_ONCE as usize) {
            let entries = self.entries(first..pages.end.min(first + PAGES_AT_ONCE), &mut buffer)?;
            present_pages += entries.filter(|entry| entry & IS_PRESENT != 0).count() as u64;
        }
        Ok(present_pages * page_bytes)
    }

    /// The parts of a range that the process has ever touched, which are resident or in swap.
    pub fn touched_parts(&self, addresses: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let page_bytes = page_bytes();
        let pages = addresses.start / page_bytes..addresses.end.div_ceil(page_bytes);
        let mut buffer = Vec::new();
        let mut parts: Vec<Range<u64>> = Vec::new();
        for (page, entry) in pages.clone().zip(self.entries(pages, &mut buffer)?) {
            if entry & (IS_PRESENT | IS_SWAPPED) == 0 {
                continue;
            }
            let part = addresses.start.max(page * page_bytes)..addresses.end.min((page + 1) * page_bytes);
            match parts.last_mut() {
                Some(last) if last.end == part.start => last.end = part.end,
                _ => parts.push(part),
            }
        }
        Ok(parts)
    }

    /// Reads the entries of some pages with one system call.
    fn entries(&self, pages: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<impl Iterator<Item = u64>> {
        buffer.resize((pages.end.saturating_sub(pages.start) * ENTRY_BYTES) as usize, 0);
        self.0.read_exact_at(buffer, pages.start * ENTRY_BYTES)?;
        Ok(buffer.as_chunks().0.iter().map(|&entry| u64::from_ne_bytes(entry)))
    }
}
