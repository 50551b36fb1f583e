//! Finds how much of a block or a mapping is resident, where the kernel counts it together with its neighbours.

use leakline_platform::machine::page_bytes;
use leakline_platform::memory::{MappingUsage, PageTable};
use std::cell::OnceCell;
use std::ops::Range;

/// One look asks about at most this many pages, which are 16 GiB at the usual size and take some tens of milliseconds.
const MAX_PAGES: u64 = 4 << 20;
/// A system call costs as much as asking about this many pages.
const PAGES_FOR_A_CALL: u64 = 64;
/// No page is asked about if the region's total leaves a doubt of only one part in this many.
const DOUBT_PART: u64 = 256;

/// Counts resident pages for one look, within its allowance.
pub struct Pages {
    pid: u32,
    /// It is opened when it is first needed.
    table: OnceCell<Option<PageTable>>,
    pages_left: u64,
}

impl Pages {
    pub fn new(pid: u32) -> Pages {
        Pages { pid, table: OnceCell::new(), pages_left: MAX_PAGES }
    }

    /// The resident bytes of whole pages inside a region. If they can't be counted, it is the most that they can be.
    pub fn resident(&mut self, part: Range<u64>, region: &MappingUsage) -> u64 {
        let (inside, total) = (part.end - part.start, region.resident_bytes);
        let outside = region.addresses.end - region.addresses.start - inside;
        let (least, most) = (total.saturating_sub(outside).min(inside), total.min(inside));
        if most - least <= most / DOUBT_PART {
            return most;
        }
        // Whichever is smaller is counted: the part, or the rest of the region.
        let counted = if inside <= outside {
            self.count(part)
        } else {
            let others = self.count(region.addresses.start..part.start).zip(self.count(part.end..region.addresses.end));
            others.map(|(below, above)| total.saturating_sub(below + above))
        };
        counted.map_or(most, |bytes| bytes.clamp(least, most))
    }

    /// The resident bytes of a range. Gives nothing if the allowance is used up, or if the system does not tell.
    fn count(&mut self, range: Range<u64>) -> Option<u64> {
        let pages = (range.end - range.start) / page_bytes();
        self.pages_left = self.pages_left.checked_sub(pages + PAGES_FOR_A_CALL)?;
        let table = self.table.get_or_init(|| PageTable::open(self.pid).ok()).as_ref()?;
        table.resident_bytes(range).ok()
    }
}
