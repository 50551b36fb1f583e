//! The process's tie to the collector: found once, and renewed in each forked child.
//!
//! An *image* is one program in one process. A fork starts a new image, and so does an exec.

use super::nursery::SharedNursery;
use super::rings::Rings;
use super::settings;
use crate::os::{self, File, allocators};
use leakline_wire::Gap;
use leakline_wire::ring::Ring;
use leakline_wire::session::{Header, Image, Slot, VARIABLE};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

/// What a forked child must not inherit. The kernel zeroes it there, however the fork was made.
pub struct Current {
    /// The number of this image. Zero until it has one, and again once watching is off.
    pub image: AtomicU32,
    pid: AtomicU32,
    /// The slot of the first ring, plus one.
    first_slot: AtomicUsize,
    rings: Rings,
    pub nursery: SharedNursery,
    /// The head of the list of this image's threads, which a higher layer keeps.
    pub threads: AtomicPtr<()>,
}

pub struct Session {
    pub header: &'static Header,
    pub current: &'static Current,
    /// The heap was to be watched, and is left to a sanitizer.
    yields_heap: bool,
    address: Address,
}

/// Where the collector's shared memory is. It is written as a path, a space, and the memory's name.
struct Address {
    /// The whole entry that says so in an environment.
    entry: [u8; Address::MAX_BYTES],
    path: [u8; Address::MAX_BYTES],
}

static SESSION: OnceLock<Option<Session>> = OnceLock::new();
static OFF: AtomicBool = AtomicBool::new(false);

/// The session, while this process is being watched. The first call must hold the thread's guard.
pub fn watching() -> Option<&'static Session> {
    if OFF.load(Relaxed) {
        return None;
    }
    if SESSION.get().is_none() {
        let is_too_early = os::environment().is_null() || allocators::sanitizer_is_starting();
        if is_too_early {
            return None;
        }
        // The program's stderr is no place for the message of a panic.
        std::panic::set_hook(Box::new(|_| {}));
    }
    let session = SESSION.get_or_init(|| os::keeping_errno(|| Session::join(Address::from_environment()?))).as_ref();
    if session.is_none() {
        turn_off();
    }
    session
}

/// The session that this process joined, even if it is not watched any more.
pub fn joined() -> Option<&'static Session> {
    SESSION.get()?.as_ref()
}

/// The number of this image, or zero if it is not watched. What the collector is told once must be told again when this
/// changes, since a forked child starts with nothing.
pub fn image_number() -> u32 {
    joined().map_or(0, |session| session.current.image.load(Relaxed))
}

/// Whether this is a vfork child, which runs on the memory of the image that it will leave.
pub fn is_on_parents_memory() -> bool {
    joined().is_some_and(|Session { current, .. }| {
        current.image.load(Acquire) != 0 && current.pid.load(Acquire) != os::process_id()
    })
}

/// Stops watching this process and those that it forks, for good.
pub fn turn_off() {
    OFF.store(true, Relaxed);
    settings::turn_heap_off();
    if let Some(session) = joined() {
        session.current.image.store(0, Release);
    }
}

/// Tells the collector that something in this process went unseen.
pub fn report(gap: Gap) {
    let Some(session) = joined() else { return };
    match session.first_slot() {
        Some(slot) => slot.gaps.fetch_or(gap.bit(), Release),
        None => session.header.turned_away.swap(1, Release),
    };
}

impl Address {
    const MAX_BYTES: usize = 128;

    fn from_environment() -> Option<Address> {
        // SAFETY: this runs at start-up, before the program could be changing its environment in another thread.
        let mut variables = unsafe { os::strings(os::environment()) };
        let (found, value) = variables.find_map(|entry| Some((entry, os::value_of(entry, VARIABLE)?)))?;
        let (mut entry, mut path) = ([0; Self::MAX_BYTES], [0; Self::MAX_BYTES]);
        entry.get_mut(..=found.count_bytes())?.copy_from_slice(found.to_bytes_with_nul());
        let path_length = value.iter().position(|&byte| byte == b' ')?;
        path[..path_length].copy_from_slice(&value[..path_length]);
        Some(Address { entry, path })
    }

    fn entry(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.entry).unwrap_or_default()
    }

    fn open(&self) -> Option<File> {
        let name = self.entry().to_bytes().rsplit(|&byte| byte == b' ').next()?;
        File::open_shared_memory(CStr::from_bytes_until_nul(&self.path).ok()?, name)
    }
}

impl Session {
    fn join(address: Address) -> Option<Session> {
        // SAFETY: a header is all atomics.
        let header: &Header = unsafe { address.open()?.share(0, 1)?.first()? };
        if !os::has_the_pid_that_others_see() {
            header.turned_away.store(1, Release);
            return None;
        }
        // SAFETY: all fields of a `Current` are atomics, and the handler only stores to them.
        let current = unsafe { os::zeroed_in_forks::<Current>(forget_parent) }?;
        settings::read(header);
        let yields_heap = !settings::heap_is_off() && allocators::is_sanitizers();
        if yields_heap {
            settings::turn_heap_off();
        }
        Some(Session { header, current, yields_heap, address })
    }

    /// The entry of an environment that leads a child to this session.
    pub fn entry(&self) -> &CStr {
        self.address.entry()
    }

    pub fn collector_is_gone(&self) -> bool {
        // Not every kernel knows robust futexes.
        self.header.is_abandoned() || os::process_has_ended(self.header.collector.load(Acquire))
    }

    /// The slot that stands for the whole process.
    pub fn first_slot(&self) -> Option<&Slot> {
        self.header.slots().get(self.current.first_slot.load(Acquire).wrapping_sub(1))
    }

    /// This image, which is numbered on first use.
    pub fn image(&self) -> Image {
        let current = self.current;
        if current.image.load(Acquire) == 0 {
            let new = self.header.new_image(os::process_id());
            current.pid.store(new.pid, Release);
            let _ = current.image.compare_exchange(0, new.number, AcqRel, Acquire);
        }
        Image { number: current.image.load(Acquire), pid: current.pid.load(Acquire) }
    }

    /// A seed for a sampler, which follows from the run's and from the order in which images and threads start.
    pub fn new_seed(&self, image: Image) -> u64 {
        static SEEDS_GIVEN: AtomicU32 = AtomicU32::new(0);
        let place = [image.number, SEEDS_GIVEN.fetch_add(1, Relaxed)].map(u64::from);
        leakline_wire::frame::hash(self.header.seed.load(Relaxed), &place)
    }

    /// Claims and maps a ring.
    pub fn new_ring(&self, image: Image) -> Option<&'static Ring> {
        let open = || self.address.open().filter(|_| os::has_the_pid_that_others_see());
        let (slot, ring) = self.current.rings.claim(self.header, image, open)?;
        let is_first = self.current.first_slot.compare_exchange(0, slot + 1, AcqRel, Acquire).is_ok();
        if is_first && self.yields_heap {
            report(Gap::Sanitizer);
        }
        if is_first && !settings::heap_is_off() && allocators::is_one_before_agent() {
            report(Gap::OwnAllocator);
        }
        ring
    }
}

/// Does in a forked child what an old kernel can't.
extern "C" fn forget_parent() {
    if let Some(Session { current, .. }) = joined() {
        current.image.store(0, Relaxed);
        current.first_slot.store(0, Relaxed);
        current.rings.forget();
        current.nursery.forget();
        current.threads.store(std::ptr::null_mut(), Relaxed);
    }
}
