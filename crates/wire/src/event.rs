//! What the agent tells the collector, and its encoding as 64-bit words.
//!
//! A record is a header word (tag, length, and which stacks it happened [`at`](crate::frame::at)), the event's fields,
//! and for some events a list.

use crate::{Api, Handle};

/// The part of an [`Event::Storage`] that stands for all of the object, and replaces its other parts.
pub const WHOLE: u64 = u64::MAX;

/// A value that travels as one word.
trait Word: Copy {
    fn encode(self) -> u64;
    fn decode(word: u64) -> Self;
}

macro_rules! words {
    ($($type:ty: $encode:expr, $decode:expr;)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn encode(self) -> u64 {
                let encode: fn(Self) -> u64 = $encode;
                encode(self)
            }
            #[inline(always)]
            fn decode(word: u64) -> Self {
                let decode: fn(u64) -> Self = $decode;
                decode(word)
            }
        }
    )*};
}

words! {
    u64: |v| v, |w| w;
    i32: |v| v as u64, |w| w as i32;
    u32: u64::from, |w| w as u32;
    bool: u64::from, |w| w != 0;
    Handle: |v| v.0, Handle;
    Api: |v| v as u64, |w| Api::ALL[w as usize % Api::ALL.len()];
    Sweep: |v| v as u64, |w| [Sweep::None, Sweep::YoungGarbage, Sweep::AllGarbage, Sweep::Caches][w as usize % 4];
    CommandFlags: |v| u64::from(v.launch) | u64::from(v.blocking) << 1 | u64::from(v.unordered) << 2,
        |w| CommandFlags { launch: w & 1 != 0, blocking: w & 2 != 0, unordered: w & 4 != 0 };
    ObjectFlags: |v| u64::from(v.stacks) | u64::from(v.on_host) << 1,
        |w| ObjectFlags { stacks: w & 1 != 0, on_host: w & 2 != 0 };
}

/// What kind of command was enqueued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CommandFlags {
    /// It runs a kernel.
    pub launch: bool,
    /// It had finished when the call returned.
    pub blocking: bool,
    /// Its queue runs commands in any order, so its end says nothing about earlier ones.
    pub unordered: bool,
}

/// What an interpreter is freeing of its own accord.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sweep {
    /// Nothing: frees are the program's.
    #[default]
    None,
    /// Unreachable cycles among recent objects.
    YoungGarbage,
    /// All unreachable cycles, and the free lists.
    AllGarbage,
    /// Its bounded caches.
    Caches,
}

/// How an object lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectFlags {
    /// The same handle can be given out again while alive, and must then be given back once more.
    pub stacks: bool,
    /// It is of a kind that is usually device memory, and lies in page-locked host memory.
    pub on_host: bool,
}

impl ObjectFlags {
    /// For an object whose handle can be given out again while it is alive.
    pub const STACKING: ObjectFlags = ObjectFlags { stacks: true, on_host: false };
}

macro_rules! events {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(; $list:ident)? })*) => {
        /// One thing that happened in the watched program.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each event's text covers its fields")]
        pub enum Event<'a> {
            $($(#[$doc])* $name { $($field: $type,)* $($list: &'a [u64],)? },)*
        }

        #[repr(u8)]
        enum Tag {
            $($name,)*
        }

        impl<'a> Event<'a> {
            /// The length of this event's record, in words.
            #[inline(always)]
            pub fn words(&self) -> usize {
                match self {
                    $(Event::$name { $($list,)? .. } => {
                        1 + <[&str]>::len(&[$(stringify!($field)),*]) $(+ $list.len())?
                    })*
                }
            }

            /// Hands each word of the record to `put`.
            #[inline(always)]
            pub fn encode(&self, stack: u32, mut put: impl FnMut(u64)) {
                let header = u64::from(stack) << 32 | (self.words() as u64) << 8;
                match *self {
                    $(Event::$name { $($field,)* $($list,)? } => {
                        put(header | Tag::$name as u64);
                        $(put($field.encode());)*
                        $($list.iter().for_each(|&word| put(word));)?
                    })*
                }
            }

            #[inline(always)]
            #[allow(non_upper_case_globals, clippy::redundant_at_rest_pattern, reason = "one pattern fits every event")]
            fn decode(tag: u8, body: &'a [u64]) -> Option<Self> {
                $(const $name: u8 = Tag::$name as u8;)*
                match (tag, body) {
                    $(($name, [$($field,)* $($list @ ..)?]) => {
                        Some(Event::$name { $($field: Word::decode(*$field),)* $($list,)? })
                    })*
                    _ => None,
                }
            }
        }
    };
}

