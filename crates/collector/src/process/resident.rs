//! Splits a process's resident memory by what lies in each of its mappings.
//!
//! The kernel gives one figure for a mapping, and joins neighbours. Where one holds several kinds of memory, the
//! heap is taken to be resident first, then the program's mappings.

use super::mappings::Mappings;
use leakline_recording::Memory;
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

pub fn look(pid: u32, extent: &Extent, live_heap: u64, mappings: &Mappings) -> Option<Memory> {
    let listing = std::fs::read(format!("/proc/{pid}/smaps")).ok()?;
    let (mut memory, mut range, mut name, mut resident) = (Memory::default(), (0, 0), String::new(), 0);
    for line in String::from_utf8_lossy(&listing).lines() {
        if let Some(size) = line.strip_prefix("Rss:") {
            resident = size.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024;
        } else if let Some(flags) = line.strip_prefix("VmFlags:") {
            let is_shared_memory =
                ["/memfd:", "/SYSV", "/dev/zero", "/dev/shm/"].iter().any(|start| name.starts_with(start));
            if name.starts_with("/memfd:leakline-")
                || name.contains("/leakline-agent-")
                || name.is_empty() && flags.contains(" dd") && flags.contains(" nr")
            {
                memory.leakline += resident;
            } else if name.starts_with('/') && !is_shared_memory {
                memory.files += resident;
            } else if resident > 0 {
                let heap = resident.min(extent.within(range.0, range.1));
                let mapped = (resident - heap).min(mappings.within(range.0, range.1));
                memory.allocator += heap;
                memory.mappings += mapped;
                memory.unexplained += resident - heap - mapped;
            }
        } else if !line.starts_with(|c: char| c.is_ascii_uppercase()) {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            range = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
            name = line.splitn(6, ' ').nth(5).unwrap_or_default().trim().to_owned();
        }
    }
    memory.heap = live_heap.min(memory.allocator);
    memory.allocator -= memory.heap;
    (memory.total() > 0).then_some(memory)
}
