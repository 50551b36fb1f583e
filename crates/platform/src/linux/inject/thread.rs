//! Stops one thread with `ptrace`.

use super::processor::{BeforeStop, Registers};
use crate::linux::proc;
use crate::linux::threads::without_signals;
use libc::c_uint;
use std::io;
use std::time::{Duration, Instant};

/// A thread that the kernel will not interrupt, as one that waits for a disk, is given up on after this long.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const NAP: Duration = Duration::from_micros(20);

/// A thread that has been stopped.
pub struct Stopped {
    pub id: u32,
    pub registers: Registers,
}

pub fn ptrace(request: c_uint, thread: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: each caller passes what its request takes, and any pointer leads to a variable of the size that it needs.
    match unsafe { libc::ptrace(request, thread as libc::pid_t, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Stops a thread, does some work on it, and lets it go on. `may_stop` is asked at the last moment. Gives nothing if that
/// says no, or if the thread has ended, has not stopped, or has just got a signal.
pub fn stop<T: Send>(
    thread: u32,
    may_stop: impl FnOnce() -> bool + Send,
    work: impl FnOnce(&Stopped) -> io::Result<T> + Send,
) -> io::Result<Option<T>> {
    let trace = || {
        let before = BeforeStop::of(thread);
        if may_stop() { trace(thread, &before, work) } else { Ok(None) }
    };
    // The kernel lets go of a thread when its tracer ends, and passes on a signal that it had stopped for. That is also
    // the only way to let go of one that has not stopped.
    let outcome = std::thread::scope(|scope| {
        let tracer = without_signals(|| std::thread::Builder::new().spawn_scoped(scope, trace))?;
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    match outcome {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        // A first thread that has ended before the others is still listed.
        Err(_) if proc::parsed(thread, "stat").is_none_or(|stat: procfs::process::Stat| stat.state == 'Z') => Ok(None),
        other => other,
    }
}

fn trace<T>(thread: u32, before: &BeforeStop, work: impl FnOnce(&Stopped) -> io::Result<T>) -> io::Result<Option<T>> {
    ptrace(libc::PTRACE_SEIZE, thread, 0, 0)?;
    ptrace(libc::PTRACE_INTERRUPT, thread, 0, 0)?;
    let Some(reason) = await_stop(thread) else { return Ok(None) };
    if reason.si_code >> 8 != libc::PTRACE_EVENT_STOP {
        return ptrace(libc::PTRACE_DETACH, thread, 0, reason.si_signo as usize).map(|()| None);
    }
    let mut stopped = Stopped { id: thread, registers: Registers::read(thread)? };
    if stopped.registers.hide_interruption(before) {
        stopped.registers.write(thread)?;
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
    pub fn blocked_signals(&self) -> io::Result<u64> {
        const PTRACE_GETSIGMASK: c_uint = 0x420a;
        let mut mask = 0u64;
        ptrace(PTRACE_GETSIGMASK, self.id, size_of_val(&mask), &raw mut mask as usize).map(|()| mask)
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
