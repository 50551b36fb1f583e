//! How a device object is named in events.

use leakline_model::{Resource, Trait};

/// A device object's handle together with its resource, since handles of different kinds can be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(crate) u64);

impl Handle {
    /// No object.
    pub const NONE: Handle = Handle(0);
    const VALUE_BITS: u32 = 56;

    /// Tags the handle that the API knows. A null handle is [`Handle::NONE`].
    pub const fn new(resource: Resource, value: u64) -> Handle {
        if value == 0 {
            return Handle::NONE;
        }
        Handle((resource as u64) << Self::VALUE_BITS | value & ((1 << Self::VALUE_BITS) - 1))
    }

    /// Reads back [`Handle::word`].
    pub const fn from_word(word: u64) -> Handle {
        Handle(word)
    }

    /// The form in which lists of handles travel.
    pub const fn word(self) -> u64 {
        self.0
    }

    /// The handle as the API knows it.
    pub const fn value(self) -> u64 {
        self.0 & ((1 << Self::VALUE_BITS) - 1)
    }

    /// Whether it names an object of a kind with this trait.
    pub fn has(self, wanted: Trait) -> bool {
        self.resource().is_some_and(|kind| kind.has(wanted))
    }

    /// What kind of object this names, if any.
    pub fn resource(self) -> Option<Resource> {
        Resource::ALL.get((self.0 >> Self::VALUE_BITS) as usize).copied().filter(|_| self != Handle::NONE)
    }
}
