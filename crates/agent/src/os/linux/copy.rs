//! Makes a frozen copy of the process's private memory: a fork that the program can't see, and that runs none of its
//! code. Pages are copied only as the process goes on to change them.

use super::file::{File, MAX_PATH_BYTES, file_number};
use super::maps;
use crate::arch::linux::{fork_twice, syscall};
use crate::os::pages::Pages;

/// Stands for "this is the copy" among the results of a system call.
const IN_THE_COPY: isize = 0;

/// Makes the copy, which runs `wait` and ends. Returns whether it was made. Of the shared mappings, the copy keeps only
/// the one at the address `kept`.
pub fn make(kept: usize, wait: impl FnOnce()) -> bool {
    let (all, mut given) = (u64::MAX, 0u64);
    let set_mask = |new: *const u64, old: *mut u64| {
        // SAFETY: both are null or point to a mask of 8 bytes.
        unsafe { syscall(libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, new as usize, old as usize, 8]) }
    };
    // No handler of the program's may run in the copy.
    set_mask(&all, &mut given);
    // SAFETY: all signals are blocked.
    let mut middle = unsafe { fork_twice(0) };
    // qemu's emulation of Linux starts no process that would end without this signal.
    if middle == -libc::EINVAL as isize {
        // SAFETY: as above.
        middle = unsafe { fork_twice(libc::SIGCHLD) };
    }
    if middle == IN_THE_COPY {
        let_go(kept);
        wait();
        // SAFETY: it ends the copy, which has nothing to clean up.
        unsafe { syscall(libc::SYS_exit_group, [0]) };
    }
    let mut status = -1;
    if middle > 0 {
        // SAFETY: `status` outlives the call.
        unsafe { syscall(libc::SYS_wait4, [middle as usize, &raw mut status as usize, libc::__WALL as usize, 0]) };
    }
    set_mask(&given, std::ptr::null_mut());
    status == 0
}

/// The [`file_number`] of the program's file, which stays busy for as long as a copy lives.
pub fn program_file_number() -> Option<u32> {
    file_number(libc::AT_FDCWD, c"/proc/self/exe".as_ptr() as usize)
}

/// Gives up all that somebody may be waiting for the process to give up: pipes, sockets, locks, shared memory, devices
/// and its folder. If memory runs out, the copy is the first to be killed.
fn let_go(kept: usize) {
    close_everything();
    // SAFETY: both strings are terminated.
    unsafe {
        syscall(libc::SYS_chdir, [c"/".as_ptr() as usize]);
        syscall(libc::SYS_prctl, [libc::PR_SET_NAME as usize, c"leakline-copy".as_ptr() as usize]);
    }
    if let Some(score) = File::open(c"/proc/self/oom_score_adj", libc::O_WRONLY) {
        score.write(b"1000");
    }
    let Some(mut scratch) = Pages::bytes(2 * MAX_PATH_BYTES) else { return };
    let needed = [kept, &raw const scratch as usize];
    maps::visit(&mut scratch, |maps::Mapping { addresses, is_shared, path, .. }| {
        if (is_shared || path.starts_with(b"/dev/")) && !needed.iter().any(|address| addresses.contains(address)) {
            // SAFETY: the copy uses nothing but its stack, the agent's private memory and the mapping that is kept.
            unsafe { syscall(libc::SYS_munmap, [addresses.start, addresses.len()]) };
        }
        false
    });
}

fn close_everything() {
    // SAFETY: the copy uses no descriptor that it inherited, and `limit` outlives its call.
    unsafe {
        // This call came with Linux 5.9.
        if syscall(libc::SYS_close_range, [0, u32::MAX as usize, 0]) != 0 {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            syscall(libc::SYS_getrlimit, [libc::RLIMIT_NOFILE as usize, &raw mut limit as usize]);
            for descriptor in 0..limit.rlim_cur as usize {
                syscall(libc::SYS_close, [descriptor]);
            }
        }
    }
}
