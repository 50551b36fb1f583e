//! What is peculiar to Linux on this processor: system calls, the frames of signals, and kinds of relocation.

/// The relocation for a call that the loader may bind when it is first made: `R_X86_64_JUMP_SLOT`.
pub const LAZY_RELOCATION: u64 = 7;
/// The relocation for the first value of one of the program's variables: `R_X86_64_64`.
pub const DATA_RELOCATION: u64 = 1;
/// The relocations that store a symbol's address: those two, and `R_X86_64_GLOB_DAT`.
pub const ADDRESS_RELOCATIONS: [u64; 3] = [DATA_RELOCATION, 6, LAZY_RELOCATION];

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
            "syscall", inlateout("rax") number as isize => result, in("rdi") a[0], in("rsi") a[1], in("rdx") a[2],
            in("r10") a[3], in("r8") a[4], in("r9") a[5], lateout("rcx") _, lateout("r11") _, options(nostack),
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
            "syscall", "test rax, rax", "jnz 2f",
            "mov eax, {clone}", "and edi, 0xff", "syscall", "test rax, rax", "jz 2f",
            "shr rax, 63", "mov edi, eax", "mov eax, {exit}", "syscall",
            "2:",
            clone = const libc::SYS_clone, exit = const libc::SYS_exit,
            inlateout("rax") libc::SYS_clone as isize => result,
            inlateout("rdi") (libc::CLONE_VM | libc::CLONE_VFORK | signal) as usize => _,
            in("rsi") 0usize, in("rdx") 0usize, in("r10") 0usize, in("r8") 0usize,
            lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    result
}

/// Whether the code at a return address ends a signal's handler. Here its unwind tables say so.
pub fn is_return_from_signal(_read_code: impl FnOnce() -> Option<[u8; 8]>) -> bool {
    false
}

/// Where the kernel has saved the program counter, the stack pointer and the frame pointer of the code that a signal
/// interrupted, and its link register if there is one. `sp` is the stack pointer once the handler has returned.
#[inline(always)]
pub fn places_in_signal_frame(sp: usize) -> ([usize; 3], Option<usize>) {
    let registers = sp + std::mem::offset_of!(libc::ucontext_t, uc_mcontext);
    ([libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| registers + index as usize * size_of::<usize>()), None)
}
