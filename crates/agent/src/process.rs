//! The process's tie to the collector: found once, and renewed in each forked child.

use crate::os::{self, File, PagesBox, elf::Exports};
use crate::rings::Rings;
use crate::sanitizer;
use crate::skipping::SharedNursery;
use crate::thread::Seat;
use leakline_wire::Gap;
use leakline_wire::ring::Ring;
use leakline_wire::session::{self, Header, Heap, Image, Slot};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};

/// What a forked child must not inherit. The kernel zeroes it there, however the fork was made.
#[derive(Default)]
pub struct Current {
    /// The number of this image. Zero until it has one, and again once watching is off.
    pub image: AtomicU32,
    pid: AtomicU32,
    /// The slot of the first ring, plus one.
    first_slot: AtomicUsize,
    rings: Rings,
    pub nursery: SharedNursery,
    /// The places that threads of this image have had.
    pub seats: AtomicPtr<Seat>,
}

pub struct Session {
    pub header: &'static Header,
    pub current: &'static Current,
    /// The heap was to be watched, and is left to a sanitizer.
    yields_heap: bool,
    /// The variable's whole entry, as it stands in an environment.
    entry: [u8; Session::MAX_ENTRY],
    path: [u8; Session::MAX_ENTRY],
}

static SESSION: OnceLock<Option<Session>> = OnceLock::new();
static OFF: AtomicBool = AtomicBool::new(false);
static HEAP: AtomicU8 = AtomicU8::new(Heap::Exact as u8);

/// Whether the heap hooks can go straight to the real functions.
#[inline(always)]
pub fn heap_is_off() -> bool {
    HEAP.load(Relaxed) >= Heap::Off as u8
}

#[inline(always)]
pub fn heap_is_sampled() -> bool {
    HEAP.load(Relaxed) == Heap::Sampled as u8
}

/// The session, while this process is being watched. The first call must hold the thread's guard.
pub fn session() -> Option<&'static Session> {
    if OFF.load(Relaxed) || SESSION.get().is_none() && (os::environment().is_null() || sanitizer::is_starting()) {
        return None;
    }
    if SESSION.get().is_none() {
        // The program's stderr is no place for the message of a panic.
        std::panic::set_hook(Box::new(|_| {}));
    }
    let session = SESSION.get_or_init(|| os::keeping_errno(Session::join)).as_ref();
    if session.is_none() {
        turn_off();
    }
    session
}

/// The session that this process joined, even if it is not watched any more.
pub fn joined() -> Option<&'static Session> {
    SESSION.get()?.as_ref()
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
    HEAP.store(Heap::Off as u8, Relaxed);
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

impl Session {
    const MAX_ENTRY: usize = 128;

    fn join() -> Option<Session> {
        // SAFETY: this runs at start-up, before the program could be changing its environment in another thread.
        let mut variables = unsafe { os::strings(os::environment()) };
        let (found, value) = variables.find_map(|entry| Some((entry, os::value_of(entry, session::VARIABLE)?)))?;
        let (mut entry, mut path) = ([0; Self::MAX_ENTRY], [0; Self::MAX_ENTRY]);
        entry.get_mut(..=found.count_bytes())?.copy_from_slice(found.to_bytes_with_nul());
        let path_length = value.iter().position(|&byte| byte == b' ')?;
        path[..path_length].copy_from_slice(&value[..path_length]);

        // SAFETY: a header is all atomics.
        let header: &Header = unsafe { Self::open(&entry, &path)?.share(0, 1)?.first()? };
        if !has_the_pid_that_proc_shows() {
            header.turned_away.store(1, Release);
            return None;
        }
        let current: &Current = Current::default().leak_in_pages()?;
        // SAFETY: it has pages of its own, and zero is its default. The handler only stores to atomics.
        unsafe {
            if !current.wipe_on_fork() {
                libc::pthread_atfork(None, None, Some(forget_parent));
            }
        }
        let heap = header.heap.load(Relaxed) as u8;
        let yields_heap = heap < Heap::Off as u8 && sanitizer::is_present();
        HEAP.store(if yields_heap { Heap::Off as u8 } else { heap }, Relaxed);
        crate::limits::read(header);
        Some(Session { header, current, yields_heap, entry, path })
    }

    fn open(entry: &[u8], path: &[u8]) -> Option<File> {
        let (entry, path) = (CStr::from_bytes_until_nul(entry).ok()?, CStr::from_bytes_until_nul(path).ok()?);
        let name = entry.to_bytes().rsplit(|&byte| byte == b' ').next()?;
        let mut target = [0; Self::MAX_ENTRY];
        let target = os::read_link(path, &mut target)?.strip_prefix(b"/memfd:")?;
        target.starts_with(name).then(|| File::open(path, libc::O_RDWR))?
    }

    pub fn entry(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.entry).unwrap_or_default()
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
        let open = || Self::open(&self.entry, &self.path).filter(|_| has_the_pid_that_proc_shows());
        let (slot, ring) = self.current.rings.claim(self.header, image, open)?;
        let is_first = self.current.first_slot.compare_exchange(0, slot + 1, AcqRel, Acquire).is_ok();
        if is_first && self.yields_heap {
            report(Gap::Sanitizer);
        }
        if is_first && !heap_is_off() && Exports::before_agent().any(|module| module.find(c"malloc").is_some()) {
            report(Gap::OwnAllocator);
        }
        ring
    }
}

/// In a pid namespace of its own it has not, and the process and the collector would each take the other for dead.
fn has_the_pid_that_proc_shows() -> bool {
    let mut room = [0; 16];
    os::read_link(c"/proc/self", &mut room).and_then(|pid| str::from_utf8(pid).ok()?.parse().ok())
        == Some(os::process_id())
}

extern "C" fn forget_parent() {
    if let Some(Session { current, .. }) = joined() {
        current.image.store(0, Relaxed);
        current.first_slot.store(0, Relaxed);
        current.rings.forget();
        current.nursery.forget();
        current.seats.store(std::ptr::null_mut(), Relaxed);
    }
}
