//! The registers of a stopped thread on aarch64, and the detour that it is sent on.
//!
//! The way back takes one register, x16. The calling convention gives that up at every call and return, and the C library
//! keeps nothing in it across a system call. So a thread is sent on a detour only from those three kinds of instruction.

use super::handlers::SignalFrame;
use super::request::{NOT_LOADED, PAGE_BYTES, Request};
use super::thread::ptrace;
use crate::linux::proc;
use libc::{c_long, c_uint};
use std::io;
use std::mem::offset_of;

/// This processor has none of the older system calls.
pub const ALSO_RESUMED: [c_long; 0] = [];
const INSTRUCTION_BYTES: u64 = 4;
const SYSTEM_CALL: u32 = 0xd400_0001;
/// The register that has the number of a system call.
const NUMBER: usize = 8;
/// The register that the way back takes.
const SCRATCH: usize = 16;
/// The sets of registers that ptrace reads: `NT_PRSTATUS` and `NT_ARM_TLS`.
const GENERAL: usize = 1;
const THREAD_POINTER: usize = 0x401;
/// The bits of the processor's state that say how the next instruction was branched to.
const BRANCH_TYPE: u64 = 0b11 << 10;
/// The registers after the request in a frame: x0 to x30, the flags, and whether there is SVE.
const SAVED_WORDS: usize = 33;
/// The stack pointer is a multiple of 16, and stays one.
const FRAME_BYTES: usize = (size_of::<Request>() + SAVED_WORDS * size_of::<u64>()).next_multiple_of(16);

pub fn check_support() -> io::Result<()> {
    Ok(())
}

/// The context of a signal, if one starts with these words of a stack.
pub fn signal_frame(words: &[u64], _address: u64) -> Option<SignalFrame> {
    /// The size and the magic number of the vector registers, which follow the others.
    const VECTORS_HEADING: u64 = 0x210 << 32 | 0x4650_8001;
    let index = |offset: usize| offset / size_of::<u64>();
    let first = index(offset_of!(libc::ucontext_t, uc_mcontext.regs));
    let last = index(offset_of!(libc::ucontext_t, uc_mcontext.pstate));
    (*words.get((last + 1).next_multiple_of(2))? == VECTORS_HEADING).then(|| SignalFrame {
        instruction: words[index(offset_of!(libc::ucontext_t, uc_mcontext.pc))],
        blocked_signals: words[index(offset_of!(libc::ucontext_t, uc_sigmask))],
        registers: words[first..last].to_vec(),
    })
}

/// What a stop would hide of a thread's registers. A system call's result takes the place of its first argument.
///
/// These are the six arguments of the call that it waits in, its stack pointer and its instruction, or else fewer words.
pub struct BeforeStop(Vec<u64>);

impl BeforeStop {
    pub fn of(thread: u32) -> BeforeStop {
        let text = proc::text(thread, "syscall").unwrap_or_default();
        let words = text.trim().split(" 0x").skip(1);
        BeforeStop(words.filter_map(|digits| u64::from_str_radix(digits, 16).ok()).collect())
    }
}

/// A thread's general registers.
#[derive(Clone, Copy)]
pub struct Registers {
    general: libc::user_regs_struct,
    thread_pointer: u64,
    /// The instruction that it has come to, or zero if that can't be read.
    next: u32,
}

/// Reads or writes a set of registers.
fn transfer<T>(request: c_uint, thread: u32, set: usize, registers: &mut T) -> io::Result<()> {
    let mut room = libc::iovec { iov_base: (&raw mut *registers).cast(), iov_len: size_of::<T>() };
    ptrace(request, thread, set, &raw mut room as usize)
}

impl Registers {
    pub fn read(thread: u32) -> io::Result<Registers> {
        let mut general = libc::user_regs_struct { regs: [0; 31], sp: 0, pc: 0, pstate: 0 };
        let mut thread_pointer = 0;
        transfer(libc::PTRACE_GETREGSET, thread, GENERAL, &mut general)?;
        transfer(libc::PTRACE_GETREGSET, thread, THREAD_POINTER, &mut thread_pointer)?;
        let (word, mut pair) = (general.pc & !7, [0u32; 2]);
        // SAFETY: the system call stores one word. libc's wrapper would return it, and so hide a failure.
        unsafe { libc::syscall(libc::SYS_ptrace, libc::PTRACE_PEEKTEXT, thread, word, &raw mut pair) };
        Ok(Registers { general, thread_pointer, next: pair[((general.pc - word) / INSTRUCTION_BYTES) as usize] })
    }

    pub fn write(&self, thread: u32) -> io::Result<()> {
        transfer(libc::PTRACE_SETREGSET, thread, GENERAL, &mut { self.general })
    }

    pub fn instruction(&self) -> u64 {
        self.general.pc
    }

    pub fn stack(&self) -> u64 {
        self.general.sp
    }

    pub fn thread_pointer(&self) -> u64 {
        self.thread_pointer
    }

