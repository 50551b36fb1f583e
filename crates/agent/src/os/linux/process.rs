//! The process: its id, its clock, its signals and `errno`.

use super::file::read_link;
use crate::arch::linux::syscall;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// For the agent's constructor, which runs after those of libc and the other libraries behind it.
pub fn note_start() {
    HAS_STARTED.store(true, Relaxed);
}

/// Whether libc has started, as far as the agent knows.
pub fn has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}

pub fn process_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { syscall(libc::SYS_getpid, []) as u32 }
}

pub fn process_has_ended(process: u32) -> bool {
    // SAFETY: signal 0 is never delivered, so the call only asks.
    unsafe { syscall(libc::SYS_kill, [process as usize, 0]) == -libc::ESRCH as isize }
}

/// Whether the process has the id that `/proc` shows for it. In a pid namespace of its own it has not, and the process
/// and the collector would each take the other for dead.
pub fn has_the_pid_that_others_see() -> bool {
    let mut room = [0; 16];
    let shown = read_link(c"/proc/self", &mut room).and_then(|pid| str::from_utf8(pid).ok()?.parse().ok());
    shown == Some(process_id())
}

pub fn sleep_ns(nanoseconds: u32) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    // SAFETY: `time` outlives the call.
    unsafe { syscall(libc::SYS_nanosleep, [&raw const time as usize, 0]) };
}

pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call, which can't fail and so leaves errno alone.
    unsafe {
        // That of glibc 2.17 crashes until libc has started, and a program can allocate before then.
        if has_started() {
            libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        } else {
            syscall(libc::SYS_clock_gettime, [libc::CLOCK_MONOTONIC as usize, &raw mut time as usize]);
        }
    }
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// Whether a signal that asks a process to end would do so, if this thread raised it now.
pub fn is_fatal_request(signal: libc::c_int) -> bool {
    // The first process of a namespace ignores the signals that it has no handler for.
    if ![libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal) || process_id() == 1 {
        return false;
    }
    // The kernel's action is a handler, flags, a restorer and a mask. A call that fails leaves these values.
    let (mut action, mut blocked) = ([libc::SIG_IGN; 4], u64::MAX);
    // SAFETY: with no new action and no new mask, the calls only write the present ones into these variables.
    unsafe {
        syscall(libc::SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, 8]);
        syscall(libc::SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 0, &raw mut blocked as usize, 8]);
    }
    action[0] == libc::SIG_DFL && blocked & 1 << (signal - 1) == 0
}

/// Runs code that may set `errno`, and puts it back.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: errno's location is valid for the life of the thread.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

/// Runs any of the agent's work. Nothing is put back here, since the little that sets `errno` uses [`keeping_errno`].
#[inline(always)]
pub fn keeping_last_error<T>(work: impl FnOnce() -> T) -> T {
    work()
}

unsafe extern "C" {
    static mut environ: *const *const libc::c_char;
}

/// The process's environment. It is null until libc has started.
pub fn environment() -> *const *const libc::c_char {
    // SAFETY: only the pointer is read, as libc reads it, without a lock.
    unsafe { environ }
}

/// # Safety
/// The list must stay valid and writable for good.
pub unsafe fn set_environment(list: *const *const libc::c_char) {
    // SAFETY: libc lets a program point it at a list of its own.
    unsafe { environ = list };
}
