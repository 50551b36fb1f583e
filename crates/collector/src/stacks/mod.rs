//! Stacks, before their symbols are resolved.
//!
//! Each thread has a [`shadow`] of its native and its Python stack, which the agent's changes keep up to date. A stack
//! is known by a hash of those, and is saved as a [`path`] only when it gets a site or a number. Its two parts are [`weave`]d
//! into one only if that site goes into a recording. A stack that keeps coming is [`numbered`].

mod numbered;
mod path;
mod shadow;
mod weave;

pub use numbered::Numbers;
pub use path::Path;
pub use shadow::{Shadows, Trunk};
pub use weave::Location;

use leakline_wire::frame::mix;
use leakline_wire::{Frame, PythonFrame};
use rustc_hash::FxHashMap;

/// A thread's two stacks at one moment. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Stack {
    native: Path,
    python: Path,
}

impl Stack {
    /// The outer part that a [`Trunk`] of it stands for.
    pub fn trunk(&self, trunk: Trunk) -> Stack {
        Stack { native: self.native.outermost(trunk.native.into()), python: self.python.outermost(trunk.python.into()) }
    }

    /// The common caller of two stacks that have this trunk.
    pub fn common(&self, other: &Stack, trunk: Trunk) -> Stack {
        let python = self.python.shared_with(&other.python, |word| PythonFrame(word).with_entry(false).0);
        // Where the Python stacks part, the native frames that they share are only the interpreter's.
        let is_same_line = python.len() == self.python.len().max(other.python.len());
        let native = if is_same_line { self.native.shared_with(&other.native, |word| word) } else { Path::default() };
        let longer = |shared: Path, least: Path| if shared.len() > least.len() { shared } else { least };
        let least = self.trunk(trunk);
        Stack { native: longer(native, least.native), python: longer(python, least.python) }
    }

    /// Whether it has no more frames than this trunk.
    pub fn is_within(&self, trunk: Trunk) -> bool {
        self.native.len() <= trunk.native.into() && self.python.len() <= trunk.python.into()
    }

    /// How many native frames it has, and how many of Python.
    pub fn depths(&self) -> (u16, u16) {
        (self.native.len() as u16, self.python.len() as u16)
    }

    pub fn depth(&self) -> usize {
        self.native.len() + self.python.len()
    }
}

/// An index into [`Stacks`]. The default is the empty stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackId(u32);

/// The stacks of one process at which something other than the heap was used. These are never folded.
#[derive(Clone, Default)]
pub struct Stacks {
    /// Each stack with its hash. The first has the id 1.
    saved: Vec<(u64, Stack)>,
    ids: FxHashMap<u64, StackId>,
}

impl Stacks {
    /// The id of the stack with this hash. If there is none yet, `save` gives the stack.
    pub fn id(&mut self, hash: u64, save: impl FnOnce() -> Stack) -> StackId {
        *self.ids.entry(hash).or_insert_with(|| {
            self.saved.push((hash, save()));
            StackId(self.saved.len() as u32)
        })
    }

    /// The stack that stands for a phase.
    pub fn of_phase(&mut self, number: u32) -> StackId {
        let frame = Frame::Phase(number).encode();
        self.id(mix(0, frame), || Stack { native: Path::default().extended([frame].into()), python: Path::default() })
    }

    fn saved(&self, id: StackId) -> Option<&(u64, Stack)> {
        self.saved.get(id.0.checked_sub(1)? as usize)
    }

    pub fn hash(&self, id: StackId) -> u64 {
        self.saved(id).map_or(0, |&(hash, _)| hash)
    }

    pub fn get(&self, id: StackId) -> Stack {
        self.saved(id).map(|(_, stack)| stack.clone()).unwrap_or_default()
    }
}
