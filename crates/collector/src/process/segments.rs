//! Named shared memory that the process made and has let go of. It takes up memory until someone unlinks it.
//!
//! While a segment is open or mapped, its descriptor or its mapping stands for it. Any process may unlink it, so the
//! file system says whether it is still there.

use super::sites::{Booking, Place, Sites};
use leakline_platform::files::allocated_bytes;
use leakline_platform::shared_memory::segment_path;
use leakline_recording::{Amount, Resource};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

/// With each segment that is left, so many older ones are checked. So unlinked ones never pile up between looks.
const CHECKED_WITH_EACH: usize = 2;

/// A segment that the process has open or mapped.
struct InUse {
    path: PathBuf,
    /// Where it was made.
    place: Place,
}

/// A segment that the process has let go of, and that nobody has unlinked.
struct Left {
    path: PathBuf,
    booking: Booking,
    amount: Amount,
}

#[derive(Default)]
pub struct Segments {
    by_descriptor: BTreeMap<u64, Arc<InUse>>,
    /// The mapped segments, by the start of each mapping.
    by_address: BTreeMap<u64, Arc<InUse>>,
    /// The one that was checked longest ago is first.
    left: VecDeque<Left>,
    left_paths: BTreeSet<PathBuf>,
    /// Those of processes that have ended. They have no site here, and count only in [`Segments::filled_bytes`].
    adopted: BTreeSet<PathBuf>,
}

impl Segments {
    /// Notes that the process has made a segment, with the `name` that it gave the system.
    pub fn create(&mut self, descriptor: u64, name: &str, place: Place) {
        let path = segment_path(name);
        self.by_descriptor.insert(descriptor, InUse { path, place }.into());
    }

    /// Notes a mapping, if its descriptor is a segment's.
    pub fn map(&mut self, descriptor: u64, address: u64) {
        if let Some(segment) = self.by_descriptor.get(&descriptor) {
            self.by_address.insert(address, Arc::clone(segment));
        }
    }

    pub fn close(&mut self, descriptors: RangeInclusive<u64>, sites: &mut Sites) {
        for segment in end_uses(&mut self.by_descriptor, descriptors) {
            self.leave(segment, sites);
        }
    }

    pub fn unmap(&mut self, address: u64, bytes: u64, sites: &mut Sites) {
        let addresses = address..=address.saturating_add(bytes.saturating_sub(1));
        for segment in end_uses(&mut self.by_address, addresses) {
            self.leave(segment, sites);
        }
    }

    /// Drops all that have been unlinked.
    pub fn check(&mut self, sites: &mut Sites) {
        self.check_some(self.left.len(), sites);
    }

    /// Takes over the segments of a process that has ended, since they outlive it.
    pub fn adopt(&mut self, of_ended: &Segments) {
        self.adopted.extend(of_ended.paths().into_iter().cloned());
    }

    /// The memory that all of them take now. Unlike a site's bytes, this follows a segment that grows.
    pub fn filled_bytes(&mut self) -> u64 {
        self.adopted.retain(|path| path.exists());
        self.paths().into_iter().filter_map(|path| allocated_bytes(path)).sum()
    }

    fn paths(&self) -> BTreeSet<&PathBuf> {
        let in_use = self.by_descriptor.values().chain(self.by_address.values()).map(|segment| &segment.path);
        in_use.chain(&self.left_paths).chain(&self.adopted).collect()
    }

    /// Counts a segment at its site, since neither a descriptor nor a mapping stands for it any more.
    fn leave(&mut self, InUse { path, place }: InUse, sites: &mut Sites) {
        self.check_some(CHECKED_WITH_EACH, sites);
        // A program may open one name again and again.
        if let Ok(file) = path.metadata()
            && self.left_paths.insert(path.clone())
        {
            let (site, amount) = (sites.find(place, Resource::FileMapping), Amount::one(file.len()));
            self.left.push_back(Left { path, booking: sites.add(site, amount), amount });
        }
    }

    fn check_some(&mut self, count: usize, sites: &mut Sites) {
        for _ in 0..count {
            let Some(segment) = self.left.pop_front() else { return };
            if segment.path.exists() {
                self.left.push_back(segment);
            } else {
                self.left_paths.remove(&segment.path);
                sites.remove(segment.booking, segment.amount);
            }
        }
    }
}

/// Ends the uses with these keys, and returns the segments that have no other.
fn end_uses(uses: &mut BTreeMap<u64, Arc<InUse>>, keys: RangeInclusive<u64>) -> Vec<InUse> {
    if keys.is_empty() {
        return Vec::new();
    }
    let ended: Vec<u64> = uses.range(keys).map(|(&key, _)| key).collect();
    ended.into_iter().filter_map(|key| Arc::into_inner(uses.remove(&key)?)).collect()
}
