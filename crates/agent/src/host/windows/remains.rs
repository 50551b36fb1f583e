//! There is no fork here. So a process that ends stands still, and is its own copy until it has been searched.

use crate::os::{self, OthersSuspended};
use crate::record::session::Session;
use leakline_wire::ending::{Occupant, Place};

const NAP_NS: u32 = 20_000_000;
/// It goes on by itself after this long, in case the collector hangs.
const LONGEST_SEARCH_NS: u64 = 60_000_000_000;

/// All gaps are told as they are found.
pub fn report_last_gaps() {}

/// Fills a place with the process's memory as it is now, and then calls `tell`.
pub fn leave(session: &Session, place: &Place, tell: impl FnOnce()) {
    let (pid, started, others) = (os::process_id(), os::now_ns(), OthersSuspended::new());
    let is_wanted = others.is_some() && place.fill(Occupant { pid, file_number: 0 });
    tell();
    let is_patient = || !session.collector_is_gone() && os::now_ns() - started < LONGEST_SEARCH_NS;
    while is_wanted && is_patient() && place.await_end(pid, NAP_NS) {}
}
