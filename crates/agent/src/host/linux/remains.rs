//! A process that ends leaves a frozen copy of itself, and goes on.

use crate::intercept::deep;
use crate::os;
use crate::record::session::Session;
use leakline_wire::ending::{Occupant, Place};
use std::sync::atomic::Ordering::Relaxed;

const NAP_NS: u32 = 20_000_000;
/// A process waits no longer than this for its copy to start.
const LONGEST_START_NS: u32 = 500_000_000;
/// A copy ends by itself after this long, in case the collector hangs.
pub const LONGEST_COPY_NS: u64 = 180_000_000_000;
/// A process waits no longer than this for its copy to be searched, where it has to.
const LONGEST_SEARCH_NS: u64 = 10_000_000_000;

/// Tells the collector of the gaps that are known only at the end.
pub fn report_last_gaps() {
    deep::report_open_requests();
}

/// Fills a place with the process's memory as it is now, and then calls `tell`.
pub fn leave(session: &Session, place: &Place, tell: impl FnOnce()) {
    leave_copy(session, place);
    tell();
    if !session.shares_pids() {
        outlast_copy(session, place);
    }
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
        place.await_copy(LONGEST_START_NS);
    }
}

/// Waits until the copy has been searched. In a pid namespace, it is killed as soon as the first process there ends.
fn outlast_copy(session: &Session, place: &Place) {
    let (Some(pid), started) = (place.copy(), os::now_ns()) else { return };
    let is_patient = || !session.collector_is_gone() && os::now_ns() - started < LONGEST_SEARCH_NS;
    while is_patient() && place.await_end(pid, NAP_NS) {}
}
