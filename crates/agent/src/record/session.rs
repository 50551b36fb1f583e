//! The process's tie to the collector. It is renewed in each forked child, and made anew for each `leakline attach`.
//!
//! An *image* is one program in one process. A fork starts a new image, and so does an exec.

use super::address::{self, Address};
use super::nursery::SharedNursery;
use super::rings::Rings;
use super::{settings, switch};
use crate::os::{self, allocators, lasting};
use leakline_wire::Gap;
use leakline_wire::ring::Ring;
use leakline_wire::session::{Header, Image, Slot};
use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

/// What a forked child must not inherit. The kernel zeroes it there, however the fork was made.
pub struct Current {
    /// The number of this image. Zero until it has one, and again once watching is off.
    pub image: AtomicU32,
    /// The id of the process as it sees it, and as the collector does.
    pid: AtomicU32,
    outer_pid: AtomicU32,
    /// The collector has been told which program this is.
    pub is_described: AtomicBool,
    /// The slot of the first ring, plus one.
    first_slot: AtomicUsize,
    rings: Rings,
    pub nursery: SharedNursery,
}

/// It is never freed, since a thread may be in a hook for any length of time.
pub struct Session {
    pub header: &'static Header,
    pub current: &'static Current,
    /// The process was running before it joined.
    pub is_late: bool,
    /// The heap was to be watched, and is left to a sanitizer.
    yields_heap: bool,
    /// Neither this process nor those that it forks record anything more for it.
    is_left: AtomicBool,
    /// How many sessions the process had joined before.
    earlier: u32,
    address: Address,
}

/// The latest session.
static JOINED: AtomicPtr<Session> = AtomicPtr::new(std::ptr::null_mut());
/// What the process was started with has been acted on.
static START: Once = Once::new();
/// The agent has panicked, and joins no session any more.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
/// A late session has been left, and nobody has tidied up after it yet.
static IS_UNTIDY: AtomicBool = AtomicBool::new(false);
/// The bits of the gaps that were found while no session could be told.
static UNTOLD_GAPS: AtomicU32 = AtomicU32::new(0);

/// The session, while this process is being watched. The first call must hold the thread's guard.
pub fn watching() -> Option<&'static Session> {
    if !START.is_completed() {
        let is_too_early = os::environment().is_null() || allocators::sanitizer_is_starting();
        if is_too_early || HAS_FAILED.load(Relaxed) {
            return None;
        }
        // The program's stderr is no place for the message of a panic.
        std::panic::set_hook(Box::new(|_| {}));
        START.call_once(|| os::keeping_errno(start));
    }
    joined().filter(|session| !session.is_left.load(Relaxed))
}

fn start() {
    // The environment of a running program says nothing to an agent that is loaded into it.
    if os::is_loaded_late() {
        return settings::turn_heap_off();
    }
    if address::is_dormant() {
        switch::make();
    }
    let Some(address) = Address::from_environment() else { return settings::turn_heap_off() };
    if join(address, false).is_none() {
        settings::turn_heap_off();
        // SAFETY: a header is all atomics.
        let header = address.open_by_path().and_then(|file| unsafe { file.share::<Header>(0, 1) }?.first());
        header.into_iter().for_each(|header| header.turned_away.store(1, Release));
    }
}

/// The session that this process joined last, even if it is not watched any more.
pub fn joined() -> Option<&'static Session> {
    // SAFETY: it is null or a session, and those are never freed.
    unsafe { JOINED.load(Acquire).as_ref() }
}

/// Whether the process was started to be watched whenever its switch is rung.
pub fn is_dormant() -> bool {
    switch::exists()
}

/// Whether the process is dormant, and is not being watched at this moment.
pub fn is_asleep() -> bool {
    is_dormant() && joined().is_none_or(|session| session.is_left.load(Relaxed))
}

/// Whether the process is being watched, and has objects that were not seen being made.
pub fn is_late() -> bool {
    joined().is_some_and(|session| session.is_late && !session.is_left.load(Relaxed))
}

/// Whether the next hook has something to do though the process is not watched: to join a session or to tidy up.
#[inline(always)]
pub fn needs_attention() -> bool {
    switch::is_ringing() || IS_UNTIDY.load(Relaxed)
}

/// Tells this image from all others that the process's memory has been a part of. What the collector is told once must
/// be told again when this changes, since a forked child starts with nothing, and so does the next collector.
pub fn image_number() -> u32 {
    const IMAGE_BITS: u32 = 20;
    joined().map_or(0, |session| session.current.image.load(Relaxed) ^ session.earlier << IMAGE_BITS)
}

/// Whether this is a vfork child, which runs on the memory of the image that it will leave.
pub fn is_on_parents_memory() -> bool {
    joined().is_some_and(|Session { current, .. }| {
        current.image.load(Acquire) != 0 && current.pid.load(Acquire) != os::process_id()
    })
}

/// Stops watching this process and those that it forks, for good.
pub fn turn_off() {
    HAS_FAILED.store(true, Relaxed);
    settings::turn_heap_off();
    joined().into_iter().for_each(Session::leave);
}

/// Tells the collector that something in this process went unseen.
pub fn report(gap: Gap) {
    match joined().filter(|session| !session.is_left.load(Relaxed)) {
        Some(session) => session.report(gap.bit()),
        None if os::is_loaded_late() => _ = UNTOLD_GAPS.fetch_or(gap.bit(), Relaxed),
        None => {}
    }
}

