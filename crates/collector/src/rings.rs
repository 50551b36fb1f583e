//! Merges each process's rings into one history, epoch by epoch, as [`leakline_wire::order`] describes.
//!
//! Processes have nothing in common, so when several are busy they are read side by side.

use crate::process::{Process, Source};
use crate::shared::Shared;
use crate::storms;
use crate::taps::{Chunks, Tap, Taps};
use leakline_platform::threads;
use leakline_recording::Gap;
use leakline_wire::nursery::Young;
use leakline_wire::session::{Image, Slot};
use leakline_wire::{Event, Record, ring};
use rayon::ThreadPool;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

/// A thread or a process is busy if so many of its words wait at one read.
const BUSY_WORDS: usize = ring::WORDS / 8;

/// No epoch that was really given out lies this far past the fence.
const MAX_EPOCHS_AHEAD: u64 = 1 << 32;

/// The reading side of all the rings of a run.
#[derive(Default)]
pub struct Rings {
    /// The state of each slot of the shared memory.
    states: Vec<State>,
    /// The readers of each image, by its number.
    readers: BTreeMap<u32, Vec<Reader>>,
    taps: Taps,
    /// The threads that read other processes beside the busiest. They are started when they are first needed.
    threads: OnceCell<Option<ThreadPool>>,
    last_fence: u64,
    last_read: Option<Instant>,
    /// The program has written over the header, so it can't be known whose the rings are or in what order they go.
    pub is_damaged: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Free,
    Open(Image),
    /// Its image has ended. If the ring could not be recycled, the slot still names that image, and must not be read.
    Spent(Image),
}

/// The collector's side of one ring.
pub struct Reader {
    slot: usize,
    pub tap: Arc<Tap>,
    has_been_busy: bool,
    /// What has been taken from the ring, and waits to be applied.
    chunks: Chunks,
    /// How many words of the first chunk have been applied.
    done: usize,
    /// The epoch that its next record belongs to.
    epoch: u64,
    pub source: Source,
}

impl Rings {
    /// Applies all that the program has written up to now. `new` makes the process for an image that was not known.
    pub fn read(&mut self, shared: &Shared, processes: &mut BTreeMap<u32, Process>, new: impl Fn(Image) -> Process) {
        // The nurseries are read before the fence goes up, so that all that came before their blocks is applied first.
        let young: BTreeMap<u32, Vec<Young>> =
            self.readers.iter().map(|(&image, readers)| (image, storms::young_blocks(readers))).collect();
        let fence = shared.header().clock.fence();
        let slots = shared.header().slots();
        self.is_damaged |= !shared.is_intact() || !self.is_consistent(fence, slots);
        self.last_fence = fence;
        if self.is_damaged {
            return shared.close();
        }
        self.open_new(shared, slots, processes, new);

        let since_last = self.last_read.replace(Instant::now()).map_or(Duration::ZERO, |last| last.elapsed());
        let mut to_apply = Vec::new();
        for process in processes.values_mut() {
            let Some(mut readers) = self.readers.remove(&process.image.number) else { continue };
            for reader in &mut readers {
                crate::gaps_of(slots[reader.slot].gaps.load(Acquire)).for_each(|gap| process.note(gap));
                if reader.tap.drain(&mut reader.chunks).is_err() {
                    process.note(Gap::Damaged);
                }
                if reader.words() >= BUSY_WORDS && !std::mem::replace(&mut reader.has_been_busy, true) {
                    self.taps.look_after(&reader.tap, shared.header());
                }
            }
            storms::tell_threads(process, &mut readers, since_last);
            to_apply.push((process, readers));
        }
        // The busiest stays on this thread, whose core has its tables at hand.
        let words = |readers: &[Reader]| readers.iter().map(Reader::words).sum::<usize>();
        to_apply.sort_by_cached_key(|(_, readers)| Reverse(words(readers)));
        let apply_one = |(process, readers): &mut (&mut Process, Vec<Reader>)| {
            apply(process, readers, fence);
            storms::adopt(process, readers, young.get(&process.image.number).map_or(&[], Vec::as_slice));
        };
        let are_several_busy = to_apply.get(1).is_some_and(|(_, readers)| words(readers) >= BUSY_WORDS);
        let pool = if are_several_busy { self.threads.get_or_init(|| threads::pool(0)).as_ref() } else { None };
        match pool {
            Some(threads) => {
                let (busiest, others) = to_apply.split_at_mut(1);
                threads.in_place_scope(|scope| {
                    scope.spawn(|_| others.into_par_iter().for_each(apply_one));
                    busiest.iter_mut().for_each(apply_one);
                })
            }
            None => to_apply.iter_mut().for_each(apply_one),
        }
        self.readers.extend(to_apply.into_iter().map(|(process, readers)| (process.image.number, readers)));
    }

    /// Whether the header follows from what it was at the last read: the clock has gone on, and no open ring has
    /// vanished or changed its owner.
    fn is_consistent(&self, fence: u64, slots: &[Slot]) -> bool {
        let has_changed_owner =
            |(slot, state): (&Slot, &State)| matches!(*state, State::Open(image) if slot.owner() != Some(image));
        fence > self.last_fence
            && slots.len() >= self.states.len()
            && !slots.iter().zip(&self.states).any(has_changed_owner)
    }

