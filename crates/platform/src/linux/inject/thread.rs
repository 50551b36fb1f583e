//! Stops one thread with `ptrace`, and tells the system calls in which that does no harm.

use super::x86_64::Registers;
use crate::linux::proc;
use crate::linux::threads::without_signals;
use libc::{c_long, c_uint};
use std::io;
use std::time::{Duration, Instant};

/// A thread that the kernel will not interrupt, as one that waits for a disk, is given up on after this long.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const NAP: Duration = Duration::from_micros(20);

/// After a stop, these go on with the time that they had left.
const RESUMED: [c_long; 11] = [
    libc::SYS_futex,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_rt_sigsuspend,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_accept4,
    libc::SYS_read,
];
/// After a stop, these return with the part that they have done.
const CUT_SHORT: [c_long; 8] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_sendfile,
    libc::SYS_splice,
    libc::SYS_recvmmsg,
];
/// The allocator and the loader make these calls while they hold their locks, and so does `fork`.
const UNDER_LOCKS: [c_long; 7] = [
    libc::SYS_mmap,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_brk,
    libc::SYS_clone,
];

/// What a stop would do to a thread, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiting {
    /// It waits in a call that will go on as if nothing had happened.
    ToBeResumed,
    /// It runs, or the system does not say.
    Harmlessly,
    /// Its timeout may begin anew.
    Otherwise,
}

/// Nothing for a thread that must not be stopped now, since its call would be cut short.
pub fn waiting(pid: u32, thread: u32) -> Option<Waiting> {
    // The call's number is followed by its arguments.
    let text = proc::text(pid, &format!("task/{thread}/syscall")).unwrap_or_default();
    let waits_for_all = |index: usize| {
        let flags = text.split(" 0x").nth(1 + index).and_then(|digits| u64::from_str_radix(digits, 16).ok());
        flags.is_some_and(|flags| flags & libc::MSG_WAITALL as u64 != 0)
    };
    match proc::number_after(&text, "").map(|number| number as c_long) {
        Some(libc::SYS_recvfrom) if waits_for_all(3) => None,
        Some(libc::SYS_recvmsg) if waits_for_all(2) => None,
        Some(number) if CUT_SHORT.contains(&number) => None,
        Some(number) if RESUMED.contains(&number) || super::x86_64::ALSO_RESUMED.contains(&number) => {
            Some(Waiting::ToBeResumed)
        }
        Some(_) => Some(Waiting::Otherwise),
        None => Some(Waiting::Harmlessly),
    }
}

/// Whether a thread that was waiting in a system call, which has these number and arguments, can call the C library.
pub fn holds_no_lock_in([number, _, second, third]: [u64; 4]) -> bool {
    /// This is how glibc waits for a lock of its own, and it may have another one meanwhile.
    const WAIT_FOR_LOCK: [u32; 2] = [(libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as u32, 2];
    let is_in_lock = number as c_long == libc::SYS_futex && [second as u32, third as u32] == WAIT_FOR_LOCK;
    !is_in_lock && !UNDER_LOCKS.contains(&(number as c_long))
}

/// A thread that has been stopped.
pub struct Stopped {
    id: u32,
    pub registers: Registers,
}

fn ptrace(request: c_uint, thread: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: each caller passes what its request takes, and any pointer leads to a variable of the size that it needs.
    match unsafe { libc::ptrace(request, thread as libc::pid_t, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Stops a thread, does some work on it, and lets it go on. Gives nothing if it has ended, has not stopped, or has just
/// got a signal.
pub fn stop<T: Send>(thread: u32, work: impl FnOnce(&Stopped) -> io::Result<T> + Send) -> io::Result<Option<T>> {
    // The kernel lets go of a thread when its tracer ends, and passes on a signal that it had stopped for. That is also
    // the only way to let go of one that has not stopped.
    let outcome = std::thread::scope(|scope| {
        let tracer = without_signals(|| std::thread::Builder::new().spawn_scoped(scope, || trace(thread, work)))?;
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match outcome {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        // A first thread that has ended before the others is still listed.
        Err(_) if proc::parsed(thread, "stat").is_none_or(|stat: procfs::process::Stat| stat.state == 'Z') => Ok(None),
        other => other,
    }
}

fn trace<T>(thread: u32, work: impl FnOnce(&Stopped) -> io::Result<T>) -> io::Result<Option<T>> {
    ptrace(libc::PTRACE_SEIZE, thread, 0, 0)?;
    ptrace(libc::PTRACE_INTERRUPT, thread, 0, 0)?;
    let Some(reason) = await_stop(thread) else { return Ok(None) };
    if reason.si_code >> 8 != libc::PTRACE_EVENT_STOP {
        return ptrace(libc::PTRACE_DETACH, thread, 0, reason.si_signo as usize).map(|()| None);
    }
    let mut stopped = Stopped { id: thread, registers: Registers::default() };
    ptrace(libc::PTRACE_GETREGS, thread, 0, &raw mut stopped.registers as usize)?;
    if stopped.registers.hide_interruption() {
        stopped.set_registers(&stopped.registers)?;
    }
    // Any other signal means that the whole process has been stopped.
    let result = if reason.si_signo == libc::SIGTRAP { work(&stopped).map(Some) } else { Ok(None) };
    ptrace(libc::PTRACE_DETACH, thread, 0, 0)?;
    result
}

/// This asks again and again, where `waitpid` would take the signal of a stop. That would be lost if leakline died.
fn await_stop(thread: u32) -> Option<libc::siginfo_t> {
    // SAFETY: all zeros is a valid siginfo.
    let (started, mut reason) = (Instant::now(), unsafe { std::mem::zeroed::<libc::siginfo_t>() });
    while ptrace(libc::PTRACE_GETSIGINFO, thread, 0, &raw mut reason as usize).is_err() {
        if started.elapsed() > LONGEST_WAIT {
            return None;
        }
        std::thread::sleep(NAP);
    }
    Some(reason)
}

impl Stopped {
    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        ptrace(libc::PTRACE_SETREGS, self.id, 0, &raw const *registers as usize)
    }

    /// Writes to memory that the process itself may only read and run.
    pub fn write_code(&self, address: u64, code: &[u8]) -> io::Result<()> {
        for (place, bytes) in (address as usize..).step_by(size_of::<usize>()).zip(code.chunks(size_of::<usize>())) {
            let mut word = [0; size_of::<usize>()];
            word[..bytes.len()].copy_from_slice(bytes);
            ptrace(libc::PTRACE_POKETEXT, self.id, place, usize::from_ne_bytes(word))?;
        }
        Ok(())
    }
}
