//! Leaves a copy of a process's memory at the start of its end, before destructors free what it holds, if the
//! collector wants to look for what keeps its leaks alive. [`leakline_wire::ending`] has the exchange.

use super::remains;
use crate::os;
use crate::record::{ONE_ORDER, session, shield};
use crate::thread::{self, Thread};
use leakline_wire::Event;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The answer comes within milliseconds. This is for a collector that has been stopped, or has no core to run on.
const LONGEST_WAIT_NS: u64 = 2_000_000_000;
const NAP_NS: u32 = 20_000_000;
/// How long a thread that was paused is given to end the process, before another one may.
const HEAD_START_NS: u64 = 500_000_000;

/// The image that has had its pause.
static PAUSED_IMAGE: AtomicU32 = AtomicU32::new(0);
static PAUSED_THREAD: AtomicU32 = AtomicU32::new(0);
/// How long that thread was paused, or zero while it still is.
static PAUSED_FOR_NS: AtomicU64 = AtomicU64::new(0);

/// Holds up a process that begins to end, until it has left a copy or the collector has said that it wants none.
pub extern "C" fn pause() {
    shield::own(remains::report_last_gaps);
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
        remains::leave(session, place, || {
            thread.channel.send(ONE_ORDER, 0, Event::Copied {});
            slot.ending.finish();
            session.header.doorbell.ring();
        });
        Some(())
    })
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
