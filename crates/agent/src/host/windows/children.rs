//! Follows the program into its threads and children, and keeps out of a driver's.

use super::handles::record_opened;
use super::rows::{Call, rows};
use crate::host::threads::{self, Start};
use crate::os::{self, Pages, children};
use crate::record::ONE_ORDER;
use crate::thread;
use leakline_wire::{Event, pack_text};
use std::cell::Cell;
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, PROCESS_INFORMATION, ResumeThread};

rows! {
    CreateThread 6 => create_thread;
    CreateProcessA 10, CreateProcessW 10 => create_process;
    // Another user, or a token with fewer rights, could not read the agent's file.
    CreateProcessAsUserA 11, CreateProcessAsUserW 11, CreateProcessWithLogonW 11 => |call| create_unwatched(&call, 10);
    CreateProcessWithTokenW 9 => |call| create_unwatched(&call, 8);
}

thread_local! {
    /// The token of a thread that was seen being started. It has no destructor, and so lasts to the thread's very end.
    static TOKEN: Cell<Option<u64>> = const { Cell::new(None) };
}

/// A thread counts while it runs. After that, its handle keeps what is left of it, and is recorded like any other.
fn create_thread(mut call: Call) -> usize {
    extern "system-unwind" fn enter(start: *mut Start) -> u32 {
        // SAFETY: this is the routine that `spawn` is given, and it gives back the program's with its argument.
        unsafe {
            let [routine, argument] = threads::begin(start, |token| TOKEN.set(Some(token)));
            std::mem::transmute::<usize, extern "system-unwind" fn(usize) -> u32>(routine)(argument)
        }
    }
    let (caller, mut handle) = (call.caller, 0);
    threads::spawn(
        [call.arguments[2], call.arguments[3]],
        enter as *const () as usize,
        true,
        caller,
        |routine, argument| {
            (call.arguments[2], call.arguments[3]) = (routine, argument);
            handle = call.forward();
            (handle == 0).into()
        },
    );
    record_opened(handle, caller)
}

/// The loader says that the calling thread is about to end.
pub fn note_end_of_thread() {
    if let Some(token) = TOKEN.take() {
        threads::send(Event::ThreadEnding { token });
    }
}

/// Makes a call that starts a process, and records the two handles. The argument with this index gets what is known of it.
fn create(call: &Call, index: usize) -> (usize, Option<PROCESS_INFORMATION>) {
    let result = call.forward();
    // SAFETY: the call has succeeded, and so has filled it in.
    let child = (result as u32 != 0).then(|| unsafe { call.arguments.read::<PROCESS_INFORMATION>(index) }).flatten();
    for handle in child.iter().flat_map(|child| [child.hProcess, child.hThread]) {
        record_opened(handle as usize, call.caller);
    }
    (result, child)
}

fn create_process(mut call: Call) -> usize {
    const FLAGS: usize = 5;
    if thread::with(|thread| thread.calls.in_driver()) != Some(false) {
        return create(&call, 9).0;
    }
    let is_to_run = call.arguments[FLAGS] & CREATE_SUSPENDED as usize == 0;
    call.arguments[FLAGS] |= CREATE_SUSPENDED as usize;
    let (result, Some(child)) = create(&call, 9) else { return 0 };
    // SAFETY: the child has just been made suspended, and its handles are open.
    os::keeping_errno(|| unsafe {
        note_child(&child, thread::unwatched(|| children::send_agent(child.hProcess)) == Some(true));
        if is_to_run {
            ResumeThread(child.hThread);
        }
    });
    result
}

fn create_unwatched(call: &Call, index: usize) -> usize {
    let (result, child) = create(call, index);
    child.inspect(|child| note_child(child, false));
    result
}

/// The collector would not know of a child that has not started by the time that its parent ends, or that has no agent.
fn note_child(child: &PROCESS_INFORMATION, has_agent: bool) {
    thread::with(|thread| {
        if has_agent {
            thread.channel.send(ONE_ORDER, 0, Event::Child { pid: child.dwProcessId.into() });
        } else if let Some(mut room) = Pages::bytes(os::MAX_PATH_BYTES).filter(|_| !thread.calls.in_driver()) {
            let text = pack_text(&[children::path_of(child.hProcess, &mut room).unwrap_or_default()], thread.scratch);
            thread.channel.send(ONE_ORDER, 0, Event::WithoutAgent { text });
        }
    });
}