    /// The number and the first three arguments of the system call that the thread was waiting in, or is about to make.
    /// The kernel has wound an interrupted call back, so the two look the same.
    pub fn interrupted_call(&self) -> Option<[u64; 4]> {
        let x = self.general.regs;
        (self.next == SYSTEM_CALL).then_some([x[NUMBER], x[0], x[1], x[2]])
    }

    /// Whether a detour could come back to this instruction.
    ///
    /// A wait for some length of time would begin anew. Once such a thread has been let go, the kernel has it make
    /// `restart_syscall` for the time that is left, and the next stop finds it there.
    pub fn can_be_resumed(&self, may_restart_timeout: bool) -> bool {
        let Some([number, _, flags, _]) = self.interrupted_call() else { return is_call_or_return(self.next) };
        let waits_for_a_length = match number as c_long {
            libc::SYS_nanosleep => true,
            libc::SYS_clock_nanosleep => flags as i32 & libc::TIMER_ABSTIME == 0,
            libc::SYS_futex => flags as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT && self.general.regs[3] != 0,
            _ => false,
        };
        may_restart_timeout || !waits_for_a_length
    }

    /// Some calls, such as `epoll_pwait`, fail with `EINTR` after any stop. This has them made again, as all others are.
    /// Returns whether there was one.
    pub fn hide_interruption(&mut self, BeforeStop(before): &BeforeStop) -> bool {
        let libc::user_regs_struct { regs: x, sp, pc, .. } = self.general;
        // A descriptor is gone even if closing it was interrupted.
        let has_failed = x[0] as i64 == -i64::from(libc::EINTR) && x[NUMBER] as c_long != libc::SYS_close;
        let is_same_call = before.get(1..) == Some(&[x[1], x[2], x[3], x[4], x[5], sp, pc]);
        if has_failed && is_same_call {
            (self.general.regs[0], self.general.pc, self.next) = (before[0], pc - INSTRUCTION_BYTES, SYSTEM_CALL);
        }
        has_failed && is_same_call
    }

    /// What the detour is to find on the stack, and its address: the request, and then the registers to go on with.
    pub fn frame(&self, request: &Request, is_alone: bool) -> (u64, Vec<u8>) {
        let libc::user_regs_struct { regs: mut x, sp, pc, pstate } = self.general;
        x[SCRATCH] = pc;
        let rest = [pstate, std::arch::is_aarch64_feature_detected!("sve").into()];
        let mut frame = request.to_bytes(is_alone);
        frame.extend(x.into_iter().chain(rest).flat_map(u64::to_ne_bytes));
        (sp - FRAME_BYTES as u64, frame)
    }

    /// The registers with which the thread starts on the detour.
    pub fn on_detour(&self, code: u64, frame: u64) -> Registers {
        let pstate = self.general.pstate & !BRANCH_TYPE;
        Registers { general: libc::user_regs_struct { pc: code, sp: frame, pstate, ..self.general }, ..*self }
    }
}

/// Whether an instruction is `bl`, `blr` or `ret`, and does not itself take its target from [`SCRATCH`].
fn is_call_or_return(instruction: u32) -> bool {
    const CALL: u32 = 0b10_0101;
    const CALL_BY_REGISTER: u32 = 0xd63f_0000;
    const RETURN: u32 = 0xd65f_03c0;
    let register = instruction >> 5 & 31;
    let is_call_by_register = instruction == CALL_BY_REGISTER | register << 5 && register as usize != SCRATCH;
    instruction >> 26 == CALL || instruction == RETURN || is_call_by_register
}

