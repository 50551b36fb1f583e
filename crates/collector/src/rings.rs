//! Merges the rings into one history, epoch by epoch, as [`leakline_wire::order`] describes.

use crate::process::{Process, Source};
use crate::shared::{Mapped, Shared};
use crate::stacks::Stacks;
use leakline_recording::Gap;
use leakline_wire::session::{Image, Slot};
use leakline_wire::{Event, Record};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::atomic::Ordering::Acquire;

#[derive(Default)]
pub struct Rings {
    states: Vec<State>,
    last_fence: u64,
    /// The program has written over the header, so it can't be known whose the rings are or in what order they go.
    pub is_damaged: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Free,
    Open(Box<Reader>),
    /// Its image has been buried, and the ring could not be recycled.
    Spent(Image),
}

struct Reader {
    image: Image,
    mapped: Mapped,
    position: u64,
    /// Words taken from the ring, of which the first `done` have been applied.
    words: Vec<u64>,
    done: usize,
    epoch: u64,
    source: Source,
}

impl Rings {
    pub fn read(&mut self, shared: &Shared, processes: &mut BTreeMap<u32, Process>, stacks: &mut Stacks) {
        let fence = shared.header().clock.fence();
        let slots = shared.header().slots();
        let is_taken =
            |(slot, state): (&Slot, &State)| matches!(state, State::Open(reader) if slot.owner() != Some(reader.image));
        self.is_damaged |= !shared.is_intact()
            || fence <= std::mem::replace(&mut self.last_fence, fence)
            || slots.len() < self.states.len()
            || slots.iter().zip(&self.states).any(is_taken);
        if self.is_damaged {
            return shared.close();
        }
        self.states.resize_with(self.states.len().max(slots.len()), State::default);
        let mut ready = BinaryHeap::new();
        for (index, (slot, state)) in slots.iter().zip(&mut self.states).enumerate() {
            let image = match (&*state, slot.owner()) {
                (State::Open(reader), _) => reader.image,
                (State::Spent(spent), Some(image)) if *spent == image => continue,
                (_, Some(image)) => image,
                (_, None) => continue,
            };
            let process = processes.entry(image.number).or_insert_with(|| Process::new(image, shared.heap));
            crate::gaps_of(slot.gaps.load(Acquire)).for_each(|gap| process.note(gap));
            if !matches!(state, State::Open(_)) {
                let Ok(mapped) = shared.map(index) else {
                    // Its writer would wait for ever on a ring that can't be read.
                    process.note(Gap::LostEvents);
                    shared.close();
                    continue;
                };
                let source = Source::default();
                *state = State::Open(Box::new(Reader {
                    image,
                    mapped,
                    position: 0,
                    words: Vec::new(),
                    done: 0,
                    epoch: 0,
                    source,
                }));
            }
            let State::Open(reader) = state else { continue };
            if reader.mapped.ring().drain(&mut reader.position, &mut reader.words).is_err() {
                process.note(Gap::Damaged);
            }
            if !reader.words.is_empty() {
                ready.push(Reverse((reader.epoch, index)));
            }
        }
        while let Some(Reverse((_, index))) = ready.pop() {
            let State::Open(reader) = &mut self.states[index] else { continue };
            let Some(process) = processes.get_mut(&reader.image.number) else { continue };
            let limit = ready.peek().map_or(fence, |&Reverse((next, _))| fence.min(next.saturating_add(1)));
            reader.apply(limit, process, stacks);
            if reader.epoch < fence && reader.done < reader.words.len() {
                ready.push(Reverse((reader.epoch, index)));
                continue;
            }
            reader.words.drain(..std::mem::take(&mut reader.done));
            // An epoch waits for one fence at most. One that lies further ahead was never given out.
            if reader.epoch > fence.saturating_add(1 << 32) {
                process.note(Gap::Damaged);
                reader.epoch = 0;
            }
        }
    }

    /// Frees the rings of an image that has ended.
    pub fn give_back(&mut self, shared: &Shared, image: Image) {
        for (index, state) in self.states.iter_mut().enumerate() {
            if matches!(state, State::Open(reader) if reader.image == image) {
                *state = State::Spent(image);
                shared.recycle(index);
            }
        }
    }
}

impl Reader {
    /// Applies the records of the epochs below `limit`.
    fn apply(&mut self, limit: u64, process: &mut Process, stacks: &mut Stacks) {
        let mut rest = &self.words[self.done..];
        process.sites.sweep = self.source.sweep;
        while self.epoch < limit && !rest.is_empty() {
            let Some(record) = Record::decode(rest) else {
                process.note(Gap::Damaged);
                rest = &[];
                break;
            };
            rest = &rest[record.words..];
            match record.event {
                Event::Epoch { epoch } => self.epoch = epoch,
                Event::Alloc { address, bytes } => {
                    // Many blocks are freed before anything else happens, and need no place in the table.
                    let free = Record::decode_free(rest).filter(|&(freed, _)| freed == address);
                    rest = &rest[free.map_or(0, |(_, words)| words)..];
                    process.allocate((address, bytes), free.is_some(), record.stack, &mut self.source, stacks);
                }
                _ => process.apply(record, &mut self.source, stacks),
            }
        }
        self.done = self.words.len() - rest.len();
    }
}
