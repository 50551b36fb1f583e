//! The registers of a stopped thread on aarch64, and the detour that it is sent on.
//!
//! No jump leaves all registers as they were. So the way back is that from a signal's handler, with a frame that is made
//! here. But that forgets how long an interrupted wait had left. A thread at a system call therefore comes back by a jump
//! through x16, in which the C library keeps nothing across such a call.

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
/// The sets of registers that ptrace reads: `NT_PRSTATUS`, `NT_PRFPREG`, `NT_ARM_TLS` and `NT_ARM_SVE`.
const GENERAL: usize = 1;
const VECTORS: usize = 2;
const THREAD_POINTER: usize = 0x401;
const SCALABLE: usize = 0x405;
/// The bits of the processor's state that say how the next instruction was branched to.
const BRANCH_TYPE: u64 = 0b11 << 10;

/// A signal's frame has the general registers, and then *records* of the others. Each begins with a number and its size.
const VECTORS_HEADING: u64 = 0x210 << 32 | 0x4650_8001;
const SCALABLE_NUMBER: u64 = 0x5356_4501;
const ROOM_FOR_RECORDS: usize = 4096;

/// A detour's frame has the request, a word that says which way leads back, and the frame of a signal.
const WAY_BACK: usize = size_of::<Request>();
const SIGNAL_FRAME: usize = (WAY_BACK + size_of::<u64>()).next_multiple_of(16);
const CONTEXT: usize = SIGNAL_FRAME + size_of::<libc::siginfo_t>();
const GENERAL_REGISTERS: usize = CONTEXT + offset_of!(libc::ucontext_t, uc_mcontext.regs);
const RECORDS: usize = (GENERAL_REGISTERS + size_of::<libc::user_regs_struct>()).next_multiple_of(16);
const FRAME_BYTES: usize = RECORDS + ROOM_FOR_RECORDS;

/// Whether the processor checks each return of the process against a stack of its own.
pub fn has_shadow_stack(pid: u32) -> bool {
    // Here it is called a guarded control stack, and only its mapping tells of it.
    let is_one = |line: &str| line.starts_with("VmFlags:") && line.split(' ').any(|flag| flag == "ss");
    proc::text(pid, "smaps").is_ok_and(|mappings| mappings.lines().any(is_one))
}

pub fn check_support() -> io::Result<()> {
    Ok(())
}

