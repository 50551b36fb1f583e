//! Another process's memory, as bytes, words and strings. Only private memory is ever touched: a shared mapping may be
//! a device's, where even a read has effects.

pub use leakline_platform::memory::Region;

use leakline_platform::memory::{PageTable, RemoteMemory};
use std::io;
use std::ops::Range;

/// The unit in which memory is cached. Every system's page is a multiple of it, so a unit never lies in two regions.
pub const PAGE_BYTES: u64 = 4096;
/// No more than this is read at a time.
const PIECE_BYTES: u64 = 1 << 20;

/// A process's memory, with the regions that it had when it was opened.
pub struct Memory {
    remote: RemoteMemory,
    /// Without it, all memory counts as touched.
    pages: Option<PageTable>,
    /// The regions that may be read, in the order of their addresses.
    pub regions: Vec<Region>,
}

impl Memory {
    pub fn open(pid: u32) -> io::Result<Memory> {
        let remote = RemoteMemory::open(pid)?;
        let regions = remote.regions()?;
        Ok(Memory { remote, pages: PageTable::open(pid).ok(), regions })
    }

    /// The same process, with the mappings that it has now.
    pub fn reopen(&self) -> io::Result<Memory> {
        Memory::open(self.remote.pid())
    }

    /// Whether the process is still there. Once it has ended, every read gives nothing.
    pub fn is_alive(&self) -> bool {
        self.regions.iter().take(8).any(|region| self.word(region.addresses.start).is_some())
    }

    pub fn region(&self, address: u64) -> Option<&Region> {
        let after = self.regions.partition_point(|region| region.addresses.start <= address);
        self.regions[..after].last().filter(|region| region.addresses.contains(&address))
    }

    /// Fills as much of `out` as can be read from `address` on, and returns that part.
    pub fn bytes<'a>(&self, address: u64, out: &'a mut [u8]) -> &'a [u8] {
        let mut done = 0;
        while let Some(region) = self.region(address.saturating_add(done as u64)).filter(|_| done < out.len()) {
            let at = address + done as u64;
            let end = out.len().min(done + (region.addresses.end - at) as usize);
            match self.remote.read(at, &mut out[done..end]) {
                Ok(length @ 1..) => done += length,
                _ => break,
            }
        }
        &out[..done]
    }

    /// As many of `count` words as can be read.
    pub fn words(&self, address: u64, count: usize) -> Vec<u64> {
        let mut words = Vec::new();
        self.read_words(address, count, &mut words);
        words
    }

    /// As [`Memory::words`], in place of those in `out`.
    pub fn read_words(&self, address: u64, count: usize, out: &mut Vec<u64>) {
        // A count that was read from a running program can be anything, so room is made only as words arrive.
        let mut done = 0;
        loop {
            let wanted = count.min(done + PIECE_BYTES as usize / 8);
            out.resize(wanted, 0);
            // SAFETY: any bytes are a valid word.
            let room = unsafe { out[done..].align_to_mut().1 };
            done += self.bytes(address.saturating_add(done as u64 * 8), room).len() / 8;
            if done < wanted || done == count {
                return out.truncate(done);
            }
        }
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.words(address, 1).pop()
    }

    /// The word at a distance from a pointer, which may be anything.
    pub fn field(&self, object: u64, offset: u64) -> Option<u64> {
        self.word(object.checked_add(offset)?)
    }

    pub fn c_string(&self, address: u64) -> Option<String> {
        let mut room = [0; 1024];
        Some(std::ffi::CStr::from_bytes_until_nul(self.bytes(address, &mut room)).ok()?.to_str().ok()?.to_owned())
    }

    /// The parts of a range that have ever been written to. Reading the rest would make the kernel map it.
    pub fn touched(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let parts = self.pages.as_ref().and_then(|pages| pages.touched_parts(&range).ok());
        parts.unwrap_or_else(|| vec![range])
    }

    /// Visits the aligned words of a range, a piece at a time with its address, for as long as `visit` says to.
    pub fn scan(&self, range: Range<u64>, mut visit: impl FnMut(u64, &[u64]) -> bool) {
        const SECTION_BYTES: u64 = 1 << 28;
        let range = range.start.next_multiple_of(8)..range.end;
        let is_large = range.end.saturating_sub(range.start) > 16 * PAGE_BYTES;
        // A range can be gigabytes of addresses that are only reserved.
        let first = self.regions.partition_point(|region| region.addresses.end <= range.start);
        let regions =
            self.regions[first..].iter().map(|region| &region.addresses).take_while(|at| at.start < range.end);
        let sections = regions.flat_map(|at| pieces(at.start.max(range.start)..at.end.min(range.end), SECTION_BYTES));
        let parts = sections.flat_map(|section| if is_large { self.touched(section) } else { vec![section] });
        for piece in parts.flat_map(|part| pieces(part, PIECE_BYTES)) {
            if !visit(piece.start, &self.words(piece.start, ((piece.end - piece.start) / 8) as usize)) {
                return;
            }
        }
    }
}

fn pieces(range: Range<u64>, bytes: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(bytes as usize).map(move |start| start..range.end.min(start.saturating_add(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_far_beyond_the_memory_takes_no_room() {
        let words = Vec::from_iter(0..300_000_u64);
        let memory = Memory::open(std::process::id()).unwrap();
        assert_eq!(memory.words(words.as_ptr() as u64, words.len()), words);
        assert!(memory.words(8, usize::MAX / 16).is_empty());
    }
}
