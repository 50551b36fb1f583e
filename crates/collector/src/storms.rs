//! Lets the threads of a compiler leave out most stacks, and takes in the blocks that they have not sent.
//!
//! A *storm* is a flood of new stacks under one caller. During one, a thread may put its small blocks in the process's
//! [`Nursery`] in place of sending them, and the collector *adopts* those that are still there at its next read.

use crate::folding::StormGauge;
use crate::process::Process;
use crate::rings::Reader;
use leakline_wire::nursery::{Nursery, THREAD_TAGS, Young};
use leakline_wire::ring::Storm;
use std::time::Duration;

/// Threads that send this much between them are more than the collector should be asked to keep up with. They send
/// about a tenth as much once they skip.
const BUSY_WORDS_A_SECOND: f64 = 2e5;

/// Tells each thread how exact its stacks must be. `time` is how long the waiting words took to come.
///
/// A thread that makes the storm may skip stacks, unless it may go on to the user's loop before it hears otherwise. In
/// Python it can tell that by itself. Elsewhere it takes several busy ones, and the main thread is never among them.
pub fn tell_threads(process: &Process, readers: &mut [Reader], time: Duration) {
    let makers = readers.iter().filter(|reader| reader.source.gauge.made_storm_lately() && reader.words() > 0);
    let (count, words) = makers.fold((0, 0), |(count, words), reader| (count + 1, words + reader.words()));
    let is_parallel = count > 1 && words as f64 > BUSY_WORDS_A_SECOND * time.as_secs_f64();
    for Reader { source, tap, .. } in readers {
        let is_main = source.thread == u64::from(process.image.pid);
        let may_skip = match source.shadows.is_in_python() {
            true => source.gauge.makes_storm(),
            false => is_parallel && !is_main && source.gauge.made_storm_lately(),
        };
        if process.is_in_storm() {
            tap.set_storm(if may_skip { Storm::InThread } else { Storm::InProcess });
        } else {
            source.gauge = StormGauge::default();
            tap.set_storm(Storm::None);
        }
    }
}

fn nursery_of(readers: &[Reader]) -> Option<Nursery<'_>> {
    readers.iter().find_map(|reader| reader.tap.nursery())
}

/// The blocks in a process's nursery. They may be adopted once all that came before this call has been applied, which
/// includes the frees of whatever had their addresses before.
pub fn young_blocks(readers: &[Reader]) -> Vec<Young> {
    nursery_of(readers).map(|nursery| nursery.waiting()).unwrap_or_default()
}

/// Counts those of the blocks that have not been freed meanwhile, each in the fold of its thread's last skipped stack.
pub fn adopt(process: &mut Process, readers: &[Reader], blocks: &[Young]) {
    if blocks.is_empty() {
        return;
    }
    let Some(nursery) = nursery_of(readers) else { return };
    let mut folds = [None; THREAD_TAGS as usize];
    for Reader { source, .. } in readers {
        let fold = &mut folds[(source.thread % THREAD_TAGS) as usize];
        *fold = source.fold_of_skipped.or(*fold);
    }
    let any_fold = folds.iter().flatten().next().copied();
    for &young in blocks {
        if let Some(fold) = folds[young.thread_tag() as usize].or(any_fold)
            && nursery.take(young)
        {
            process.adopt((young.address(), young.bytes()), fold);
        }
    }
}