events! {
    /// A heap block was allocated.
    Alloc { address: u64, bytes: u64 }
    /// A heap block is about to be freed.
    Free { address: u64 }
    /// A heap block is about to be resized. Its address may be reused from now on. This ring's next `Resized`
    /// says what became of it.
    Resizing { address: u64 }
    /// The block of the last `Resizing` now lies at `address`. If that is 0, it was freed if `bytes` is 0 too,
    /// and otherwise the call failed and nothing changed.
    Resized { address: u64, bytes: u64 }
    /// Anonymous memory was mapped, replacing whatever lay there.
    Map { address: u64, bytes: u64 }
    /// A range was unmapped.
    Unmap { address: u64, bytes: u64 }
    /// A range was moved or resized. It follows a `Remapping`, unless nothing was left behind.
    Remap { from: u64, from_bytes: u64, address: u64, bytes: u64 }

    /// The events that follow in this ring belong to `epoch`; see [`crate::order`].
    Epoch { epoch: u64 }
    /// A new thread took this ring over. Its stack ends at `stack_top`, and `descriptor` is its thread pointer.
    Thread { id: u64, of_driver: bool, stack_top: u64, descriptor: u64 }
    /// The process is about to free what it holds, and has asked the question of [`crate::ending`].
    Ending {}
    /// Starts an image's first ring. The text is the path of its program. `forked_from` is an image, or 0, and
    /// `parent` is that image's process id.
    Program { forked_from: u64, parent: u64; text }
    /// Where `malloc` lies in each module that defines it.
    Allocators { ; addresses }
    /// Says what a module's id stands for. The text is its path, then its build id in hex. Offsets count from `base`
    /// in its file.
    Module { id: u64, base: u64, is_interpreter: bool; text }
    /// Says what a device API's function is called.
    Function { number: u64; text }
    /// The thread's native stack is now its `kept` outermost frames, and inside those these [`Frame`](crate::Frame)s,
    /// innermost first.
    Stack { kept: u64; frames }
    /// The stacks that this event is at have this number from now on. It is one more than the ring's last, or else 0,
    /// and then the others are void.
    Numbered { number: u32 }
    /// The process is about to run another program. The text is its path, the current folder, and `PATH`.
    Exec { ; text }
    /// The program called a function of a device API that the agent does not know. The text is its name.
    UnknownFunction { ; text }

    /// The process runs CPython. The flags say whether the agent can read its frames and see into its arenas. The text
    /// is its version.
    Python { frames: bool, arenas: bool; text }
    /// The addresses of the interpreter's `sys.modules`, and of the state of its main thread.
    PythonRoots { modules: u64, main_thread: u64 }
    /// Says what the id of some Python code stands for. The text is its file, then its name.
    PythonCode { id: u64; text }
    /// As `Stack`, for the thread's [`PythonFrame`](crate::PythonFrame)s.
    PythonStack { kept: u64; frames }
    /// The frees that follow in this ring are of this kind.
    Sweeping { sweep: Sweep }
    /// The interpreter is about to free whatever the program still holds.
    PythonEnding {}

    /// The program marked the end of a pass.
    Pass {}
    /// The program began the phase that the text names.
    Phase { ; text }
    /// This thread began or ended a stretch that is not to be judged.
    Ignore { begins: bool }
    /// A pool of the program's handed out a block.
    PoolAlloc { pool: u64, address: u64, bytes: u64 }
    /// A pool of the program's is getting a block back.
    PoolFree { pool: u64, address: u64 }

    /// A device API was called with these objects, which must be alive.
    Call { ; handles }
    /// An object was made, and the program has one reference. It keeps `parent` alive.
    Create { handle: Handle, parent: Handle, bytes: u64, flags: ObjectFlags }
    /// The program took one more reference.
    Retain { handle: Handle }
    /// The program has given up one reference.
    Release { handle: Handle }
    /// The driver will hand this object to a callback, even after the program has released it.
    Lend { handle: Handle }
    /// A kernel's argument was set. `value` may be a buffer, or a number that only looks like one.
    Argument { kernel: Handle, index: u64, value: Handle }
    /// Another thread was inside a call that changes this object too.
    Race { handle: Handle }
    /// A command was enqueued. It waits for the events among the handles, and keeps the others alive. `event`, if any,
    /// tells when it has ended.
    Enqueue { queue: Handle, command: u64, event: Handle, flags: CommandFlags; handles }
    /// A command has ended.
    Completed { command: u64 }
    /// The commands behind these events have ended.
    Waited { ; handles }
    /// Every command of the queue has ended.
    Finished { queue: Handle }
    /// A device call failed for lack of memory. `bytes` is what it asked for, or 0.
    OutOfMemory { api: Api, code: i32, bytes: u64 }
    /// The program uses a device with this much memory. `number` is what [`Event::Placed`] calls it, or -1. The text is
    /// its name, its driver's version, and if they are known, its PCI address and its UUID.
    Device { api: Api, number: i32, bytes: u64; text }

    /// A new object lies on this device (or -1), ends with this scope (or 0), and covers so many addresses.
    Placed { handle: Handle, scope: u64, extent: u64, device: i32 }
    /// The program was given a handle to something that it did not make.
    Foreign { handle: Handle }
    /// Something that takes its objects with it, such as a context, has been destroyed or reset.
    ScopeEnded { scope: u64 }
    /// A range of device addresses has been unmapped.
    DeviceUnmap { address: u64, bytes: u64 }
    /// Work is about to be put on a stream. A thread's own default stream is no handle.
    Submit { stream: Handle, launch: bool }
    /// A framework's pool handed out a block of device memory, or of pinned host memory if the device is negative. The
    /// address is what the block's owner keeps, and the key what the pool will get back.
    BlockTaken { api: Api, key: u64, address: u64, bytes: u64, device: i32 }
    /// A framework's pool got a block back.
    BlockReturned { key: u64 }

    /// An enqueue had to wait for its queue. It is said once.
    Throttled {}
    /// A queue that made no progress was let past the limit. `gated`: it was waiting for a user event.
    LetThrough { gated: bool }
    /// An allocation was refused, since it was past the budget. An `OutOfMemory` follows.
    OverBudget {}

    /// A file or named shared memory was mapped, or a System V segment attached, replacing whatever lay there. The
    /// last has no descriptor, and gives `u64::MAX`.
    MapFile { address: u64, bytes: u64, descriptor: u64 }
    /// The System V segment at this address is about to be detached. An `Outcome` follows.
    UnmapSegment { address: u64 }
    /// The process has a new file descriptor. Any that had its number is gone.
    Opened { descriptor: u64 }
    /// The descriptor that was just opened is that of shared memory with this name, which the call may have made.
    Segment { descriptor: u64; text }
    /// The descriptors from `first` to `last` are about to be closed.
    Closing { first: u64, last: u64 }
    /// A thread is about to be started. Its token is that of no other in the process.
    Spawning { token: u64, is_detached: bool }
    /// The thread has begun to run, with this `pthread_t` and this id in the kernel.
    Spawned { token: u64, handle: u64, id: u64 }
    /// The thread is about to end, or could not be started.
    ThreadEnding { token: u64 }
    /// A thread has been joined.
    Joined { handle: u64 }
    /// A thread is about to be detached.
    Detaching { handle: u64 }

    /// The copy that [`crate::ending`] asked for has been made, or has failed.
    Copied {}
    /// The interpreter is about to collect its garbage for the last time, and has asked the question of [`crate::ending`].
    LastCollection {}
    /// The process was running before it was watched, and has objects that were not seen being made.
    Late {}
    /// In such a process, the heap block that this thread has just freed or resized had a size between these two.
    HadSize { address: u64, least: u64, most: u64 }
    /// A framework's pool hands out blocks from this new object, and will not say which.
    Capacity { handle: Handle }
    /// The process has started a child.
    Child { pid: u64 }

    /// The program is about to give up one reference. An `Outcome` follows.
    Releasing { handle: Handle }
    /// A range is about to be unmapped. An `Outcome` follows.
    Unmapping { address: u64, bytes: u64 }
    /// A range is about to be moved or resized. A `Remap` follows, or if the call fails, an `Outcome`.
    Remapping { address: u64, bytes: u64 }
    /// This thread's call that was to give something back has returned. The key is its address or its handle's word.
    Outcome { key: u64, succeeded: bool }
    /// The stream with this key has so many unfinished commands. The last `new` came since it was last told of.
    Unfinished { api: Api, stream: u64, depth: u32, new: u32 }
    /// A user event was set to an error, which ends the commands that wait for it. Not every driver calls back then.
    Aborted { event: Handle }
    /// From now on, the agent hears of the blocks of the framework's pool that the text names.
    PoolHooked { ; text }

    /// One part of an object, such as a level of a texture, has so many bytes from now on. The part may be [`WHOLE`].
    Storage { handle: Handle, part: u64, bytes: u64 }
    /// An object was bound to memory, so many bytes from that memory's start.
    Bound { handle: Handle, memory: Handle, offset: u64 }
    /// One of the holder's slots has this target, or none, from now on. A target lives for as long as it is in a slot.
    Attach { holder: Handle, slot: u64, target: Handle }
    /// The target was taken out of all the holder's slots.
    Detach { holder: Handle, target: Handle }
    /// The program gave an object the name that the text has.
    Named { handle: Handle; text }
    /// A new pool was made for this many objects.
    Room { pool: Handle, objects: u64 }
    /// What a `Device` with this number stands for is one heap of a device's memory.
    Heap { api: Api, number: i32, index: u32, on_host: bool }

    /// The process has a new handle of Windows. Any that had its value is gone. It is closed as a descriptor is.
    OpenedHandle { handle: u64 }
    /// The process has started a child that will not have the agent. The text is the path of its program.
    WithoutAgent { ; text }
}

