//! The calling thread and its stack.

use crate::arch::linux::syscall;

pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { syscall(libc::SYS_gettid, []) as u32 }
}

pub fn thread_has_ended(process: u32, thread: u32) -> bool {
    // SAFETY: signal 0 is never delivered, so the call only asks.
    unsafe { syscall(libc::SYS_tgkill, [process as usize, thread as usize, 0]) == -libc::ESRCH as isize }
}

/// The address of this thread's descriptor. Its static thread-local variables lie beside it.
pub fn thread_pointer() -> usize {
    // SAFETY: it takes no arguments and can't fail.
    unsafe { libc::pthread_self() as usize }
}

/// An address above every frame on this thread's own stack, and in the same mapping.
pub fn stack_top() -> usize {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    // SAFETY: glibc sets `__libc_stack_end` before any code runs. Other threads' descriptors top their stacks,
    // and the main thread's lies elsewhere, below its stack. After a fork a thread stays on the stack that it had.
    let (main, descriptor) = (unsafe { __libc_stack_end }, thread_pointer());
    let here = &raw const main as usize;
    if (here..main).contains(&descriptor) { descriptor } else { main }
}

/// Whether this thread is running a signal handler on a stack that was set aside for those.
pub fn is_on_signal_stack() -> bool {
    let mut stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: `stack` outlives the call, which only asks.
    unsafe { syscall(libc::SYS_sigaltstack, [0, &raw mut stack as usize]) };
    stack.ss_flags & libc::SS_ONSTACK != 0
}
