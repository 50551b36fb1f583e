//! The threads that the program starts, and whether they are a driver's.
//!
//! A thread is recorded under a token before it is started, and says itself what its handle is. It starts in
//! [`enter_thread`], which jumps to its routine and so leaves no frame. Its end is seen by the destructor of a key.

use crate::arch::{Caller, Jump, before, enter_with_caller};
use crate::host::heap;
use crate::os::{self, Pages, next};
use crate::record::{ONE_ORDER, settings};
use crate::thread;
use leakline_wire::Event;
use libc::{c_int, c_void};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Stands for a thread that is not recorded.
const NO_TOKEN: u64 = 0;
const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

/// What a new thread is told.
#[derive(Clone, Copy)]
struct Start {
    routine: usize,
    argument: usize,
    token: u64,
    of_driver: bool,
}

static LAST_TOKEN: AtomicU64 = AtomicU64::new(NO_TOKEN);
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

/// Sends an event, if the host is being watched.
fn send(event: Event) -> Option<()> {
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
/// A thread started from inside a device call, or by such a thread, is the driver's.
fn spawn(
    [routine, argument]: [usize; 2],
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
    let status = create(enter_thread as unsafe extern "C" fn() as usize, start as usize);
    if status != 0 {
        // SAFETY: there is no new thread to take the page over, so it is still ours.
        drop(unsafe { Pages::from_raw(start, 1) });
        send(Event::ThreadEnding { token });
    }
    status
}

before!(@private enter_thread, begin_thread);
extern "C" fn begin_thread(start: *mut Start) -> Jump {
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
    Jump { to: routine, first_argument: argument }
}

fn watch_for_end(token: u64) {
    if let Some(key) = key() {
        // SAFETY: the key is the agent's, and its value is never followed.
        unsafe { libc::pthread_setspecific(key, token as *const c_void) };
    }
}

/// The key whose destructor sees threads end. Without one, the collector finds out a little later.
fn key() -> Option<libc::pthread_key_t> {
    unsafe extern "C" fn end_thread(token: *mut c_void) {
        send(Event::ThreadEnding { token: token as u64 });
    }
    let mut new = NO_KEY;
    // SAFETY: `new` outlives the call. It is deleted only if another thread was first, and so nobody has used it.
    unsafe {
        if KEY.load(Acquire) == NO_KEY
            && libc::pthread_key_create(&mut new, Some(end_thread)) == 0
            && KEY.compare_exchange(NO_KEY, new, AcqRel, Acquire).is_err()
        {
            libc::pthread_key_delete(new);
        }
    }
    Some(KEY.load(Acquire)).filter(|&key| key != NO_KEY)
}

enter_with_caller!(
    #[unsafe(no_mangle)]
    pthread_create,
    4,
    create_posix
);
extern "C" fn create_posix(handle: usize, attributes: usize, routine: usize, argument: usize, caller: Caller) -> c_int {
    unsafe extern "C" {
        fn pthread_attr_getdetachstate(attributes: usize, state: &mut c_int) -> c_int;
    }
    let mut state = libc::PTHREAD_CREATE_JOINABLE;
    if attributes != 0 {
        // SAFETY: this is the real function is about to read these attributes too, and does so without a check.
        unsafe { pthread_attr_getdetachstate(attributes, &mut state) };
    }
    // SAFETY: this is the real function, with the program's arguments or a routine that leads to the program's.
    spawn([routine, argument], state == libc::PTHREAD_CREATE_DETACHED, caller, |routine, argument| unsafe {
        next!(pthread_create: fn(usize, usize, usize, usize) -> c_int)(handle, attributes, routine, argument)
    })
}

enter_with_caller!(
    #[unsafe(no_mangle)]
    thrd_create,
    3,
    create_c11
);
extern "C" fn create_c11(handle: usize, routine: usize, argument: usize, caller: Caller) -> c_int {
    // SAFETY: this is the real function, with the program's arguments or a routine that leads to the program's.
    spawn([routine, argument], false, caller, |routine, argument| unsafe {
        next!(thrd_create: fn(usize, usize, usize) -> c_int)(handle, routine, argument)
    })
}

macro_rules! joins {
    ($($name:ident),*) => {$(
        /// It is a cancellation point, so it holds nothing while it waits.
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(handle: u64, a: usize, b: usize, c: usize) -> c_int {
            type Join = unsafe extern "C-unwind" fn(u64, usize, usize, usize) -> c_int;
            // SAFETY: this is the real function, which ignores the arguments that it does not take.
            let status = unsafe { std::mem::transmute::<usize, Join>(next!($name))(handle, a, b, c) };
            if status == 0 {
                send(Event::Joined { handle });
            }
            status
        }
    )*};
}
joins!(pthread_join, pthread_tryjoin_np, pthread_timedjoin_np, pthread_clockjoin_np, thrd_join);

// A handle may go to a new thread as soon as it has been detached, so that is recorded first.
before!(pthread_detach, before_posix_detach);
extern "C" fn before_posix_detach(handle: usize) -> Jump {
    send(Event::Detaching { handle: handle as u64 });
    Jump { to: next!(pthread_detach), first_argument: handle }
}

before!(thrd_detach, before_c11_detach);
extern "C" fn before_c11_detach(handle: usize) -> Jump {
    send(Event::Detaching { handle: handle as u64 });
    Jump { to: next!(thrd_detach), first_argument: handle }
}
