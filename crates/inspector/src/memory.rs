//! Another process's memory, read through `/proc`. Only private memory is ever touched: a shared mapping may be a
//! device's, where even a read has effects.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub const PAGE_BYTES: u64 = 4096;

/// One readable, private mapping.
pub struct Region {
    pub addresses: Range<u64>,
    pub is_writable: bool,
    pub file_offset: u64,
    /// Empty unless it maps a file.
    pub path: String,
}

pub struct Memory {
    pid: libc::pid_t,
    file: File,
    pages: Option<File>,
    /// In the order of their addresses.
    pub regions: Vec<Region>,
}

fn parse(line: &str) -> Option<Region> {
    let mut fields = line.splitn(6, ' ');
    let ((start, end), access, offset) = (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
    let name = fields.nth(2).unwrap_or_default().trim_start();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let is_plain =
        access.starts_with('r') && access.ends_with('p') && !name.starts_with("/dev/") && !name.starts_with("[v");
    is_plain.then_some(Region {
        addresses: hex(start)?..hex(end)?,
        is_writable: access.contains('w'),
        file_offset: hex(offset)?,
        path: if name.starts_with('/') { name.trim_end_matches(" (deleted)").into() } else { String::new() },
    })
}

impl Memory {
    pub fn open(pid: u32) -> io::Result<Memory> {
        let (file, maps) = (File::open(format!("/proc/{pid}/mem"))?, std::fs::read(format!("/proc/{pid}/maps"))?);
        let regions = String::from_utf8_lossy(&maps).lines().filter_map(parse).collect();
        Ok(Memory { pid: pid as libc::pid_t, file, pages: File::open(format!("/proc/{pid}/pagemap")).ok(), regions })
    }

    /// The same process, with the mappings that it has now.
    pub fn reopen(&self) -> io::Result<Memory> {
        Memory::open(self.pid as u32)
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
            match self.read(&mut out[done..end], at) {
                Ok(length @ 1..) => done += length,
                _ => break,
            }
        }
        &out[..done]
    }

    /// The system call copies once where the file copies twice, a page at a time, but some sandboxes refuse it.
    fn read(&self, out: &mut [u8], address: u64) -> io::Result<usize> {
        let local = libc::iovec { iov_base: out.as_mut_ptr().cast(), iov_len: out.len() };
        let remote = libc::iovec { iov_base: address as _, ..local };
        // SAFETY: it writes to `out` alone.
        let copied = (out.len() > PAGE_BYTES as usize)
            .then(|| unsafe { libc::process_vm_readv(self.pid, &local, 1, &remote, 1, 0) });
        copied.and_then(|length| usize::try_from(length).ok()).map_or_else(|| self.file.read_at(out, address), Ok)
    }

    /// As many of `count` words as can be read.
    pub fn words(&self, address: u64, count: usize) -> Vec<u64> {
        let mut words = Vec::new();
        self.read_words(address, count, &mut words);
        words
    }

    /// As [`Memory::words`], in place of those in `out`.
    pub fn read_words(&self, address: u64, count: usize, out: &mut Vec<u64>) {
        out.resize(count, 0);
        // SAFETY: any bytes are a valid word.
        let length = self.bytes(address, unsafe { out.align_to_mut().1 }).len();
        out.truncate(length / 8);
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
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        let first = range.start / PAGE_BYTES;
        let mut entries = vec![0; (range.end.div_ceil(PAGE_BYTES).saturating_sub(first) * 8) as usize];
        if self.pages.as_ref().is_none_or(|pages| pages.read_exact_at(&mut entries, first * 8).is_err()) {
            return vec![range];
        }
        let mut parts: Vec<Range<u64>> = Vec::new();
        let present = (first..)
            .zip(entries.as_chunks().0)
            .filter(|(_, entry)| u64::from_le_bytes(**entry) & PRESENT_OR_SWAPPED != 0);
        for (page, _) in present {
            let part = range.start.max(page * PAGE_BYTES)..range.end.min((page + 1) * PAGE_BYTES);
            match parts.last_mut().filter(|last| last.end == part.start) {
                Some(last) => last.end = part.end,
                None => parts.push(part),
            }
        }
        parts
    }

    /// Visits the aligned words of a range, a piece at a time with its address, for as long as `visit` says to.
    pub fn scan(&self, range: Range<u64>, mut visit: impl FnMut(u64, &[u64]) -> bool) {
        const PIECE_BYTES: u64 = 1 << 20;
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
