//! The commands in flight on each queue.

use super::objects::{ObjectId, Objects};
use super::sites::{Booking, Sites};
use leakline_recording::{Amount, SiteId};
use leakline_wire::{CommandFlags, Handle};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

struct Command {
    booking: Booking,
    held: Vec<ObjectId>,
    unordered: bool,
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
        held: Vec<ObjectId>,
        sites: &mut Sites,
    ) {
        let waiting = self.queues.entry(queue).or_default();
        let booking = sites.add(site, Amount::one(0));
        waiting.insert(number, Command { booking, held, unordered: flags.unordered });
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
