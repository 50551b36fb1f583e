//! The operating system. System calls are made directly: libc's wrappers set `errno`, may be cancellation points,
//! and may be hooked, by us or by somebody else.

pub mod copy;
pub mod elf;
pub mod imports;
pub mod lasting;
mod loaded;
mod maps;
pub mod module;
pub mod older;
mod pages;
pub mod tls;

pub use pages::{PageAllocator, Pages, PagesBox};
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub const PAGE_BYTES: usize = 4096;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// For the agent's constructor, which runs after those of libc and the other libraries behind it.
pub fn note_start() {
    HAS_STARTED.store(true, Relaxed);
}

pub fn has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}

/// Makes a system call. A failure is the negated error number.
///
/// # Safety
/// The arguments must be valid for that call.
unsafe fn syscall<const N: usize>(number: libc::c_long, given: [usize; N]) -> isize {
    let mut a = [0; 6];
    a[..N].copy_from_slice(&given);
    let result;
    // SAFETY: the kernel's calling convention; the caller vouches for the arguments.
    unsafe {
        std::arch::asm!(
            "syscall", inlateout("rax") number as isize => result, in("rdi") a[0], in("rsi") a[1], in("rdx") a[2],
            in("r10") a[3], in("r8") a[4], in("r9") a[5], lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    result
}

/// For names that macros put together. A missing terminator fails the build.
pub const fn c_string(with_nul: &str) -> &CStr {
    let Ok(string) = CStr::from_bytes_with_nul(with_nul.as_bytes()) else { panic!("not a C string") };
    string
}

pub fn process_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { syscall(libc::SYS_getpid, []) as u32 }
}

pub fn thread_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { syscall(libc::SYS_gettid, []) as u32 }
}

pub fn thread_has_ended(process: u32, thread: u32) -> bool {
    // SAFETY: signal 0 only asks.
    unsafe { syscall(libc::SYS_tgkill, [process as usize, thread as usize, 0]) == -libc::ESRCH as isize }
}

pub fn process_has_ended(process: u32) -> bool {
    // SAFETY: signal 0 only asks.
    unsafe { syscall(libc::SYS_kill, [process as usize, 0]) == -libc::ESRCH as isize }
}

pub fn sleep_ns(nanoseconds: u32) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    // SAFETY: `time` outlives the call.
    unsafe { syscall(libc::SYS_nanosleep, [&raw const time as usize, 0]) };
}

pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call, which can't fail and so leaves errno alone.
    unsafe {
        // That of glibc 2.17 crashes until libc has started, and a program can allocate before then.
        if has_started() {
            libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        } else {
            syscall(libc::SYS_clock_gettime, [libc::CLOCK_MONOTONIC as usize, &raw mut time as usize]);
        }
    }
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// Whether the word at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel copies the mask in before it rejects the operation ~0, so nothing changes.
    unsafe { address != 0 && syscall(libc::SYS_rt_sigprocmask, [!0, address, 0, 8]) != -libc::EFAULT as isize }
}

/// Whether a signal that asks a process to end would do so, if this thread raised it now.
pub fn is_fatal_request(signal: libc::c_int) -> bool {
    // The first process of a namespace ignores the signals that it has no handler for.
    if ![libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal) || process_id() == 1 {
        return false;
    }
    // The kernel's action is a handler, flags, a restorer and a mask. A call that fails leaves these values.
    let (mut action, mut blocked) = ([libc::SIG_IGN; 4], u64::MAX);
    // SAFETY: with no new action and no new mask, the calls only write the present ones into these variables.
    unsafe {
        syscall(libc::SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, 8]);
        syscall(libc::SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 0, &raw mut blocked as usize, 8]);
    }
    action[0] == libc::SIG_DFL && blocked & 1 << (signal - 1) == 0
}

/// Whether this thread is running a signal handler on a stack that was set aside for those.
pub fn is_on_signal_stack() -> bool {
    let mut stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: `stack` outlives the call, which only asks.
    unsafe { syscall(libc::SYS_sigaltstack, [0, &raw mut stack as usize]) };
    stack.ss_flags & libc::SS_ONSTACK != 0
}

/// The size of a System V segment.
pub fn segment_bytes(id: libc::c_int) -> Option<u64> {
    // SAFETY: all zeros is a valid `shmid_ds`, which outlives the call.
    unsafe {
        let mut status: libc::shmid_ds = std::mem::zeroed();
        let result = syscall(libc::SYS_shmctl, [id as usize, libc::IPC_STAT as usize, &raw mut status as usize]);
        (result == 0).then_some(status.shm_segsz as u64)
    }
}

/// The result of a function that this libc does not have, and that the program has found only in the agent.
#[cold]
pub fn fail_as_missing() -> usize {
    // SAFETY: errno's location is valid for the life of the thread.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    !0
}

/// Whether all of a page-aligned range is mapped. Unlike reading, asking does not grow a stack.
pub fn is_mapped(start: usize, bytes: usize) -> bool {
    // SAFETY: MS_ASYNC does nothing but check the range.
    unsafe { syscall(libc::SYS_msync, [start, bytes, libc::MS_ASYNC as usize]) == 0 }
}