/// Starts to watch the process. Only one thread at a time may, and only while it is not watched.
pub fn join(address: Address, is_late: bool) -> Option<&'static Session> {
    let opened = address.open().filter(|_| !HAS_FAILED.load(Relaxed))?;
    // SAFETY: a header is all atomics.
    let header: &Header = unsafe { opened.file.share(0, 1)?.first()? };
    // SAFETY: all fields of a `Current` are atomics, and the handler only stores to them.
    let current = unsafe { os::zeroed_in_forks::<Current>(forget_parent) }?;
    let yields_heap = settings::wants_heap(header) && allocators::is_sanitizers();
    let earlier = joined().map_or(0, |last| last.earlier + 1);
    let session = Session { header, current, is_late, yields_heap, is_left: false.into(), earlier, address };
    let session: &Session = lasting::keep(session)?;
    // Modules and Python's code are told of as they are first met, and this collector has heard of none.
    if is_late {
        os::loader::forget_addresses();
    }
    JOINED.store((&raw const *session).cast_mut(), Release);
    settings::read(header, yields_heap);
    Some(session)
}

/// Joins the session that the switch of a dormant process has been rung for, if it has.
pub fn answer_switch() -> Option<&'static Session> {
    let session = join(switch::answer()?, true)?;
    session.let_collector_read();
    Some(session)
}

/// The late session that has been left, for the one thread that is to tidy up after it.
pub fn take_untidy() -> Option<&'static Session> {
    (IS_UNTIDY.load(Relaxed) && IS_UNTIDY.swap(false, Acquire)).then(joined)?
}

/// Has a later hook do what could not be done now.
pub fn stay_untidy() {
    IS_UNTIDY.store(true, Release);
}

impl Session {
    /// The entry of an environment that leads a child to this session.
    pub fn entry(&self) -> &CStr {
        self.address.entry()
    }

    pub fn collector_is_gone(&self) -> bool {
        // Not every kernel knows robust futexes.
        self.header.is_abandoned() || self.shares_pids() && os::process_has_ended(self.header.collector.load(Acquire))
    }

    /// Whether the collector can be told the id of another process, and the other way round.
    pub fn shares_pids(&self) -> bool {
        self.current.pid.load(Relaxed) == self.current.outer_pid.load(Relaxed)
    }

    /// The id by which the collector knows the calling process.
    pub fn outer_pid(&self) -> Option<u32> {
        Some(self.address.open()?.outer_pid.unwrap_or_else(os::process_id))
    }

    /// The search for holders reads the process's memory, and a collector that has come late is no ancestor of it.
    pub fn let_collector_read(&self) {
        if self.outer_pid() == Some(os::process_id()) {
            os::sharing::allow_reader(self.header.collector.load(Acquire));
        }
    }

    /// Stops recording for this session, in this process and in those that it forks.
    pub fn leave(&self) {
        if !self.is_left.swap(true, AcqRel) {
            settings::forget();
            IS_UNTIDY.store(self.is_late, Release);
        }
        self.current.image.store(0, Release);
    }

    /// Lets the system free the shared memory of a session that has been left.
    pub fn let_go_of_memory(&self) {
        os::sharing::unshare_all(self.address.name());
    }

    fn report(&self, gap_bits: u32) {
        match self.first_slot() {
            Some(slot) => slot.gaps.fetch_or(gap_bits, Release),
            None => self.header.turned_away.swap(1, Release),
        };
    }

    /// The slot that stands for the whole process.
    pub fn first_slot(&self) -> Option<&Slot> {
        self.header.slots().get(self.current.first_slot.load(Acquire).wrapping_sub(1))
    }

    /// This image, which is numbered on first use. Nothing if the collector can't be reached.
    pub fn image(&self) -> Option<Image> {
        let current = self.current;
        if current.image.load(Acquire) == 0 {
            (!self.is_left.load(Relaxed)).then_some(())?;
            let (pid, outer_pid) = (os::process_id(), os::keeping_errno(|| self.outer_pid())?);
            current.pid.store(pid, Release);
            current.outer_pid.store(outer_pid, Release);
            let _ = current.image.compare_exchange(0, self.header.new_image(outer_pid).number, AcqRel, Acquire);
        }
        let number = current.image.load(Acquire);
        (number != 0).then(|| Image { number, pid: current.outer_pid.load(Acquire) })
    }

    /// A seed for a sampler, which follows from the run's and from the order in which images and threads start.
    pub fn new_seed(&self, image: Image) -> u64 {
        static SEEDS_GIVEN: AtomicU32 = AtomicU32::new(0);
        let place = [image.number, SEEDS_GIVEN.fetch_add(1, Relaxed)].map(u64::from);
        leakline_wire::frame::hash(self.header.seed.load(Relaxed), &place)
    }

    /// Claims and maps a ring.
    pub fn new_ring(&self, image: Image) -> Option<&'static Ring> {
        let (slot, ring) = self.current.rings.claim(self.header, image, || Some(self.address.open()?.file))?;
        if self.current.first_slot.compare_exchange(0, slot + 1, AcqRel, Acquire).is_ok() {
            self.report(UNTOLD_GAPS.swap(0, Relaxed));
            if self.yields_heap {
                self.report(Gap::Sanitizer.bit());
            } else if settings::wants_heap(self.header) && allocators::is_one_before_agent() {
                self.report(Gap::OwnAllocator.bit());
            }
        }
        ring
    }
}

/// Does in a forked child what an old kernel can't.
extern "C" fn forget_parent() {
    if let Some(Session { current, .. }) = joined() {
        current.image.store(0, Relaxed);
        current.is_described.store(false, Relaxed);
        current.first_slot.store(0, Relaxed);
        current.rings.forget();
        current.nursery.forget();
    }
}