/// An event as read from a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Which of the thread's stacks it happened [`at`](crate::frame::at).
    pub stack: u32,
    /// What happened.
    pub event: Event<'a>,
    /// How many words it took.
    pub words: usize,
}

impl<'a> Record<'a> {
    /// Reads the record at the start of `words`. Returns `None` for anything that the agent would not write.
    #[inline(always)]
    pub fn decode(words: &'a [u64]) -> Option<Record<'a>> {
        let header = *words.first()?;
        let length = (header as u32 >> 8) as usize;
        let event = Event::decode(header as u8, words.get(1..length)?)?;
        Some(Record { stack: (header >> 32) as u32, event, words: length })
    }

    /// If the record at the start of `words` is an `Alloc`: its address and size, its stack, and its length.
    #[inline(always)]
    pub fn decode_alloc(words: &[u64]) -> Option<((u64, u64), u32, usize)> {
        const HEADER: u32 = 3 << 8 | Tag::Alloc as u32;
        match *words {
            [header, address, bytes, ..] if header as u32 == HEADER => {
                Some(((address, bytes), (header >> 32) as u32, 3))
            }
            _ => None,
        }
    }

    /// If the record at the start of `words` is a `Free`, its address and its length.
    #[inline(always)]
    pub fn decode_free(words: &[u64]) -> Option<(u64, usize)> {
        const HEADER: u64 = 2 << 8 | Tag::Free as u64;
        if let [HEADER, address, ..] = *words { Some((address, 2)) } else { None }
    }
}

/// A GPU's UUID as `nvidia-smi -L` spells it, which is how an [`Event::Device`] gives it.
pub fn spell_uuid(uuid: [u8; 16]) -> String {
    let uuid = u128::from_be_bytes(uuid);
    let [a, b, c, d] = [96, 80, 64, 48].map(|shift| uuid >> shift);
    format!("GPU-{a:08x}-{:04x}-{:04x}-{:04x}-{:012x}", b as u16, c as u16, d as u16, uuid & ((1 << 48) - 1))
}

/// Packs strings into `out`, each ended by a zero byte. Whatever does not fit is cut off.
pub fn pack_text<'a>(parts: &[&[u8]], out: &'a mut [u64]) -> &'a [u64] {
    let mut used = 0;
    for byte in parts.iter().flat_map(|part| part.iter().chain(&[0])).take(out.len() * 8) {
        let kept = if used % 8 == 0 { 0 } else { out[used / 8] };
        out[used / 8] = kept | u64::from(*byte) << (used % 8 * 8);
        used += 1;
    }
    &out[..used.div_ceil(8)]
}

