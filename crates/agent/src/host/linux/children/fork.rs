//! `fork` and `vfork`.

use crate::arch::{Jump, before};
use crate::os::next;
use crate::record::ONE_ORDER;
use crate::record::session::{self, Session};
use crate::thread;
use leakline_wire::Event;

/// The collector would not know of a child that calls no hook before its parent ends.
pub fn note_child(pid: libc::pid_t) {
    thread::with(|thread| {
        if !thread.calls.in_driver() && session::joined().is_some_and(Session::shares_pids) {
            thread.channel.send(ONE_ORDER, 0, Event::Child { pid: pid as u64 });
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn fork() -> libc::pid_t {
    // SAFETY: this is the real function, which takes nothing. It runs the program's handlers, and those may throw.
    let pid = unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn() -> libc::pid_t>(next!(fork))() };
    if pid > 0 {
        note_child(pid);
    }
    pid
}

// The real vfork must be jumped to, since it returns twice.
before!(vfork, before_vfork);
extern "C" fn before_vfork(unused: usize) -> Jump {
    thread::prepare_for_vfork();
    Jump { to: next!(vfork), first_argument: unused }
}
