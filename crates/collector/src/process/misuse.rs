//! Calls that broke a rule, and the recently released handles that it takes to notice them.

use crate::stacks::StackId;
use leakline_recording::{MisuseKind, Resource};
use leakline_wire::Handle;
use rustc_hash::FxHashMap;

/// Between this many and twice this many released handles are remembered.
const GRAVES: usize = 1 << 15;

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
    /// The newer, then the older.
    graves: [FxHashMap<Handle, Life>; 2],
    doubted: bool,
}

impl Misuses {
    /// The program can make objects unseen, so a released handle may be alive again. Nothing is said about those.
    pub fn doubt_handles(&mut self) {
        self.doubted = true;
    }

    pub fn bury(&mut self, handle: Handle, life: Life) {
        if self.graves[0].len() >= GRAVES {
            self.graves.swap(0, 1);
            self.graves[0].clear();
        }
        self.graves[0].insert(handle, life);
    }

    pub fn revive(&mut self, handle: Handle) {
        self.graves.iter_mut().for_each(|graves| _ = graves.remove(&handle));
    }

    pub fn grave(&self, handle: Handle) -> Option<Life> {
        self.graves.iter().find_map(|graves| graves.get(&handle)).copied()
    }

    /// Notes a call on an object that the program had released.
    pub fn dead(&mut self, kind: MisuseKind, handle: Handle, stack: StackId, life: Life) {
        if !self.doubted {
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
