//! Looks at a process's resident memory, and shares it out among its sites and the parts of [`Memory`].
//!
//! The kernel has one figure for each of its own mappings, which are called *regions* here. Where large blocks or the
//! program's mappings share a region, [`pages`] tells them apart. What is left is the allocator's as far as the heap's
//! [`extent`] goes, and unexplained beyond that. Each site's share goes into its [`curves`].

mod curves;
mod extent;
mod pages;

pub use curves::{Curves, Measured};
pub use extent::Extent;

use super::blocks::Blocks;
use super::mappings::Mappings;
use super::sites::Sites;
use leakline_platform::machine::page_bytes;
use leakline_platform::memory::{Backing, MappingUsage, usage_by_mapping};
use leakline_recording::{Books, Memory, SiteId};
use pages::Pages;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The kernel's figures at one moment.
pub struct Look {
    pid: u32,
    regions: Vec<MappingUsage>,
}

/// The resident bytes of one region that have been put down to something.
#[derive(Clone, Default)]
struct Claims {
    large_blocks: u64,
    mappings: u64,
    /// The bytes of the program's mappings in which an allocator makes its blocks.
    arenas: u64,
}

impl Look {
    /// Takes a look. Gives nothing if the process has ended, or if its figures did not add up.
    pub fn at(pid: u32) -> Option<Look> {
        Some(Look { pid, regions: usage_by_mapping(pid)? })
    }

    /// The totals of the process, without leakline's own memory in it.
    pub fn books(&self) -> Books {
        let mut books = Books::default();
        for region in self.regions.iter().filter(|region| region.backing != Backing::Leakline) {
            books.resident += region.resident_bytes;
            books.anonymous += region.anonymous_bytes;
            books.private += region.private_bytes;
            books.swapped += region.swapped_bytes;
            if region.backing == Backing::SharedMemory {
                books.shared += region.resident_bytes.saturating_sub(region.anonymous_bytes);
            }
        }
        books
    }

    /// The same regions, with what is committed in the place of what is resident. Nothing if the system commits nothing.
    pub fn of_commit_size(&self) -> Option<Look> {
        let committed = self.regions.iter().filter(|region| region.is_committed).map(|region| MappingUsage {
            addresses: region.addresses.clone(),
            resident_bytes: region.addresses.end - region.addresses.start,
            ..*region
        });
        Some(Look { pid: self.pid, regions: committed.collect() }).filter(|look| !look.regions.is_empty())
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        let next = self.regions.get(self.regions.partition_point(|region| region.addresses.end <= address));
        next.is_some_and(|region| region.addresses.contains(&address))
    }

    /// Gives `claim` the index of each region that a range lies in, and its resident bytes there. Returns their sum.
    fn measure(&self, range: &Range<u64>, pages: &mut Pages, mut claim: impl FnMut(usize, u64)) -> u64 {
        let start = range.start / page_bytes() * page_bytes();
        let end = range.end.div_ceil(page_bytes()).saturating_mul(page_bytes());
        let first = self.regions.partition_point(|region| region.addresses.end <= start);
        let mut sum = 0;
        for (index, region) in (first..).zip(&self.regions[first..]).take_while(|(_, one)| one.addresses.start < end) {
            let resident = pages.resident(start.max(region.addresses.start)..end.min(region.addresses.end), region);
            claim(index, resident);
            sum += resident;
        }
        sum.min(range.end - range.start)
    }

    /// Splits the resident memory into its parts, and adds this look to the sites' curves.
    pub fn share_out(&self, blocks: &Blocks, mappings: &Mappings, sites: &Sites, curves: &mut Curves) -> Memory {
        let (mut pages, mut claims) = (Pages::new(self.pid), vec![Claims::default(); self.regions.len()]);
        let mut by_site = FxHashMap::<SiteId, Measured>::default();
        let mut note = |site: SiteId, range: &Range<u64>, resident: u64| {
            let found = by_site.entry(site).or_default();
            found.bytes = found.bytes.saturating_add(range.end - range.start);
            found.resident += resident;
        };
        let mut untouched_heap = 0u64;
        for (range, site) in blocks.large() {
            let resident = self.measure(&range, &mut pages, |region, bytes| claims[region].large_blocks += bytes);
            untouched_heap = untouched_heap.saturating_add(range.end - range.start - resident);
            note(site, &range, resident);
        }
        for (range, site) in mappings.ranges() {
            let resident = if blocks.extent.lies_in(&range) {
                // Its pages count at the sites of the blocks inside it, and must not count twice.
                self.measure(&range, &mut pages, |region, bytes| claims[region].arenas += bytes);
                0
            } else {
                self.measure(&range, &mut pages, |region, bytes| claims[region].mappings += bytes)
            };
            note(site, &range, resident);
        }
        curves.add(&by_site, sites);

        let mut memory = Memory::default();
        for (region, claims) in self.regions.iter().zip(&claims) {
            add(region, claims, &blocks.extent, &mut memory);
        }
        let heap = sites.heap_bytes().saturating_sub(untouched_heap).min(memory.allocator);
        Memory { heap, allocator: memory.allocator - heap, ..memory }
    }
}

/// Adds all of a region's resident bytes to the parts, once. The whole heap counts as the allocator's here.
fn add(region: &MappingUsage, claims: &Claims, extent: &Extent, memory: &mut Memory) {
    let resident = region.resident_bytes;
    match region.backing {
        Backing::Leakline => memory.leakline += resident,
        Backing::File => memory.files += resident,
        Backing::Anonymous | Backing::SharedMemory => {
            let mapped = resident.min(claims.mappings);
            let arenas = claims.arenas.max(extent.arenas_within(&region.addresses));
            let heap = (resident - mapped).min(claims.large_blocks + arenas);
            memory.allocator += heap;
            memory.mappings += mapped;
            memory.unexplained += resident - heap - mapped;
        }
    }
}
