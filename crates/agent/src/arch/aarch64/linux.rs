//! What is peculiar to Linux on this processor: system calls, the frames of signals, and kinds of relocation.

use std::mem::offset_of;

/// The relocation for a call that the loader may bind when it is first made: `R_AARCH64_JUMP_SLOT`.
pub const LAZY_RELOCATION: u64 = 1026;
/// The relocation for the first value of one of the program's variables: `R_AARCH64_ABS64`.
pub const DATA_RELOCATION: u64 = 257;
/// The relocations that store a symbol's address: those two, and `R_AARCH64_GLOB_DAT`.
pub const ADDRESS_RELOCATIONS: [u64; 3] = [DATA_RELOCATION, 1025, LAZY_RELOCATION];

/// Makes a system call. A failure is the negated error number.
///
/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn syscall<const N: usize>(number: libc::c_long, given: [usize; N]) -> isize {
    let mut a = [0; 6];
    a[..N].copy_from_slice(&given);
    let result;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the arguments.
    unsafe {
        std::arch::asm!(
            "svc #0", in("x8") number, inlateout("x0") a[0] as isize => result, in("x1") a[1], in("x2") a[2],
            in("x3") a[3], in("x4") a[4], in("x5") a[5], options(nostack),
        );
    }
    result
}

/// Starts a middle process that forks a copy of this one and ends, so that the copy is no child of the program's. The
/// middle process shares our memory, and has the status 1 if its fork failed. Each sends `signal` as it ends, unless that
/// is zero.
///
/// Returns its id or a negated error number, and zero in the copy.
///
/// # Safety
/// Signals must be blocked, since a handler in the middle process would run on our stack.
pub unsafe fn fork_twice(signal: libc::c_int) -> isize {
    let result;
    // SAFETY: the middle process runs while this thread is held, and touches nothing but registers. The copy returns on
    // its own copy of the stack.
    unsafe {
        std::arch::asm!(
            "svc #0", "cbnz x0, 2f",
            "mov x0, {signal}", "svc #0", "cbz x0, 2f",
            "lsr x0, x0, #63", "mov x8, {exit}", "svc #0",
            "2:",
            exit = const libc::SYS_exit, signal = in(reg) signal as usize,
            inout("x8") libc::SYS_clone => _,
            inout("x0") (libc::CLONE_VM | libc::CLONE_VFORK | signal) as isize => result,
            in("x1") 0usize, in("x2") 0usize, in("x3") 0usize, in("x4") 0usize, options(nostack),
        );
    }
    result
}

/// Whether the code at a return address ends a signal's handler. It has no unwind tables that would say so.
pub fn is_return_from_signal(read_code: impl FnOnce() -> Option<[u8; 8]>) -> bool {
    /// `mov x8, SYS_rt_sigreturn` and `svc #0`.
    const RETURN: u64 = 0xd400_0001_d280_1168;
    read_code().map(u64::from_le_bytes) == Some(RETURN)
}

/// Where the kernel has saved the program counter, the stack pointer and the frame pointer of the code that a signal
/// interrupted, and its link register if there is one. `sp` is the stack pointer once the handler has returned.
#[inline(always)]
pub fn places_in_signal_frame(sp: usize) -> ([usize; 3], Option<usize>) {
    let context = sp + size_of::<libc::siginfo_t>() + offset_of!(libc::ucontext_t, uc_mcontext);
    let register = |number: usize| context + offset_of!(libc::mcontext_t, regs) + number * size_of::<usize>();
    let [pc, sp] = [offset_of!(libc::mcontext_t, pc), offset_of!(libc::mcontext_t, sp)].map(|offset| context + offset);
    ([pc, sp, register(29)], Some(register(30)))
}
