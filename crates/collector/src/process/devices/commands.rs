//! The commands in flight on each queue.

use super::objects::{ObjectId, Objects};
use crate::process::sites::{Booking, Sites};
use leakline_recording::{Amount, SiteId};
use leakline_wire::{CommandFlags, Handle};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::btree_map::{BTreeMap, Entry};

struct Command {
    booking: Booking,
    held: Vec<ObjectId>,
    unordered: bool,
    ties: Ties,
}

/// A command's own event and those that it waits for, each by its birth among the objects.
pub struct Ties {
    pub event: Option<u64>,
    pub awaited: Vec<u64>,
}

#[derive(Default)]
pub struct Commands {
    /// Each queue's commands, by their rising numbers.
    queues: FxHashMap<Handle, BTreeMap<u64, Command>>,
    queue_of: FxHashMap<u64, Handle>,
}

impl Commands {
    pub fn enqueue(
        &mut self,
        queue: Handle,
        number: u64,
        flags: CommandFlags,
        site: SiteId,
        (held, ties): (Vec<ObjectId>, Ties),
        sites: &mut Sites,
    ) {
        let waiting = self.queues.entry(queue).or_default();
        let booking = sites.add(site, Amount::one(0));
        waiting.insert(number, Command { booking, held, unordered: flags.unordered, ties });
        self.queue_of.insert(number, queue);
        sites[site].launches |= flags.launch;
        sites[site].queue_depth = sites[site].queue_depth.max(waiting.len() as u64);
    }

    /// A command has ended, and in a queue that keeps its order, so have those before it.
    pub fn complete(&mut self, number: u64, objects: &mut Objects, sites: &mut Sites) {
        let Some(waiting) = self.queue_of.get(&number).and_then(|queue| self.queues.get_mut(queue)) else { return };
        let first = if waiting.get(&number).is_some_and(|command| command.unordered) { number } else { 0 };
        while let Some((&next, _)) = waiting.range(first..=number).next() {
            self.queue_of.remove(&next);
            waiting.remove(&next).into_iter().for_each(|command| command.end(objects, sites));
        }
    }

    /// The event with this birth has failed. So has each command that waits for it or for another that fails, and in a
    /// queue that keeps its order, each after such a one.
    pub fn abort(&mut self, event: u64, objects: &mut Objects, sites: &mut Sites) {
        let mut in_order: Vec<(u64, Handle)> = self.queue_of.iter().map(|(&number, &queue)| (number, queue)).collect();
        in_order.sort_unstable_by_key(|&(number, _)| number);
        let (mut failed_events, mut failed_queues) = (FxHashSet::from_iter([event]), FxHashSet::default());
        for (number, queue) in in_order {
            let Some(Entry::Occupied(entry)) = self.queues.get_mut(&queue).map(|all| all.entry(number)) else {
                continue;
            };
            let Command { ties, unordered, .. } = entry.get();
            if failed_queues.contains(&queue) || ties.awaited.iter().any(|event| failed_events.contains(event)) {
                failed_events.extend(ties.event);
                failed_queues.extend((!unordered).then_some(queue));
                self.queue_of.remove(&number);
                entry.remove().end(objects, sites);
            }
        }
    }

    pub fn finish(&mut self, queue: Handle, objects: &mut Objects, sites: &mut Sites) {
        for (number, command) in self.queues.remove(&queue).unwrap_or_default() {
            self.queue_of.remove(&number);
            command.end(objects, sites);
        }
    }
}

impl Command {
    fn end(self, objects: &mut Objects, sites: &mut Sites) {
        sites.remove(self.booking, Amount::one(0));
        objects.let_go(self.held, sites);
    }
}
