//! Follows the program into its threads and children, and keeps out of a driver's.

mod environment;
mod exec;

pub use environment::restore_environment;

use crate::hook::{Jump, before};
use crate::os::Pages;
use crate::os::elf::next;
use crate::thread;
use libc::c_int;

type Start = unsafe extern "C-unwind" fn(usize) -> usize;

/// A thread started from inside a device call, or by such a thread, is the driver's. Others are left as they are.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(handle: usize, attributes: usize, start: usize, argument: usize) -> c_int {
    // SAFETY: pthread_create's own signature.
    let create = unsafe { next!(pthread_create: fn(usize, usize, usize, usize) -> c_int) };
    let in_driver = thread::with(|thread| thread.calls.in_driver()) == Some(true);
    let Some(mut note) = in_driver.then(|| Pages::words(2)).flatten() else {
        // SAFETY: the program's arguments.
        return unsafe { create(handle, attributes, start, argument) };
    };
    note.copy_from_slice(&[start as u64, argument as u64]);
    let note = note.into_raw();
    // SAFETY: the new thread takes the note over. If there is none, the note is still ours.
    unsafe {
        let status = create(handle, attributes, start_for_driver as Start as usize, note as usize);
        if status != 0 {
            drop(Pages::from_raw(note, 2));
        }
        status
    }
}

/// Holds nothing that needs dropping while `start` runs, since `pthread_exit` unwinds through it.
unsafe extern "C-unwind" fn start_for_driver(note: usize) -> usize {
    // SAFETY: the note that `pthread_create` left.
    let [start, argument] = unsafe { Pages::from_raw(note as *mut u64, 2) }[..].try_into().unwrap_or([0; 2]);
    thread::with(|thread| thread.begin(true));
    // SAFETY: the routine and argument that the driver gave.
    unsafe { std::mem::transmute::<usize, Start>(start as usize)(argument as usize) }
}

// A vfork child runs on its parent's memory. If it were the first to need the thread's state, that state would be
// filed under the child's ids. The real vfork must be jumped to, since it returns twice.
before!(vfork, before_vfork);
extern "C" fn before_vfork(unused: usize) -> Jump {
    drop(thread::Guard::take());
    Jump { to: next!(vfork), first_argument: unused }
}