/// Reads back the first `N` strings of [`pack_text`]. Missing ones are empty.
pub fn unpack_text<const N: usize>(words: &[u64]) -> [Vec<u8>; N] {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut parts = bytes.split(|&byte| byte == 0);
    std::array::from_fn(|_| parts.next().unwrap_or_default().to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_decodes_encodes_to_an_equal_record(tag in 0u64..90, stack: u32, body in prop::collection::vec(any::<u64>(), 0..7)) {
            let words: Vec<u64> = [u64::from(stack) << 32 | (body.len() as u64 + 1) << 8 | tag].into_iter().chain(body).collect();
            if let Some(record) = Record::decode(&words) {
                let mut again = Vec::new();
                record.event.encode(stack, |word| again.push(word));
                prop_assert_eq!(Record::decode(&again), Some(record));
            }
        }

        #[test]
        fn text_survives(first in "[^\0]{0,40}", second in "[^\0]{0,40}") {
            let mut out = [u64::MAX; 64];
            let packed = pack_text(&[first.as_bytes(), second.as_bytes()], &mut out);
            prop_assert_eq!(unpack_text(packed), [first.into_bytes(), second.into_bytes()]);
        }
    }

    #[test]
    fn a_record_of_no_length_or_past_the_end_is_refused() {
        assert_eq!(Record::decode(&[0]), None);
        assert_eq!(Record::decode(&[3 << 8, 1]), None);
        assert_eq!(Record::decode(&[3 << 8, 1, 2]).unwrap().event, Event::Alloc { address: 1, bytes: 2 });
    }
}
