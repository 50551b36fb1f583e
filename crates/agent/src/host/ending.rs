//! Leaves a copy of a process's memory at the start of its end, before destructors free what it holds, if the
//! collector wants to look for what keeps its leaks alive. [`leakline_wire::ending`] has the exchange.

use crate::arch::{Jump, around_main, before};
use crate::intercept::deep;
use crate::os::{self, next};
use crate::record::session::{self, Session};
use crate::record::{ONE_ORDER, shield};
use crate::stack::Interpreter;
use crate::thread::{self, Interpreted, Thread};
use leakline_wire::Event;
use leakline_wire::ending::{Occupant, Place};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// The answer comes within milliseconds. This is for a collector that has been stopped, or has no core to run on.
const LONGEST_WAIT_NS: u64 = 2_000_000_000;
const NAP_NS: u32 = 20_000_000;
/// A copy ends by itself after this long, in case the collector hangs.
pub const LONGEST_COPY_NS: u64 = 180_000_000_000;
/// A process waits no longer than this for its copy to be searched, where it has to.
const LONGEST_SEARCH_NS: u64 = 10_000_000_000;
/// How long a thread that was paused is given to end the process, before another one may.
const HEAD_START_NS: u64 = 500_000_000;

/// The address of the program's `main`.
static MAIN: AtomicUsize = AtomicUsize::new(0);
/// The image that has had its pause.
static PAUSED_IMAGE: AtomicU32 = AtomicU32::new(0);
static PAUSED_THREAD: AtomicU32 = AtomicU32::new(0);
/// How long that thread was paused, or zero while it still is.
static PAUSED_FOR_NS: AtomicU64 = AtomicU64::new(0);

/// Holds up a process that begins to end, until it has left a copy or the collector has said that it wants none.
pub extern "C" fn pause() {
    shield::own(deep::report_open_requests);
    thread::with(pause_once);
}

fn pause_once(thread: &mut Thread) {
    // A vfork child is not the image that it runs in.
    if session::joined().is_none_or(|session| session.first_slot().is_none()) || session::is_on_parents_memory() {
        return;
    }
    if PAUSED_IMAGE.swap(session::image_number(), Relaxed) == session::image_number() {
        if PAUSED_THREAD.load(Relaxed) != os::thread_id() {
            stay_behind();
        }
        return;
    }
    PAUSED_THREAD.store(os::thread_id(), Relaxed);
    PAUSED_FOR_NS.store(0, Relaxed);
    let started = os::now_ns();
    offer_copy(thread, Event::Ending {});
    PAUSED_FOR_NS.store((os::now_ns() - started).max(1), Relaxed);
}

/// Offers a copy that still has Python's garbage, in which the collector can find the cycles.
pub fn pause_before_collection() {
    thread::with(|thread| offer_copy(thread, Event::LastCollection {}));
}

/// Asks the collector, by this event, whether it wants a copy now, and makes one if so.
fn offer_copy(thread: &mut Thread, question: Event) -> Option<()> {
    let session = session::watching()?;
    let (slot, started) = (session.first_slot()?, os::now_ns());
    slot.ending.ask();
    thread.channel.send(ONE_ORDER, 0, question);
    os::keeping_errno(|| {
        session.header.doorbell.ring();
        let is_patient = || !session.collector_is_gone() && os::now_ns() - started < LONGEST_WAIT_NS;
        while is_patient() && !slot.ending.await_answer(NAP_NS) {}
        let place = session.header.copies.get(slot.ending.take_answer()?)?;
        leave_copy(session, place);
        thread.channel.send(ONE_ORDER, 0, Event::Copied {});
        slot.ending.finish();
        session.header.doorbell.ring();
        if !session.shares_pids() {
            outlast_copy(session, place);
        }
        Some(())
    })
}

/// Returns once the copy has let go of the process's files, since whoever waits for the process may want them next.
fn leave_copy(session: &Session, place: &Place) {
    let (collector, shares_pids) = (session.header.collector.load(Relaxed), session.shares_pids());
    let wait_as_the_copy = || {
        let Some(pid) = (if shares_pids { Some(os::process_id()) } else { session.outer_pid() }) else { return };
        if session.is_late && shares_pids {
            os::sharing::allow_reader(collector);
        }
        let made = os::now_ns();
        let is_of_use = || !(shares_pids && os::process_has_ended(collector)) && os::now_ns() - made < LONGEST_COPY_NS;
        let file_number = os::copy::program_file_number().unwrap_or(0);
        if place.fill(Occupant { pid, file_number }) {
            while is_of_use() && place.await_end(pid, 10 * NAP_NS) {}
        }
    };
    if os::copy::make(&raw const *session.header as usize, wait_as_the_copy) {
        place.await_copy(HEAD_START_NS as u32);
    }
}

/// Waits until the copy has been searched. In a pid namespace, it is killed as soon as the first process there ends.
fn outlast_copy(session: &Session, place: &Place) {
    let (Some(pid), started) = (place.copy(), os::now_ns()) else { return };
    let is_patient = || !session.collector_is_gone() && os::now_ns() - started < LONGEST_SEARCH_NS;
    while is_patient() && place.await_end(pid, NAP_NS) {}
}

/// Holds up a second thread that ends the process for as long as the first was, or it would get to choose the status.
fn stay_behind() {
    let came = os::now_ns();
    let delay = || match PAUSED_FOR_NS.load(Relaxed) {
        0 => LONGEST_WAIT_NS + HEAD_START_NS,
        paused_for => paused_for + HEAD_START_NS,
    };
    while os::now_ns() - came < delay() {
        os::sleep_ns(NAP_NS);
    }
}

before!(exit, before_exit);
extern "C" fn before_exit(status: usize) -> Jump {
    pause();
    Jump { to: next!(exit), first_argument: status }
}

// The workers that Python forks end this way. Other programs do when they must not do anything more.
before!(_exit, before_immediate_exit);
extern "C" fn before_immediate_exit(status: usize) -> Jump {
    if Interpreted::is_running() {
        pause();
    }
    Jump { to: next!(_exit), first_argument: status }
}

// A server in Python that was asked to stop may tidy up, and then end by the same signal.
before!(raise, before_raise);
extern "C" fn before_raise(signal: usize) -> Jump {
    if Interpreted::is_running() && os::is_fatal_request(signal as libc::c_int) {
        pause();
    }
    Jump { to: next!(raise), first_argument: signal }
}

// When `main` returns, libc calls its own `exit`, past the hook.
before!(__libc_start_main, before_start);
extern "C" fn before_start(main: usize) -> Jump {
    MAIN.store(main, Relaxed);
    Jump { to: next!(__libc_start_main), first_argument: main_then_pause as unsafe extern "C" fn() as usize }
}

// The pause must not write over `main`'s frame, so that what its variables pointed to can still be read.
around_main!(main_then_pause, MAIN, pause);