std::arch::global_asm!(
    ".pushsection .rodata.leakline_detour,\"a\"",
    ".arch_extension sve",
    ".balign 4",
    ".globl leakline_detour, leakline_detour_end",
    ".hidden leakline_detour, leakline_detour_end",
    // Stores or loads the vector registers at the stack pointer. Any system call would clear SVE's part of them.
    ".macro leakline_vectors verb",
    "mov x9, sp",
    "ldr x10, [x19, #{request_bytes} + 8 * ({saved_words} - 1)]",
    "cbnz x10, 91f",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\verb q\\n, [x9, #16 * \\n]",
    ".endr",
    "b 92f",
    "91:",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\verb z\\n, [x9, #\\n, mul vl]",
    ".endr",
    "add x9, x9, #{vector_bytes}",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    "\\verb p\\n, [x9, #\\n, mul vl]",
    ".endr",
    "92:",
    ".endm",
    "leakline_detour:",
    // x19 keeps the frame. Below it go the thread's signal mask, a handle, and the vector registers.
    "mov x19, sp",
    "sub sp, sp, #{vector_bytes}",
    "sub sp, sp, #{predicate_bytes} + 16",
    "leakline_vectors str",
    "mrs x22, fpsr",
    // Signals wait until the thread is back.
    "mov x0, #{block}",
    "add x1, x19, #{signals}",
    "sub x2, x19, #16",
    "bl 8f",
    "ldr x9, [x19, #{errno_location}]",
    "blr x9",
    "mov x20, x0",
    "ldr w21, [x0]",
    // The request is copied to a page of its own, since a new thread outlives the frame.
    "ldr x0, [x19, #{page}]",
    "mov x1, #{page_bytes}",
    "mov x2, #{read_and_write}",
    "mov x3, #{private_zeros}",
    "mov x4, #-1",
    "mov x5, xzr",
    "mov x8, #{mmap}",
    "svc #0",
    "tbnz x0, #63, 3f",
    "mov x9, #{request_bytes}",
    "21:",
    "sub x9, x9, #8",
    "ldr x10, [x19, x9]",
    "str x10, [x0, x9]",
    "cbnz x9, 21b",
    "ldr x9, [x0, #{pthread_create}]",
    "cbnz x9, 2f",
    "bl 4f",
    "b 3f",
    "2:",
    "mov x3, x0",
    "sub x0, x19, #8",
    "mov x1, xzr",
    "adr x2, 4f",
    "blr x9",
    "cbnz w0, 3f",
    "ldr x0, [x19, #-8]",
    "ldr x9, [x19, #{pthread_detach}]",
    "blr x9",
    // All is put back. A `ret` may go to any instruction, where a `br` is checked.
    "3:",
    "str w21, [x20]",
    "mov x0, #{set_mask}",
    "sub x1, x19, #16",
    "mov x2, xzr",
    "bl 8f",
    "msr fpsr, x22",
    "leakline_vectors ldr",
    "add x16, x19, #{request_bytes}",
    "ldr x9, [x16, #8 * 31]",
    "and x9, x9, #0xf0000000",
    "msr nzcv, x9",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
    "ldr x\\n, [x16, #8 * \\n]",
    ".endr",
    // The frame is read to its end before the stack pointer leaves it to a signal's handler.
    "ldr x16, [x16, #8 * 16]",
    "add sp, sp, #{vector_bytes}",
    "add sp, sp, #{predicate_bytes} + 16",
    "add sp, sp, #{frame_bytes}",
    "ret x16",
    // This function takes the page. It loads the library unless that is there, and makes the call.
    "4:",
    "hint #34",
    "stp x19, x30, [sp, #-16]!",
    "mov x19, x0",
    "ldr x0, [x19, #{function}]",
    "cbnz x0, 5f",
    "add x0, x19, #{path}",
    "ldr x1, [x19, #{dlopen_flags}]",
    "ldr x9, [x19, #{dlopen}]",
    "blr x9",
    "cbz x0, 6f",
    "add x1, x19, #{name}",
    "ldr x9, [x19, #{dlsym}]",
    "blr x9",
    "5:",
    "mov x9, x0",
    "add x0, x19, #{argument}",
    "blr x9",
    "str w0, [x19, #{outcome}]",
    "cbnz w0, 7f",
    "mov x0, x19",
    "mov x1, #{page_bytes}",
    "mov x8, #{munmap}",
    "svc #0",
    "b 7f",
    // After a failure the page stays, with the loader's message.
    "6:",
    "ldr x9, [x19, #{dlerror}]",
    "cbz x9, 62f",
    "blr x9",
    "mov x9, #{request_bytes}",
    "61:",
    "ldrb w10, [x0], #1",
    "strb w10, [x19, x9]",
    "add x9, x9, #1",
    "cbz w10, 62f",
    "cmp x9, #{page_bytes} - 1",
    "b.lo 61b",
    "62:",
    "mov w9, #{not_loaded}",
    "str w9, [x19, #{outcome}]",
    "7:",
    "ldp x19, x30, [sp], #16",
    "ret",
    // This function changes the mask of signals.
    "8:",
    "mov x3, #8",
    "mov x8, #{sigprocmask}",
    "svc #0",
    "ret",
    "leakline_detour_end:",
    ".popsection",
    vector_bytes = const 32 * 256,
    predicate_bytes = const 16 * 32,
    saved_words = const SAVED_WORDS,
    frame_bytes = const FRAME_BYTES,
    block = const libc::SIG_BLOCK,
    set_mask = const libc::SIG_SETMASK,
    read_and_write = const libc::PROT_READ | libc::PROT_WRITE,
    private_zeros = const libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    mmap = const libc::SYS_mmap,
    munmap = const libc::SYS_munmap,
    sigprocmask = const libc::SYS_rt_sigprocmask,
    page_bytes = const PAGE_BYTES,
    request_bytes = const size_of::<Request>(),
    not_loaded = const NOT_LOADED,
    page = const offset_of!(Request, page),
    outcome = const offset_of!(Request, outcome),
    function = const offset_of!(Request, function),
    errno_location = const offset_of!(Request, errno_location),
    pthread_create = const offset_of!(Request, pthread_create),
    pthread_detach = const offset_of!(Request, pthread_detach),
    dlopen = const offset_of!(Request, dlopen),
    dlopen_flags = const offset_of!(Request, dlopen_flags),
    dlsym = const offset_of!(Request, dlsym),
    dlerror = const offset_of!(Request, dlerror),
    signals = const offset_of!(Request, signals),
    name = const offset_of!(Request, name),
    argument = const offset_of!(Request, argument),
    path = const offset_of!(Request, path),
);
