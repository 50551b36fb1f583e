//! Makes a frozen copy of the process's private memory: a fork that the program can't see, and that runs none of its
//! code. Pages are copied only as the process goes on to change them.

use super::{File, Pages, maps, syscall};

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
    let middle = fork_twice();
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

/// Starts a middle process that forks the copy and ends, so that the copy is no child of the program's. The middle
/// one shares our memory, and sends no signal when it ends. Returns its id, an error, or [`IN_THE_COPY`].
fn fork_twice() -> isize {
    let result;
    // SAFETY: the middle process runs on our stack while we are held, and touches nothing but registers. Its status
    // is 1 if the fork failed. The copy returns on its own copy of the stack.
    unsafe {
        std::arch::asm!(
            "syscall", "test rax, rax", "jnz 2f",
            "mov eax, {clone}", "xor edi, edi", "syscall", "test rax, rax", "jz 2f",
            "shr rax, 63", "mov edi, eax", "mov eax, {exit}", "syscall",
            "2:",
            clone = const libc::SYS_clone, exit = const libc::SYS_exit,
            inlateout("rax") libc::SYS_clone as isize => result,
            inlateout("rdi") (libc::CLONE_VM | libc::CLONE_VFORK) as usize => _,
            in("rsi") 0usize, in("rdx") 0usize, in("r10") 0usize, in("r8") 0usize,
            lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    result
}

/// Gives up all that somebody may be waiting for the process to give up: pipes, sockets, locks, shared memory, devices
/// and its folder. If memory runs out, the copy is the first to be killed.
fn let_go(kept: usize) {
    close_everything();
    // SAFETY: the strings are terminated, and the length of the number is given.
    unsafe {
        syscall(libc::SYS_chdir, [c"/".as_ptr() as usize]);
        syscall(libc::SYS_prctl, [libc::PR_SET_NAME as usize, c"leakline-copy".as_ptr() as usize]);
        if let Some(score) = File::open(c"/proc/self/oom_score_adj", libc::O_WRONLY) {
            syscall(libc::SYS_write, [score.0, c"1000".as_ptr() as usize, 4]);
        }
    }
    let Some(mut scratch) = Pages::bytes(2 * libc::PATH_MAX as usize) else { return };
    let needed = [kept, &raw const scratch as usize];
    maps::visit(&mut scratch, |maps::Mapping { addresses, is_shared, path }| {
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
            (0..limit.rlim_cur as usize).for_each(|descriptor| _ = syscall(libc::SYS_close, [descriptor]));
        }
    }
}
