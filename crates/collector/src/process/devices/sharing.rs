//! Streams and queues that several threads take turns on.

use crate::stacks::StackId;
use leakline_recording::Resource;
use leakline_wire::Handle;
use rustc_hash::FxHashMap;

const MAX_PAIRS: usize = 64;

/// A thread, and where it last used the stream.
type Turn = (u64, StackId);

#[derive(Default)]
pub struct Sharing {
    /// The last user of each stream, and the thread before it.
    last: FxHashMap<Handle, (Turn, u64)>,
    /// How often a thread came back to a stream after another, by the two stacks.
    pub turns: FxHashMap<(Resource, [StackId; 2]), u64>,
}

impl Sharing {
    pub fn submit(&mut self, stream: Handle, now: Turn) {
        let Some(resource) = stream.resource() else { return };
        let (last, before) = self.last.entry(stream).or_insert((now, 0));
        if last.0 != now.0 {
            // Handing a stream over for good is not sharing it.
            let key = (resource, [last.1, now.1]);
            if *before == now.0 && (self.turns.len() < MAX_PAIRS || self.turns.contains_key(&key)) {
                *self.turns.entry(key).or_default() += 1;
            }
            *before = last.0;
        }
        *last = now;
    }

    pub fn forget(&mut self, stream: Handle) {
        self.last.remove(&stream);
    }
}