/// Makes the pages under a range writable.
pub fn make_writable(start: usize, bytes: usize, executable: bool) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE | if executable { libc::PROT_EXEC } else { 0 };
    let page = start & !(PAGE_BYTES - 1);
    // SAFETY: the pages lose no right that the caller says they need.
    unsafe { syscall(libc::SYS_mprotect, [page, start + bytes - page, access as usize]) == 0 }
}

/// The address of this thread's descriptor. Its static thread-local variables lie just below.
pub fn thread_pointer() -> usize {
    // SAFETY: it can't fail.
    unsafe { libc::pthread_self() as usize }
}

/// An address above every frame on this thread's own stack, and in the same mapping.
pub fn stack_top() -> usize {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    // SAFETY: glibc sets `__libc_stack_end` before any code runs. Other threads' descriptors top their stacks,
    // and the main thread's lies elsewhere, below its stack. After a fork a thread stays on the stack that it had.
    let (main, descriptor) = (unsafe { __libc_stack_end }, thread_pointer());
    let here = &raw const main as usize;
    if (here..main).contains(&descriptor) { descriptor } else { main }
}

/// Whether the real user may read a file, without any capability that an exec would take away.
pub fn may_read(path: &CStr) -> bool {
    // SAFETY: the path is terminated.
    unsafe { syscall(libc::SYS_faccessat, [libc::AT_FDCWD as usize, path.as_ptr() as usize, libc::R_OK as usize]) == 0 }
}

/// The low half of a file's inode number. `path` is the address of its name, relative to `folder`.
pub fn file_number(folder: libc::c_int, path: usize) -> Option<u32> {
    // SAFETY: all zeros is a valid `stat`, which outlives the call. The kernel checks the address of the name.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        let result = syscall(libc::SYS_newfstatat, [folder as usize, path, &raw mut status as usize, 0]);
        (result == 0).then_some(status.st_ino as u32)
    }
}

pub fn read_link<'a>(path: &CStr, out: &'a mut [u8]) -> Option<&'a [u8]> {
    // SAFETY: the path is terminated and the buffer's length is given.
    let length = unsafe { syscall(libc::SYS_readlink, [path.as_ptr() as usize, out.as_mut_ptr() as usize, out.len()]) };
    out.get(..usize::try_from(length).ok()?)
}

/// Runs code that may set `errno`, and puts it back.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: errno's location is valid for the life of the thread.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

/// A descriptor that is open only for a moment.
pub struct File(usize);

impl File {
    pub fn open(path: &CStr, flags: libc::c_int) -> Option<File> {
        // SAFETY: the path is terminated.
        let opened = unsafe { syscall(libc::SYS_open, [path.as_ptr() as usize, (flags | libc::O_CLOEXEC) as usize]) };
        usize::try_from(opened).ok().map(File)
    }

    pub fn read(&self, out: &mut [u8]) -> usize {
        // SAFETY: the buffer's length is given.
        unsafe { syscall(libc::SYS_read, [self.0, out.as_mut_ptr() as usize, out.len()]).max(0) as usize }
    }

    /// Maps `count` values of the file for good.
    ///
    /// # Safety
    /// Any bytes must be a valid `T`, and `T` must allow others to change them.
    pub unsafe fn share<T>(&self, offset: u64, count: usize) -> Option<&'static [T]> {
        let address = pages::map(size_of::<T>() * count, libc::MAP_SHARED, self.0, offset as usize)?;
        // SAFETY: the mapping is page-aligned and large enough. Only `unshare` ends it.
        Some(unsafe { std::slice::from_raw_parts(address.cast().as_ptr(), count) })
    }
}

/// Undoes [`File::share`].
///
/// # Safety
/// Nobody may use the mapping again.
pub unsafe fn unshare<T>(mapping: &[T]) {
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_munmap, [mapping.as_ptr() as usize, size_of_val(mapping)]) };
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { syscall(libc::SYS_close, [self.0]) };
    }
}

/// The entries of a null-terminated list of strings, such as an environment. A null list is empty.
///
/// # Safety
/// The list and its strings must stay valid for `'a`.
pub unsafe fn strings<'a>(list: *const *const libc::c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    (0..).map_while(move |index| {
        // SAFETY: the walk stops at the terminator, and the caller vouches for the strings.
        unsafe { list.as_ref().map(|_| *list.add(index)).filter(|entry| !entry.is_null()).map(|e| CStr::from_ptr(e)) }
    })
}

unsafe extern "C" {
    static mut environ: *const *const libc::c_char;
}

/// The process's environment. It is null until libc has started.
pub fn environment() -> *const *const libc::c_char {
    // SAFETY: a plain read of libc's pointer.
    unsafe { environ }
}

/// # Safety
/// The list must stay valid and writable for good.
pub unsafe fn set_environment(list: *const *const libc::c_char) {
    // SAFETY: libc lets a program point it at a list of its own.
    unsafe { environ = list };
}

/// The value of `entry`, if it sets the variable `name`.
pub fn value_of<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}
