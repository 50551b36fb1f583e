//! Tells what a stop would do to a thread, by the system call that it is in.

use crate::linux::proc;
use libc::c_long;
use procfs::process::Stat;
use std::collections::HashMap;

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
    /// It may only just have been woken, so it is left alone until more is known.
    NotKnownYet,
    /// Its timeout may begin anew.
    Otherwise,
}

/// What has been seen of a process's threads so far.
///
/// The kernel names the call of a thread that sleeps. One that has been woken is only said to be running, though it may be
/// inside that call for as long as it has to wait for a core. It is known to have left it once it has spent time in the
/// program's own code, without another sleep.
pub struct Waits {
    pid: u32,
    /// For each thread, the latest time that it was awake.
    awake: HashMap<u32, Awake>,
}

/// A thread's time between two sleeps.
#[derive(Clone, Copy)]
struct Awake {
    sleeps_before: u64,
    /// Its time in the program's own code, when it was first seen.
    first_user_ticks: u64,
}

impl Waits {
    pub fn new(pid: u32) -> Waits {
        Waits { pid, awake: HashMap::new() }
    }

    /// Nothing for a thread that must not be stopped now, since its call could be cut short.
    pub fn of(&mut self, thread: u32) -> Option<Waiting> {
        // The call's number is followed by its arguments.
        let text = proc::text(self.pid, &format!("task/{thread}/syscall")).unwrap_or_default();
        if text.starts_with("running") {
            return Some(if self.has_left_its_last_wait(thread)? { Waiting::Harmlessly } else { Waiting::NotKnownYet });
        }
        self.awake.remove(&thread);
        let waits_for_all = |index: usize| {
            let flags = text.split(" 0x").nth(1 + index).and_then(|digits| u64::from_str_radix(digits, 16).ok());
            flags.is_some_and(|flags| flags & libc::MSG_WAITALL as u64 != 0)
        };
        match proc::number_after(&text, "").map(|number| number as c_long) {
            Some(libc::SYS_recvfrom) if waits_for_all(3) => None,
            Some(libc::SYS_recvmsg) if waits_for_all(2) => None,
            Some(number) if CUT_SHORT.contains(&number) => None,
            Some(number) if RESUMED.contains(&number) || super::processor::ALSO_RESUMED.contains(&number) => {
                Some(Waiting::ToBeResumed)
            }
            Some(_) => Some(Waiting::Otherwise),
            None => Some(Waiting::Harmlessly),
        }
    }

    /// Notes that a running thread has been stopped and let go. The kernel counts that as a sleep, though it is no wait.
    pub fn note_stop(&mut self, thread: u32) {
        self.awake.entry(thread).and_modify(|awake| awake.sleeps_before += 1);
    }

    fn has_left_its_last_wait(&mut self, thread: u32) -> Option<bool> {
        let user_ticks = self.user_ticks(thread)?;
        let sleeps_before = self.sleeps(thread)?;
        match self.awake.get(&thread).filter(|awake| awake.sleeps_before == sleeps_before) {
            Some(awake) => Some(user_ticks > awake.first_user_ticks),
            None => {
                // The ticks are read again, since those above may be from before its last sleep.
                self.awake.insert(thread, Awake { sleeps_before, first_user_ticks: self.user_ticks(thread)? });
                Some(false)
            }
        }
    }

    fn sleeps(&self, thread: u32) -> Option<u64> {
        let status = proc::text(self.pid, &format!("task/{thread}/status")).ok()?;
        proc::number_after(&status, "voluntary_ctxt_switches:")
    }

    fn user_ticks(&self, thread: u32) -> Option<u64> {
        proc::parsed(self.pid, &format!("task/{thread}/stat")).map(|stat: Stat| stat.utime)
    }
}

/// Whether a thread that was waiting in a system call, which has these number and arguments, can call the C library.
pub fn holds_no_lock_in([number, _, second, third]: [u64; 4]) -> bool {
    /// This is how glibc waits for a lock of its own, and it may have another one meanwhile.
    const WAIT_FOR_LOCK: [u32; 2] = [(libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as u32, 2];
    let is_in_lock = number as c_long == libc::SYS_futex && [second as u32, third as u32] == WAIT_FOR_LOCK;
    !is_in_lock && !UNDER_LOCKS.contains(&(number as c_long))
}
