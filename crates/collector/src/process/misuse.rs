//! Calls that broke a rule, and the recently released handles that it takes to notice them.

use crate::stacks::StackId;
use leakline_recording::{MisuseKind, Resource};
use leakline_wire::{Handle, Trait};
use rustc_hash::FxHashMap;

/// Between this many and twice this many released handles are remembered.
const REMEMBERED: usize = 1 << 15;

/// Where an object was made and where the program let go of it.
#[derive(Clone, Copy, Default)]
pub struct Life {
    pub created: StackId,
    pub released: StackId,
}

/// Calls from one stack that broke one rule.
#[derive(Clone)]
pub struct Seen {
    pub kind: MisuseKind,
    pub resource: Resource,
    pub stack: StackId,
    pub count: u64,
    pub created: StackId,
    pub other: StackId,
}

#[derive(Default)]
pub struct Misuses {
    pub seen: Vec<Seen>,
    places: FxHashMap<(MisuseKind, Resource, StackId), usize>,
    /// The released handles, in two generations: the newer, then the older.
    released: [FxHashMap<Handle, Life>; 2],
    doubted: bool,
    are_numbers_doubted: bool,
}

impl Misuses {
    /// The program can make objects unseen, so a released handle may be alive again. Nothing is said about those.
    pub fn doubt_handles(&mut self) {
        self.doubted = true;
    }

    /// The same for handles that are small numbers. Which older contexts share those is not known.
    pub fn doubt_numbers(&mut self) {
        self.are_numbers_doubted = true;
    }

    /// Notes that the object with this handle has ended.
    pub fn remember(&mut self, handle: Handle, life: Life) {
        if self.released[0].len() >= REMEMBERED {
            self.released.swap(0, 1);
            self.released[0].clear();
        }
        self.released[0].insert(handle, life);
    }

    /// Notes that a handle may stand for a live object again.
    pub fn forget(&mut self, handle: Handle) {
        self.released.iter_mut().for_each(|lives| _ = lives.remove(&handle));
    }

    /// The life of the ended object that had this handle, if it is remembered.
    pub fn life_of(&self, handle: Handle) -> Option<Life> {
        self.released.iter().find_map(|lives| lives.get(&handle)).copied()
    }

    /// Notes a call on an object that the program had released.
    pub fn note_released(&mut self, kind: MisuseKind, handle: Handle, stack: StackId, life: Life) {
        if !(self.doubted || self.are_numbers_doubted && handle.has(Trait::Numbered)) {
            self.note(kind, handle, stack, life.created, life.released);
        }
    }

    pub fn note(&mut self, kind: MisuseKind, handle: Handle, stack: StackId, created: StackId, other: StackId) {
        let Some(resource) = handle.resource() else { return };
        let index = *self.places.entry((kind, resource, stack)).or_insert_with(|| {
            self.seen.push(Seen { kind, resource, stack, count: 0, created, other });
            self.seen.len() - 1
        });
        self.seen[index].count += 1;
    }
}
