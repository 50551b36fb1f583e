//! The hooks for threads. A new one starts in [`enter_thread`], which jumps to its routine and so leaves no frame. Its end
//! is seen by the destructor of a key.

use crate::arch::{Caller, Jump, before, enter_with_caller};
use crate::host::threads::{self, Start, send, spawn};
use crate::os::next;
use leakline_wire::Event;
use libc::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

before!(@private enter_thread, begin_thread);
extern "C" fn begin_thread(start: *mut Start) -> Jump {
    // SAFETY: this is the routine that `spawn` is given.
    let [routine, argument] = unsafe { threads::begin(start, watch_for_end) };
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
    spawn(
        [routine, argument],
        enter_thread as *const () as usize,
        state == libc::PTHREAD_CREATE_DETACHED,
        caller,
        |routine, argument| unsafe {
            next!(pthread_create: fn(usize, usize, usize, usize) -> c_int)(handle, attributes, routine, argument)
        },
    )
}

enter_with_caller!(
    #[unsafe(no_mangle)]
    thrd_create,
    3,
    create_c11
);
extern "C" fn create_c11(handle: usize, routine: usize, argument: usize, caller: Caller) -> c_int {
    // SAFETY: this is the real function, with the program's arguments or a routine that leads to the program's.
    spawn([routine, argument], enter_thread as *const () as usize, false, caller, |routine, argument| unsafe {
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
