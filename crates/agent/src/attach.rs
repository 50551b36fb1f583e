//! Begins and ends the watching of a program that is running already. [`leakline_wire::attach`] has the exchange.
//!
//! The thread that calls the entry may hold any of the program's locks. So all that could wait for one, or that takes
//! long, is done on a thread of the agent's, which ends as soon as the watching has begun. Only a program that has
//! never had a second thread is spared that, since the C library is slower for good once it has had one.

use crate::intercept::{self, late};
use crate::record::session::{self, Session};
use crate::record::{Address, shield};
use crate::thread::{self, Guard};
use crate::{host, os, python};
use leakline_wire::attach::{ENTRY, Refusal};
use libc::{c_char, c_int};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

/// The id of the process, while it is on its way into a session.
static JOINING: AtomicU32 = AtomicU32::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn leakline_attach_v1(address: *const c_char) -> c_int {
    // SAFETY: the caller passes a C string.
    let address = Address::new(unsafe { CStr::from_ptr(address) }.to_bytes());
    let outcome = os::keeping_errno(|| shield::own(|| begin(address.ok_or(Refusal::Failed)?)));
    outcome.unwrap_or(Err(Refusal::Failed)).map_or_else(|refusal| refusal as c_int, |()| 0)
}

fn begin(address: Address) -> Result<(), Refusal> {
    let is_watched = session::watching().is_some_and(|session| !session.collector_is_gone());
    if is_watched || JOINING.swap(os::process_id(), AcqRel) == os::process_id() {
        return Err(Refusal::Watched);
    }
    os::forks::keep_out();
    if !os::late::is_threaded() && !late::uses_device_api() && !python::find_interpreter() {
        return join(address).ok_or(Refusal::Failed);
    }
    extern "C-unwind" fn on_own_thread(address: usize) -> usize {
        // SAFETY: it is the box that was given up below.
        let address = *unsafe { Box::from_raw(address as *mut Address) };
        if shield::own(|| join(address)).flatten().is_some() {
            python::attach_on_this_thread();
        }
        0
    }
    let argument = Box::into_raw(Box::new(address)) as usize;
    if thread::unwatched(|| os::late::start_thread(on_own_thread, argument)) != Some(true) {
        JOINING.store(0, Release);
        return Err(Refusal::Failed);
    }
    Ok(())
}

fn join(address: Address) -> Option<()> {
    let session = thread::unwatched(|| {
        leave_earlier_session();
        if os::is_loaded_late() {
            bind();
        }
        python::find_interpreter();
        // The hooks are all in place by now, so no block is seen being made whose end could go unseen.
        let session = session::join(address, true);
        if session.is_none() {
            late::unbind();
        }
        session
    });
    JOINING.store(0, Release);
    session??.let_collector_read();
    // This announces the process, even if it is idle.
    drop(Guard::take());
    Some(())
}

/// A process that has been idle may not have noticed that its last collector is gone.
fn leave_earlier_session() {
    let Some(earlier) = session::joined() else { return };
    earlier.leave();
    if session::take_untidy().is_some() || !earlier.is_late {
        forget(earlier);
    }
}

fn bind() {
    static HAS_EXIT_HANDLER: AtomicBool = AtomicBool::new(false);
    // When `main` returns, libc calls its own `exit`, past the hook.
    if !HAS_EXIT_HANDLER.swap(true, AcqRel) {
        os::exits::watch();
        os::late::at_exit(host::ending::pause);
    }
    late::bind(&[ENTRY, c"leakline_mark_v1"]);
}

/// See [`thread::Composition::tidy_up`].
pub fn tidy_up(session: &'static Session) {
    if JOINING.load(Acquire) != os::process_id() && late::unbind() {
        forget(session);
    } else {
        session::stay_untidy();
    }
}

fn forget(session: &Session) {
    python::detach();
    intercept::apis().for_each(|api| api.forget_objects());
    if session.is_late {
        session.let_go_of_memory();
    }
}
