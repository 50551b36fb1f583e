//! Splits a process's resident memory by what lies in each of its mappings.
//!
//! The kernel gives one figure for a mapping, and joins neighbours. Where one holds several kinds of memory, the
//! heap is taken to be resident first, then the program's mappings.

use super::mappings::Mappings;
use leakline_recording::{Books, Memory};
use std::collections::{BTreeMap, BTreeSet};

const GRAIN_BYTES: u64 = 1 << 16;
/// A block this large may be a mapping of its own, which goes when it is freed.
const LARGE_BYTES: u64 = 1 << 17;

/// Where the heap lies, or has lain.
pub struct Extent {
    grains: BTreeSet<u64>,
    /// Grains that are known to be in the set.
    recent: Box<[u64; 1024]>,
    large: BTreeMap<u64, u64>,
}

impl Default for Extent {
    fn default() -> Extent {
        Extent { grains: BTreeSet::new(), recent: Box::new([0; 1024]), large: BTreeMap::new() }
    }
}

impl Extent {
    pub fn any(&self) -> bool {
        !self.grains.is_empty() || !self.large.is_empty()
    }

    #[inline(always)]
    pub fn add(&mut self, address: u64, bytes: u64) {
        let last = address.wrapping_add(bytes) / GRAIN_BYTES;
        if bytes >= GRAIN_BYTES || self.recent[last as usize % 1024] != last {
            self.add_new(address, bytes, last);
        }
    }

    #[cold]
    fn add_new(&mut self, address: u64, bytes: u64, last: u64) {
        if bytes >= LARGE_BYTES {
            self.large.insert(address, bytes);
        }
        // glibc's own mappings start 16 bytes before their block. Other large blocks lie in an arena, which keeps them.
        if bytes < LARGE_BYTES || address % 4096 != 16 && bytes < 1 << 25 {
            self.grains.extend(address / GRAIN_BYTES..=last);
            self.recent[last as usize % 1024] = last;
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, address: u64, bytes: u64) {
        if bytes >= LARGE_BYTES {
            self.large.remove(&address);
        }
    }

    /// At most how many bytes of a range are heap.
    fn within(&self, start: u64, end: u64) -> u64 {
        let large =
            self.large.range(start..end).filter(|(address, _)| !self.grains.contains(&(*address / GRAIN_BYTES + 1)));
        let grains = self.grains.range(start / GRAIN_BYTES..end.div_ceil(GRAIN_BYTES)).count() as u64;
        large.fold(grains * GRAIN_BYTES, |sum, (_, bytes)| sum.saturating_add(bytes.saturating_add(4096)))
    }
}

/// One mapping, as `/proc/PID/smaps` has it.
#[derive(Default)]
struct Region<'a> {
    range: (u64, u64),
    name: &'a str,
    flags: &'a str,
    books: Books,
}

impl Region<'_> {
    fn is_shared_memory(&self) -> bool {
        ["/memfd:", "/SYSV", "/dev/zero", "/dev/shm/"].iter().any(|start| self.name.starts_with(start))
    }

    fn is_leaklines(&self) -> bool {
        self.name.starts_with("/memfd:leakline-")
            || self.name.contains("/leakline-agent-")
            || self.name.is_empty() && self.flags.contains(" dd") && self.flags.contains(" nr")
    }
}

/// The mappings in the text of `/proc/PID/smaps`.
fn regions(listing: &str) -> Option<Vec<Region<'_>>> {
    let mut regions: Vec<Region> = Vec::new();
    for line in listing.lines() {
        if !line.starts_with(|c: char| c.is_ascii_uppercase()) {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let range = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
            // The text comes a piece at a time, and a mapping that grows between two pieces is in both.
            while regions.pop_if(|last| last.range.1 > range.0).is_some() {}
            let name = line.splitn(6, ' ').nth(5).unwrap_or_default().trim();
            regions.push(Region { range, name, ..Region::default() });
            continue;
        }
        let (region, (label, value)) = (regions.last_mut()?, line.split_once(':')?);
        let bytes = || Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024);
        match label {
            "Rss" => region.books.resident = bytes()?,
            "Anonymous" => region.books.anonymous = bytes()?,
            "Private_Dirty" => region.books.private = bytes()?,
            "Swap" => region.books.swapped = bytes()?,
            "VmFlags" => region.flags = value,
            _ => {}
        }
    }
    Some(regions)
}

/// Reads the kernel's figures. They are split up too if the heap is watched: `heap` is where that lies, its live bytes,
/// and the program's mappings.
pub fn look(pid: u32, heap: Option<(&Extent, u64, &Mappings)>) -> Option<(Option<Memory>, Option<Books>)> {
    let listing = std::fs::read(format!("/proc/{pid}/smaps")).ok()?;
    let (mut memory, mut books) = (Memory::default(), Books::default());
    for region in regions(&String::from_utf8_lossy(&listing))? {
        if region.is_leaklines() {
            memory.leakline += region.books.resident;
        } else {
            add_to_books(&region, &mut books);
            heap.into_iter().for_each(|(extent, _, mappings)| split(&region, extent, mappings, &mut memory));
        }
    }
    let memory = heap.map(|(_, live_bytes, _)| {
        let heap = live_bytes.min(memory.allocator);
        Memory { heap, allocator: memory.allocator - heap, ..memory }
    });
    (books.resident > 0).then_some((memory, Some(books)))
}

fn add_to_books(region: &Region, books: &mut Books) {
    books.resident += region.books.resident;
    books.anonymous += region.books.anonymous;
    books.private += region.books.private;
    books.swapped += region.books.swapped;
    books.shared +=
        if region.is_shared_memory() { region.books.resident.saturating_sub(region.books.anonymous) } else { 0 };
}

/// Adds a mapping's resident bytes to the parts. All of the heap counts as the allocator's here.
fn split(region: &Region, extent: &Extent, mappings: &Mappings, memory: &mut Memory) {
    let (resident, (start, end)) = (region.books.resident, region.range);
    if region.name.starts_with('/') && !region.is_shared_memory() {
        memory.files += resident;
    } else if resident > 0 {
        let heap = resident.min(extent.within(start, end));
        let mapped = (resident - heap).min(mappings.within(start, end));
        memory.allocator += heap;
        memory.mappings += mapped;
        memory.unexplained += resident - heap - mapped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_that_is_listed_twice_counts_once() {
        let entry =
            |range: &str, kib: u32| format!("{range} rw-p 00000000 00:00 0   [heap]\nRss:  {kib} kB\nVmFlags: rd\n");
        let listing =
            [entry("1000-2000", 4), entry("4000-6000", 8), entry("4000-9000", 20), entry("9000-a000", 4)].concat();
        let sizes: Vec<u64> = regions(&listing).unwrap().iter().map(|region| region.books.resident / 1024).collect();
        assert_eq!(sizes, [4, 20, 4]);
    }
}
