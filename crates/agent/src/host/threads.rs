//! The threads that the program starts, and whether they are a driver's.
//!
//! A thread is recorded under a token before it is started, and says itself what its handle is.

use super::heap;
use crate::arch::Caller;
use crate::os::{self, Pages};
use crate::record::{ONE_ORDER, settings};
use crate::thread;
use leakline_wire::Event;
use libc::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Stands for a thread that is not recorded.
const NO_TOKEN: u64 = 0;

/// What a new thread is told.
#[derive(Clone, Copy)]
pub struct Start {
    routine: usize,
    argument: usize,
    token: u64,
    of_driver: bool,
}

static LAST_TOKEN: AtomicU64 = AtomicU64::new(NO_TOKEN);

/// Sends an event, if the host is being watched.
pub fn send(event: Event) -> Option<()> {
    heap::guard()?.with(|thread| thread.channel.send(ONE_ORDER, 0, event))
}

/// Records a thread that is about to be started, and returns its token.
fn record_new(is_detached: bool, caller: Caller) -> Option<u64> {
    heap::guard()?.with(|thread| {
        let (token, stack) = (LAST_TOKEN.fetch_add(1, Relaxed) + 1, thread.stack(caller));
        thread.channel.send(ONE_ORDER, stack, Event::Spawning { token, is_detached });
        token
    })
}

/// Calls `create` with a routine and its argument. That returns zero if it has started a thread.
/// The routine may be `enter`, which is to call [`begin`]. A thread started from inside a device call, or by such a thread, is the driver's.
pub fn spawn(
    [routine, argument]: [usize; 2],
    enter: usize,
    is_detached: bool,
    caller: Caller,
    create: impl FnOnce(usize, usize) -> c_int,
) -> c_int {
    let Some(of_driver) = thread::with(|thread| thread.calls.in_driver()) else { return create(routine, argument) };
    let is_watched = of_driver || !settings::heap_is_off();
    // SAFETY: zeros are valid for each field of a `Start`.
    let Some(mut start) = is_watched.then(|| unsafe { Pages::<Start>::zeroed(1) }).flatten() else {
        return create(routine, argument);
    };
    let token = record_new(is_detached, caller).unwrap_or(NO_TOKEN);
    start.fill(Start { routine, argument, token, of_driver });
    let start = start.into_raw();
    let status = create(enter, start as usize);
    if status != 0 {
        // SAFETY: there is no new thread to take the page over, so it is still ours.
        drop(unsafe { Pages::from_raw(start, 1) });
        send(Event::ThreadEnding { token });
    }
    status
}

/// Runs first on a new thread. `watch_for_end` gets its token. Returns the program's routine and its argument.
///
/// # Safety
/// `start` must be the argument that [`spawn`] has given to this thread.
pub unsafe fn begin(start: *mut Start, watch_for_end: fn(u64)) -> [usize; 2] {
    // SAFETY: `spawn` has filled this page, and has given it up to this thread alone.
    let (Start { routine, argument, token, of_driver }, _page) = unsafe { (*start, Pages::from_raw(start, 1)) };
    thread::with(|thread| {
        if of_driver {
            thread.begin(true);
        }
        if token != NO_TOKEN {
            let (handle, id) = (os::thread_pointer() as u64, os::thread_id().into());
            thread.channel.send(ONE_ORDER, 0, Event::Spawned { token, handle, id });
            os::keeping_errno(|| watch_for_end(token));
        }
    });
    [routine, argument]
}