/// The context of a signal, if one starts with these words of a stack.
pub fn signal_frame(words: &[u64], _address: u64) -> Option<SignalFrame> {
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

/// A thread's registers.
#[derive(Clone)]
pub struct Registers {
    general: libc::user_regs_struct,
    thread_pointer: u64,
    /// The instruction that it has come to, or zero if that can't be read.
    next: u32,
    /// Its vector registers, as the records of a signal's frame.
    records: Vec<u64>,
}

fn read_records(thread: u32) -> io::Result<Vec<u64>> {
    /// 32 registers of two words, and one word for the status and the controls.
    const VECTOR_WORDS: usize = 64;
    let mut vectors = [0u64; VECTOR_WORDS + 2];
    transfer(libc::PTRACE_GETREGSET, thread, VECTORS, &mut vectors)?;
    let mut records = [&[VECTORS_HEADING, vectors[VECTOR_WORDS]], &vectors[..VECTOR_WORDS]].concat();
    // The heading has two sizes, and then the length of a vector, its greatest length, and whether they are in use.
    let mut scalable = [0u64; 2 * ROOM_FOR_RECORDS / size_of::<u64>()];
    if transfer(libc::PTRACE_GETREGSET, thread, SCALABLE, &mut scalable).is_ok() && scalable[1] >> 32 & 1 != 0 {
        let length = u64::from(scalable[1] as u16);
        // There are 32 vectors, and 17 predicates with a bit for each of a vector's bytes.
        let bytes = (16 + 32 * length + 17 * length / 8).next_multiple_of(16);
        records.extend([bytes << 32 | SCALABLE_NUMBER, length]);
        records.extend(scalable.iter().take(bytes as usize / size_of::<u64>()).skip(2));
    }
    Ok(records)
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
        let next = pair[((general.pc - word) / INSTRUCTION_BYTES) as usize];
        Ok(Registers { general, thread_pointer, next, records: read_records(thread)? })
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
        let Some([number, _, flags, _]) = self.interrupted_call() else {
            return size_of_val(&self.records[..]) < ROOM_FOR_RECORDS;
        };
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

    /// What the detour is to find on the stack, and its address.
    pub fn frame(&self, request: &Request, is_alone: bool) -> (u64, Vec<u8>) {
        /// With such flags, the return from a signal leaves the thread's stack for handlers as it is.
        const NO_STACK_FLAGS: u64 = 0x7f;
        let mut frame = request.to_bytes(is_alone);
        let mut put = |offset: usize, words: &[u64]| {
            frame.resize(offset, 0);
            frame.extend(words.iter().copied().flat_map(u64::to_ne_bytes));
        };
        let libc::user_regs_struct { regs, sp, pc, pstate } = self.general;
        put(WAY_BACK, &[self.interrupted_call().is_some().into()]);
        put(CONTEXT + offset_of!(libc::ucontext_t, uc_stack.ss_flags), &[NO_STACK_FLAGS]);
        put(GENERAL_REGISTERS, &[&regs[..], &[sp, pc, pstate]].concat());
        put(RECORDS, &self.records);
        frame.resize(FRAME_BYTES, 0);
        (sp - FRAME_BYTES as u64, frame)
    }

    /// The registers with which the thread starts on the detour.
    pub fn on_detour(&self, code: u64, frame: u64) -> Registers {
        let pstate = self.general.pstate & !BRANCH_TYPE;
        Registers { general: libc::user_regs_struct { pc: code, sp: frame, pstate, ..self.general }, ..self.clone() }
    }
}

std::arch::global_asm!(
    ".pushsection .rodata.leakline_detour,\"a\"",
    ".balign 4",
    ".globl leakline_detour, leakline_detour_end",
    ".hidden leakline_detour, leakline_detour_end",
    "leakline_detour:",
    // x19 keeps the frame. Below it goes a thread's handle.
    "mov x19, sp",
    "sub sp, sp, #16",
    // Signals wait until the thread is back.
    "mov x0, #{block}",
    "add x1, x19, #{signals}",
    "add x2, x19, #{mask}",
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
    // All is put back.
    "3:",
    "str w21, [x20]",
    "ldr x9, [x19, #{way_back}]",
    "cbnz x9, 31f",
    "add sp, x19, #{signal_frame}",
    "mov x8, #{sigreturn}",
    "svc #0",
    "31:",
    "mov x0, #{set_mask}",
    "add x1, x19, #{mask}",
    "mov x2, xzr",
    "bl 8f",
    "add x9, x19, #{records}",
    "ldr w10, [x9, #8]",
    "msr fpsr, x10",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "ldr q\\n, [x9, #16 + 16 * \\n]",
    ".endr",
    "add x16, x19, #{general_registers}",
    "ldr x9, [x16, #8 * 33]",
    "and x9, x9, #0xf0000000",
    "msr nzcv, x9",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
    "ldr x\\n, [x16, #8 * \\n]",
    ".endr",
    // The frame is read to its end before a signal's handler may write over it. A `ret` may go to any instruction.
    "ldr x16, [x16, #8 * 32]",
    "add sp, sp, #16 + {records}",
    "add sp, sp, #{room_for_records}",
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
    way_back = const WAY_BACK,
    signal_frame = const SIGNAL_FRAME,
    mask = const CONTEXT + offset_of!(libc::ucontext_t, uc_sigmask),
    general_registers = const GENERAL_REGISTERS,
    records = const RECORDS,
    room_for_records = const ROOM_FOR_RECORDS,
    sigreturn = const libc::SYS_rt_sigreturn,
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
