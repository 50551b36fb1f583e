//! The registers of a stopped thread on x86-64, and the detour that it is sent on.

use super::handlers::SignalFrame;
use super::request::{NOT_LOADED, PAGE_BYTES, Request};
use super::thread::ptrace;
use libc::c_long;
use std::io;
use std::mem::offset_of;

/// The older system calls that go on after a stop with the time that they had left.
pub const ALSO_RESUMED: [c_long; 4] = [libc::SYS_poll, libc::SYS_select, libc::SYS_pause, libc::SYS_accept];
/// A function may keep data in so many bytes below its stack pointer.
const RED_ZONE_BYTES: u64 = 128;
const SYSCALL_BYTES: u64 = 2;
/// The results by which the kernel notes that a system call is to be made again. The last goes on with the time that is
/// left, and the one before it ends with `EINTR` if a signal's handler runs.
const RESTARTS: [i64; 4] = [-512, -513, UNLESS_HANDLED, WITH_TIME_LEFT];
const UNLESS_HANDLED: i64 = -514;
const WITH_TIME_LEFT: i64 = -516;
/// The context of a signal, if one starts with these words of a stack, which lie at `address`.
pub fn signal_frame(words: &[u64], address: u64) -> Option<SignalFrame> {
    const USER_CODE_SEGMENT: u16 = 0x33;
    let from = |offset: usize| words.get(offset / size_of::<u64>()..);
    let registers = from(offset_of!(libc::ucontext_t, uc_mcontext.gregs))?.get(..=libc::REG_CSGSFS as usize)?;
    (registers[libc::REG_CSGSFS as usize] as u16 == USER_CODE_SEGMENT).then_some(())?;
    // The vector registers lie between the context and the interrupted code's frame.
    let vectors = from(offset_of!(libc::ucontext_t, uc_mcontext.fpregs))?.first()?;
    (address..registers[libc::REG_RSP as usize]).contains(vectors).then_some(())?;
    let blocked_signals = *from(offset_of!(libc::ucontext_t, uc_sigmask))?.first()?;
    Some(SignalFrame { instruction: registers[libc::REG_RIP as usize], blocked_signals, registers: registers.to_vec() })
}

/// A thread's general registers.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Registers(libc::user_regs_struct);

/// What a stop would hide of a thread's registers. Here that is nothing.
pub struct BeforeStop;

impl BeforeStop {
    pub fn of(_thread: u32) -> BeforeStop {
        BeforeStop
    }
}

/// Whether the processor checks each return of the process against a stack of its own.
pub fn has_shadow_stack(pid: u32) -> bool {
    let is_on = |line: &str| line.starts_with("x86_Thread_features:") && line.contains("shstk");
    crate::linux::proc::text(pid, "status").is_ok_and(|status| status.lines().any(is_on))
}

pub fn check_support() -> io::Result<()> {
    is_x86_feature_detected!("xsave").then_some(()).ok_or_else(|| io::Error::other("this processor has no XSAVE"))
}

impl Registers {
    pub fn read(thread: u32) -> io::Result<Registers> {
        // SAFETY: it is all integers.
        let mut registers: Registers = unsafe { std::mem::zeroed() };
        ptrace(libc::PTRACE_GETREGS, thread, 0, &raw mut registers as usize).map(|()| registers)
    }

    pub fn write(&self, thread: u32) -> io::Result<()> {
        ptrace(libc::PTRACE_SETREGS, thread, 0, &raw const *self as usize)
    }

    /// Whether a detour could come back to this instruction. Here it can to any, and no timeout begins anew.
    pub fn can_be_resumed(&self, _may_restart_timeout: bool) -> bool {
        true
    }

    pub fn instruction(&self) -> u64 {
        self.0.rip
    }

    pub fn stack(&self) -> u64 {
        self.0.rsp
    }

    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    /// The number and the first three arguments of the system call that the thread was waiting in, if it was.
    pub fn interrupted_call(&self) -> Option<[u64; 4]> {
        let libc::user_regs_struct { orig_rax, rax, rdi, rsi, rdx, .. } = self.0;
        (orig_rax as i64 >= 0 && RESTARTS.contains(&(rax as i64))).then_some([orig_rax, rdi, rsi, rdx])
    }

    /// Some calls, such as `epoll_wait`, fail with `EINTR` after any stop. This has them made again, as all others are.
    /// Returns whether there was one.
    pub fn hide_interruption(&mut self, _: &BeforeStop) -> bool {
        let (number, result) = (self.0.orig_rax as i64, self.0.rax as i64);
        // A descriptor is gone even if closing it was interrupted.
        let has_failed = number >= 0 && number != libc::SYS_close && result == -i64::from(libc::EINTR);
        if has_failed {
            self.0.rax = UNLESS_HANDLED as u64;
        }
        has_failed
    }

