//! Looks for words in the memory of the running process. It is read through the kernel, since other threads may unmap
//! any of it meanwhile.

use super::file::{File, MAX_PATH_BYTES};
use super::maps;
use super::memory::page_bytes;
use crate::arch::linux::syscall;
use crate::os::pages::Pages;
use std::ops::Range;

const PIECE_BYTES: usize = 1 << 20;
/// The kernel is asked about so many pages at once whether they are resident.
const SECTION_PAGES: usize = 1 << 16;

/// The mappings in which the program keeps its data: those that are writable, private, and no device's.
pub fn data_mappings() -> Vec<Range<usize>> {
    let mut found = Vec::new();
    if let Some(mut scratch) = Pages::bytes(2 * MAX_PATH_BYTES) {
        maps::visit(&mut scratch, |mapping| {
            if mapping.is_writable && !mapping.is_shared && !mapping.path.starts_with(b"/dev/") {
                found.push(mapping.addresses);
            }
            false
        });
    }
    found
}

pub struct OwnMemory {
    file: File,
    piece: Pages<u64>,
    residency: Pages<u8>,
}

impl OwnMemory {
    /// Nothing if the process may not read itself, as is the case once it has changed its user.
    pub fn open() -> Option<OwnMemory> {
        let file = File::open(c"/proc/self/mem", libc::O_RDONLY)?;
        Some(OwnMemory { file, piece: Pages::words(PIECE_BYTES / 8)?, residency: Pages::bytes(SECTION_PAGES)? })
    }

    /// The parts of a mapping that are resident, in pieces that [`OwnMemory::words`] can read. To read the others would
    /// make them resident.
    pub fn resident_pieces(&mut self, mapping: Range<usize>) -> Vec<Range<usize>> {
        let (page, mut pieces) = (page_bytes(), Vec::<Range<usize>>::new());
        for start in mapping.clone().step_by(SECTION_PAGES * page) {
            let count = SECTION_PAGES.min((mapping.end - start) / page);
            // SAFETY: the kernel writes one byte for each page, and checks the addresses.
            if unsafe { syscall(libc::SYS_mincore, [start, count * page, self.residency.as_mut_ptr() as usize]) } != 0 {
                self.residency.fill(1);
            }
            for address in (0..count).filter(|&index| self.residency[index] & 1 == 1).map(|at| start + at * page) {
                match pieces.last_mut() {
                    Some(last) if last.end == address && last.len() < PIECE_BYTES => last.end += page,
                    _ => pieces.push(address..address + page),
                }
            }
        }
        pieces
    }

    /// The words of a piece, as far as it is still mapped.
    pub fn words(&mut self, piece: &Range<usize>) -> &[u64] {
        // SAFETY: any bytes are valid words.
        let (_, bytes, _) = unsafe { self.piece.align_to_mut::<u8>() };
        let read = self.file.read_at(piece.start, &mut bytes[..piece.len()]);
        &self.piece[..read / 8]
    }
}