    /// Opens the rings that have been claimed since the last time.
    fn open_new(
        &mut self,
        shared: &Shared,
        slots: &[Slot],
        processes: &mut BTreeMap<u32, Process>,
        new: impl Fn(Image) -> Process,
    ) {
        self.states.resize(slots.len(), State::Free);
        for (index, (slot, state)) in slots.iter().zip(&mut self.states).enumerate() {
            let image = match (*state, slot.owner()) {
                (State::Open(_), _) | (_, None) => continue,
                (State::Spent(spent), Some(image)) if spent == image => continue,
                (_, Some(image)) => image,
            };
            let process = processes.entry(image.number).or_insert_with(|| new(image));
            let Ok(mapped) = shared.map(index) else {
                // Its writer would wait for ever on a ring that can't be read.
                process.note(Gap::LostEvents);
                shared.close();
                continue;
            };
            *state = State::Open(image);
            self.readers.entry(image.number).or_default().push(Reader {
                slot: index,
                tap: self.taps.open(mapped),
                has_been_busy: false,
                chunks: Chunks::new(),
                done: 0,
                epoch: 0,
                source: Source::default(),
            });
        }
    }

    /// The slots of an image's rings.
    pub fn slots_of(&self, image: u32) -> impl Iterator<Item = usize> {
        self.readers.get(&image).into_iter().flatten().map(|reader| reader.slot)
    }

    /// Frees the rings of an image that has ended.
    pub fn give_back(&mut self, shared: &Shared, image: Image) {
        for reader in self.readers.remove(&image.number).unwrap_or_default() {
            reader.tap.close();
            self.states[reader.slot] = State::Spent(image);
            shared.recycle(reader.slot);
        }
    }
}

/// Applies the records of the epochs below `fence`, in their order.
fn apply(process: &mut Process, readers: &mut [Reader], fence: u64) {
    let waiting = readers.iter().enumerate().filter(|(_, reader)| !reader.chunks.is_empty());
    let mut ready: BinaryHeap<_> = waiting.map(|(index, reader)| Reverse((reader.epoch, index))).collect();
    while let Some(Reverse((_, index))) = ready.pop() {
        // The earliest reader goes on until another has an earlier epoch than its own.
        let limit = ready.peek().map_or(fence, |&Reverse((next, _))| fence.min(next.saturating_add(1)));
        readers[index].apply(limit, process);
        if process.sites.is_crowded() {
            process.make_room(readers.iter_mut().map(|reader| &mut reader.source));
        }
        let reader = &mut readers[index];
        if reader.epoch < fence && !reader.chunks.is_empty() {
            ready.push(Reverse((reader.epoch, index)));
            continue;
        }
        // An epoch waits for one fence at most. One that lies further ahead was never given out.
        if reader.epoch > fence.saturating_add(MAX_EPOCHS_AHEAD) {
            process.note(Gap::Damaged);
            reader.epoch = 0;
        }
    }
}

impl Reader {
    /// How many words wait to be applied.
    pub fn words(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum::<usize>() - self.done
    }

    /// Applies the first chunk's records of the epochs below `limit`, or fewer if the sites become crowded.
    fn apply(&mut self, limit: u64, process: &mut Process) {
        let Some(chunk) = self.chunks.front() else { return };
        let mut rest = &chunk[self.done..];
        process.sites.sweep = self.source.sweep;
        while self.epoch < limit {
            rest = apply_blocks(rest, process, &mut self.source);
            if rest.is_empty() || process.sites.is_crowded() {
                break;
            }
            let Some(record) = Record::decode(rest) else {
                process.note(Gap::Damaged);
                rest = &[];
                break;
            };
            rest = &rest[record.words..];
            match record.event {
                Event::Epoch { epoch } => self.epoch = epoch,
                _ => process.apply(record, &mut self.source),
            }
        }
        self.done = chunk.len() - rest.len();
        if rest.is_empty() {
            self.chunks.pop_front();
            self.done = 0;
        }
    }
}

/// Applies records for as long as they make and free heap blocks, and the sites have room. Returns the rest.
#[inline(never)]
fn apply_blocks<'a>(mut words: &'a [u64], process: &mut Process, source: &mut Source) -> &'a [u64] {
    loop {
        if let Some((address, length)) = Record::decode_free(words) {
            words = &words[length..];
            process.free(address, source);
        } else if let Some((block @ (address, _), stack, length)) = Record::decode_alloc(words) {
            // Many blocks are freed before anything else happens, and need no place in the table.
            let free = Record::decode_free(&words[length..]).filter(|&(freed, _)| freed == address);
            words = &words[length + free.map_or(0, |(_, length)| length)..];
            process.allocate(block, free.is_some(), stack, source);
            if process.sites.is_crowded() {
                return words;
            }
        } else {
            return words;
        }
    }
}