    /// What the detour is to find on the stack, and its address: the request, and then the registers to go on with.
    pub fn frame(&self, request: &Request, is_alone: bool) -> (u64, Vec<u8>) {
        let mut r = self.0;
        if self.interrupted_call().is_some() {
            r.rax = if r.rax as i64 == WITH_TIME_LEFT { libc::SYS_restart_syscall as u64 } else { r.orig_rax };
            r.rip -= SYSCALL_BYTES;
        }
        let mut frame = request.to_bytes(is_alone);
        let low = [r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp];
        let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.eflags, r.rip];
        frame.extend(low.into_iter().chain(high).flat_map(u64::to_ne_bytes));
        (r.rsp - RED_ZONE_BYTES - frame.len() as u64, frame)
    }

    /// The registers with which the thread starts on the detour.
    pub fn on_detour(&self, code: u64, frame: u64) -> Registers {
        const NO_SYSTEM_CALL: u64 = u64::MAX;
        Registers(libc::user_regs_struct { rip: code, rsp: frame, orig_rax: NO_SYSTEM_CALL, ..self.0 })
    }
}

std::arch::global_asm!(
    ".pushsection .rodata.leakline_detour,\"a\"",
    ".globl leakline_detour, leakline_detour_end",
    ".hidden leakline_detour, leakline_detour_end",
    "leakline_detour:",
    // rbp keeps the frame. Below it go the vector registers but for AMX's, the thread's signal mask, and a handle.
    "mov rbp, rsp",
    "sub rsp, 3072",
    "and rsp, -64",
    "cld",
    "mov rdi, rsp",
    "mov ecx, 3072",
    "xor eax, eax",
    "rep stosb",
    "mov al, {vectors}",
    "xor edx, edx",
    "xsave64 [rsp + 64]",
    // Signals wait until the thread is back.
    "xor edi, edi",
    "lea rsi, [rbp + {signals}]",
    "mov rdx, rsp",
    "call 8f",
    "call [rbp + {errno_location}]",
    "mov r12, rax",
    "mov r13d, [rax]",
    // The request is copied to a page of its own, since a new thread outlives the frame.
    "mov rdi, [rbp + {page}]",
    "mov esi, {page_bytes}",
    "mov edx, {read_and_write}",
    "mov r10d, {private_zeros}",
    "or r8, -1",
    "xor r9d, r9d",
    "mov eax, {mmap}",
    "syscall",
    "test rax, rax",
    "js 3f",
    "mov rdi, rax",
    "mov rsi, rbp",
    "mov ecx, {request_bytes}",
    "rep movsb",
    "mov rdi, rax",
    "mov rbx, [rax + {pthread_create}]",
    "test rbx, rbx",
    "jnz 2f",
    "call 4f",
    "jmp 3f",
    "2:",
    "lea rdi, [rsp + 8]",
    "xor esi, esi",
    "lea rdx, [rip + 4f]",
    "mov rcx, rax",
    "call rbx",
    "test eax, eax",
    "jnz 3f",
    "mov rdi, [rsp + 8]",
    "call [rbp + {pthread_detach}]",
    // All is put back. The last instruction returns past the red zone.
    "3:",
    "mov [r12], r13d",
    "mov edi, {set_mask}",
    "mov rsi, rsp",
    "xor edx, edx",
    "call 8f",
    "mov eax, {vectors}",
    "xrstor64 [rsp + 64]",
    "lea rsp, [rbp + {request_bytes}]",
    ".irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15",
    "pop \\register",
    ".endr",
    "popfq",
    "ret {red_zone}",
    // This function takes the page. It loads the library unless that is there, and makes the call.
    "4:",
    "push rbx",
    "mov rbx, rdi",
    "mov rax, [rbx + {function}]",
    "test rax, rax",
    "jnz 5f",
    "lea rdi, [rbx + {path}]",
    "mov esi, [rbx + {dlopen_flags}]",
    "call [rbx + {dlopen}]",
    "test rax, rax",
    "jz 6f",
    "mov rdi, rax",
    "lea rsi, [rbx + {name}]",
    "call [rbx + {dlsym}]",
    "5:",
    "lea rdi, [rbx + {argument}]",
    "call rax",
    "mov [rbx + {outcome}], eax",
    "test eax, eax",
    "jnz 7f",
    "mov rdi, rbx",
    "mov esi, {page_bytes}",
    "mov eax, {munmap}",
    "syscall",
    "jmp 7f",
    // After a failure the page stays, with the loader's message.
    "6:",
    "mov rax, [rbx + {dlerror}]",
    "test rax, rax",
    "jz 62f",
    "call rax",
    "mov rsi, rax",
    "lea rdi, [rbx + {request_bytes}]",
    "mov ecx, {page_bytes} - {request_bytes} - 1",
    "61:",
    "lodsb",
    "stosb",
    "test al, al",
    "loopnz 61b",
    "62:",
    "mov dword ptr [rbx + {outcome}], {not_loaded}",
    "7:",
    "pop rbx",
    "ret",
    // This function changes the mask of signals.
    "8:",
    "mov r10d, 8",
    "mov eax, {sigprocmask}",
    "syscall",
    "ret",
    "leakline_detour_end:",
    ".popsection",
    vectors = const 0b1110_0111,
    set_mask = const libc::SIG_SETMASK,
    read_and_write = const libc::PROT_READ | libc::PROT_WRITE,
    private_zeros = const libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    mmap = const libc::SYS_mmap,
    munmap = const libc::SYS_munmap,
    sigprocmask = const libc::SYS_rt_sigprocmask,
    red_zone = const RED_ZONE_BYTES,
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
