//! What went unseen. It is told by bits in the shared memory, which can be set even when no ring can be had.

use leakline_model::Api;

/// A reason why the agent could not see everything in a process. Each is one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A thread could get no ring or no memory, and its events are lost.
    LostEvents,
    /// The agent panicked and turned itself off.
    Panic,
    /// The program brings a malloc that comes before the agent's.
    OwnAllocator,
    /// A driver was started by a loader whose calls do not pass the hooks.
    UnseenLoader(Api),
    /// The heap is left to a sanitizer.
    Sanitizer,
    /// A plugin that was opened with `RTLD_DEEPBIND` has calls that do not pass the hooks.
    DeepBinding,
    /// Python's allocators were set past the agent's wrappers, so small objects went unseen for a while.
    PythonAllocatorSet,
    /// The program uses a device through an API whose objects are not followed.
    Unwatched(Api),
    /// The program may call an API through addresses that it looked up before the agent came.
    OlderPointers(Api),
}

/// The gaps that concern no API. They have the lowest bits, and each API has three more.
const PLAIN: [Gap; 6] =
    [Gap::LostEvents, Gap::Panic, Gap::OwnAllocator, Gap::Sanitizer, Gap::DeepBinding, Gap::PythonAllocatorSet];
const _: () = assert!(PLAIN.len() + 3 * Api::ALL.len() <= u32::BITS as usize);

impl Gap {
    fn all() -> impl Iterator<Item = Gap> {
        let of_api = |&api: &Api| [Gap::UnseenLoader(api), Gap::Unwatched(api), Gap::OlderPointers(api)];
        PLAIN.into_iter().chain(Api::ALL.iter().flat_map(of_api))
    }

    /// The bit that stands for it.
    pub fn bit(self) -> u32 {
        Gap::all().position(|gap| gap == self).map_or(0, |index| 1 << index)
    }

    /// The gaps whose bits are set.
    pub fn all_in(bits: u32) -> impl Iterator<Item = Gap> {
        Gap::all().enumerate().filter(move |(index, _)| bits >> index & 1 != 0).map(|(_, gap)| gap)
    }
}
