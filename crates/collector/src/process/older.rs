//! What a process had before it was watched.
//!
//! Those objects are not known one by one. But a cache that replaces them seems to grow, since only its new entries are
//! seen. So the ends of unknown objects are counted, for the verdict to set against that growth.

use leakline_platform::process::{open_descriptors, thread_ids};
use leakline_recording::{self as recording, Memory, Resource};
use leakline_wire::Handle;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// A curve gets a new point each time that the logical clock has gone on by one part in this many.
const TIME_PARTS: u64 = 32;
/// The references to no more unknown objects than this are followed.
const MAX_RETAINED: usize = 1 << 16;

/// A sum at each of some times. The last point moves on.
#[derive(Default)]
struct Curve(Vec<(u64, u64)>);

impl Curve {
    fn add(&mut self, amount: u64, time: u64) {
        let point = (time, self.0.last().map_or(0, |&(_, sum)| sum).saturating_add(amount));
        match self.0[..] {
            [.., (before, _), ref mut last] if time - before <= time / TIME_PARTS => *last = point,
            _ => self.0.push(point),
        }
    }
}

#[derive(Default)]
pub struct Older {
    /// For each resource, how many older objects have ended.
    ended: BTreeMap<Resource, Curve>,
    /// For each thread's tally, the older block that has just ended there, whose size may follow.
    unmeasured: FxHashMap<usize, u64>,
    /// The older blocks whose sizes have come, and the least and the most that those add up to.
    measured: [Curve; 3],
    /// The references that have been taken to older objects, whose releases end nothing.
    retained: FxHashMap<Handle, u64>,
    /// Those that it still has of the ones from before.
    descriptors: BTreeSet<u64>,
    threads: BTreeSet<u64>,
    /// The resident bytes that no site had at the first look.
    resident_bytes: Option<u64>,
}

impl Older {
    /// For a process that has just joined.
    pub fn of(pid: u32) -> Older {
        let (descriptors, threads) = (open_descriptors(pid).unwrap_or_default(), thread_ids(pid).unwrap_or_default());
        Older { descriptors, threads, ..Older::default() }
    }

    pub fn end(&mut self, resource: Resource, time: u64) {
        self.ended.entry(resource).or_default().add(1, time);
    }

    pub fn end_block(&mut self, address: u64, tally: usize, time: u64) {
        self.end(Resource::Heap, time);
        self.unmeasured.insert(tally, address);
    }

    /// Takes in the size of any block that has just ended.
    pub fn measure(&mut self, address: u64, [least, most]: [u64; 2], tally: usize, time: u64) {
        if self.unmeasured.remove(&tally) == Some(address) {
            self.measured.iter_mut().zip([1, least, most]).for_each(|(curve, amount)| curve.add(amount, time));
        }
    }

    pub fn retain(&mut self, handle: Handle) {
        if self.retained.len() < MAX_RETAINED {
            *self.retained.entry(handle).or_default() += 1;
        }
    }

    pub fn release(&mut self, handle: Handle, time: u64) {
        match self.retained.get_mut(&handle) {
            Some(1) => _ = self.retained.remove(&handle),
            Some(references) => *references -= 1,
            None => handle.resource().into_iter().for_each(|resource| self.end(resource, time)),
        }
    }

    /// A number that is given out again was closed.
    pub fn note_opened(&mut self, descriptor: u64, time: u64) {
        if self.descriptors.remove(&descriptor) {
            self.end(Resource::Descriptor, time);
        }
    }

    /// Counts the descriptors and the threads that the kernel no longer lists.
    pub fn check(&mut self, pid: u32, time: u64) {
        let gone = |older: &mut BTreeSet<u64>, listed: Option<BTreeSet<u64>>| {
            let before = older.len();
            older.retain(|number| listed.as_ref().is_none_or(|listed| listed.contains(number)));
            before - older.len()
        };
        let descriptors = gone(&mut self.descriptors, open_descriptors(pid));
        let threads = gone(&mut self.threads, thread_ids(pid));
        (0..descriptors).for_each(|_| self.end(Resource::Descriptor, time));
        (0..threads).for_each(|_| self.end(Resource::Thread, time));
    }

    /// Sets apart what was there already. The heap's free room can't be told from older blocks, so what has come since
    /// under no site is all unexplained.
    pub fn set_apart(&mut self, memory: Memory) -> Memory {
        let unclaimed = memory.allocator + memory.unexplained;
        let older = unclaimed.min(*self.resident_bytes.get_or_insert(unclaimed));
        Memory { older, allocator: 0, unexplained: unclaimed - older, ..memory }
    }

    pub fn draft(&self) -> recording::Older {
        let ended = self.ended.iter().map(|(&resource, curve)| (resource, curve.0.clone())).collect();
        let [measured, least_bytes, most_bytes] = self.measured.each_ref().map(|curve| curve.0.clone());
        recording::Older { ended, measured, least_bytes, most_bytes }
    }
}
