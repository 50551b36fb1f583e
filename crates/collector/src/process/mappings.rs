//! The live mappings, in whole pages. Unmapping a mapping's middle leaves two, which count as one.

use super::sites::{Booking, Place, Sites};
use crate::census::Live;
use leakline_platform::machine::page_bytes;
use leakline_recording::{Amount, SiteId};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What is left of a mapping in one run of pages.
struct Piece {
    end: u64,
    /// Shared by the pieces of one mapping.
    booking: Arc<Booking>,
}

/// The pieces, by the address at which each starts.
#[derive(Default)]
pub struct Mappings(BTreeMap<u64, Piece>);

fn end_of(address: u64, bytes: u64) -> u64 {
    address.saturating_add(bytes.div_ceil(page_bytes()).saturating_mul(page_bytes()))
}

/// The addresses of the whole pages under a range.
pub fn pages(address: u64, bytes: u64) -> Range<u64> {
    address..end_of(address, bytes)
}

/// What each site loses when a range is taken out.
pub type Cut = Vec<(Booking, Amount)>;

impl Mappings {
    /// Counts a new mapping, which replaces whatever lay there.
    pub fn map(&mut self, address: u64, bytes: u64, site: SiteId, sites: &mut Sites) {
        self.unmap(address, bytes, sites);
        let end = end_of(address, bytes);
        self.0.insert(address, Piece { end, booking: sites.add(site, Amount::one(end - address)).into() });
    }

    pub fn unmap(&mut self, address: u64, bytes: u64, sites: &mut Sites) {
        for (booking, amount) in self.cut(address, bytes) {
            sites.remove(booking, amount);
        }
    }

    /// The mapping that starts at this address.
    pub fn starting_at(&self, address: u64) -> Option<Range<u64>> {
        self.0.get(&address).map(|piece| address..piece.end)
    }

    /// Puts what was cut out at a new place. A range that was not seen being mapped is not followed there.
    pub fn remap(&mut self, mut old: Cut, address: u64, bytes: u64, place: Place, sites: &mut Sites) {
        let Some(last) = old.pop() else { return self.unmap(address, bytes, sites) };
        for (booking, amount) in old {
            sites.remove(booking, amount);
        }
        self.unmap(address, bytes, sites);
        let end = end_of(address, bytes);
        let site = sites.find(place, sites[last.0.site].traits.resource);
        self.0.insert(address, Piece { end, booking: sites.replace(last, site, Amount::one(end - address)).into() });
    }

    pub fn all(&self) -> impl Iterator<Item = Live> {
        self.0.iter().map(|(&start, piece)| Live::new(start, piece.end - start, piece.booking.site))
    }

    /// The addresses and the site of each piece.
    pub fn ranges(&self) -> impl Iterator<Item = (Range<u64>, SiteId)> {
        self.0.iter().map(|(&start, piece)| (start..piece.end, piece.booking.site))
    }

    /// Takes a range out of the table, and leaves it counted at its sites.
    pub fn cut(&mut self, start: u64, bytes: u64) -> Cut {
        let (end, mut lost) = (end_of(start, bytes), Vec::new());
        while let Some((&first, _)) =
            self.0.range(..end).next_back().filter(|(_, piece)| piece.end > start && end > start)
        {
            let Some(piece) = self.0.remove(&first) else { break };
            // What lies before and after the range stays.
            for (from, to) in [(first, start), (end, piece.end)] {
                if from < to {
                    self.0.insert(from, Piece { end: to, booking: piece.booking.clone() });
                }
            }
            // A mapping ends with its last piece.
            let objects = u64::from(Arc::strong_count(&piece.booking) == 1);
            lost.push((*piece.booking, Amount { objects, bytes: piece.end.min(end) - first.max(start) }));
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Resource;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_table_of_pages(steps in prop::collection::vec((any::<bool>(), 0usize..40, 1usize..12), 1..40)) {
            let (mut mappings, mut sites, mut pages) = (Mappings::default(), Sites::default(), [None; 64]);
            let site = sites.find(Place::default(), Resource::Mmap);
            for (number, (maps, start, count)) in steps.into_iter().enumerate() {
                let (address, bytes) = (start as u64 * page_bytes(), count as u64 * page_bytes() - 100);
                if maps { mappings.map(address, bytes, site, &mut sites) } else { mappings.unmap(address, bytes, &mut sites) }
                pages[start..start + count].fill(maps.then_some(number));
                let objects = pages.iter().flatten().collect::<std::collections::BTreeSet<_>>().len() as u64;
                prop_assert_eq!(sites[site].series.live(), Amount { objects, bytes: pages.iter().flatten().count() as u64 * page_bytes() });
            }
        }
    }
}
