//! Finds how much of a block or a mapping is resident, where the kernel counts it together with its neighbours.

use super::smaps::Region;
use std::cell::OnceCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub const PAGE_BYTES: u64 = 4096;
/// One look asks about at most this many pages, which are 16 GiB and take some tens of milliseconds.
const MAX_PAGES: u64 = 4 << 20;
/// A system call costs as much as asking about this many pages.
const PAGES_FOR_A_CALL: u64 = 64;
/// The kernel holds up the program's own calls of `mmap` while it answers, so it is asked about few pages at a time.
const PAGES_AT_ONCE: u64 = 8192;
/// No page is asked about if the region's total leaves a doubt of only one part in this many.
const DOUBT_PART: u64 = 256;

/// `/proc/PID/pagemap`, for one look.
pub struct Pages {
    pid: u32,
    file: OnceCell<Option<File>>,
    pages_left: u64,
}

impl Pages {
    pub fn new(pid: u32) -> Pages {
        Pages { pid, file: OnceCell::new(), pages_left: MAX_PAGES }
    }

    /// The resident bytes of whole pages inside a region. If they can't be counted, it is the most that they can be.
    pub fn resident(&mut self, part: Range<u64>, region: &Region) -> u64 {
        let (inside, total) = (part.end - part.start, region.books.resident);
        let outside = region.range.end - region.range.start - inside;
        let (least, most) = (total.saturating_sub(outside).min(inside), total.min(inside));
        if most - least <= most / DOUBT_PART {
            return most;
        }
        let counted = if inside <= outside {
            self.count(part)
        } else {
            let others = self.count(region.range.start..part.start).zip(self.count(part.end..region.range.end));
            others.map(|(below, above)| total.saturating_sub(below + above))
        };
        counted.map_or(most, |bytes| bytes.clamp(least, most))
    }

    fn count(&mut self, range: Range<u64>) -> Option<u64> {
        const ENTRY_BYTES: u64 = 8;
        const IS_PRESENT: u64 = 1 << 63;
        let pages = range.start / PAGE_BYTES..range.end / PAGE_BYTES;
        self.pages_left = self.pages_left.checked_sub(pages.end - pages.start + PAGES_FOR_A_CALL)?;
        let file = self.file.get_or_init(|| File::open(format!("/proc/{}/pagemap", self.pid)).ok()).as_ref()?;
        let (mut entries, mut present) = (Vec::new(), 0);
        for first in pages.clone().step_by(PAGES_AT_ONCE as usize) {
            entries.resize((PAGES_AT_ONCE.min(pages.end - first) * ENTRY_BYTES) as usize, 0);
            file.read_exact_at(&mut entries, first * ENTRY_BYTES).ok()?;
            let words = entries.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
            present += words.filter(|word| word & IS_PRESENT != 0).count() as u64;
        }
        Some(present * PAGE_BYTES)
    }
}
