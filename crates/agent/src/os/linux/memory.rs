//! Asks about the program's memory, and changes its protection.

use crate::arch::MIN_PAGE_BYTES;
use crate::arch::linux::syscall;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The memory that the program has had since it started.
struct FirstMemory {
    variables: Range<usize>,
    /// An address near the start of the heap that grows by `brk`.
    heap_start: usize,
}

static FIRST_MEMORY: OnceLock<FirstMemory> = OnceLock::new();

pub fn page_bytes() -> usize {
    // SAFETY: it only reads what the kernel gave the process. That always has this entry, so `errno` is left alone.
    (unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize).max(MIN_PAGE_BYTES)
}

/// The start of the page that an address lies in.
pub fn page_of(address: usize) -> usize {
    address & !(page_bytes() - 1)
}

/// Whether the word at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel copies the mask in before it rejects the operation ~0, so nothing changes.
    unsafe { address != 0 && syscall(libc::SYS_rt_sigprocmask, [!0, address, 0, 8]) != -libc::EFAULT as isize }
}

/// Whether the aligned word at `address` can be written. It keeps its value.
pub fn is_writable(address: usize) -> bool {
    /// The operation of a futex that sets no bit: `FUTEX_OP_OR` with zero.
    const OR_ZERO: usize = 2 << 28;
    let (nobodys, operation) = (0u32, (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG) as usize);
    // SAFETY: the kernel checks the address. It may wake a thread that waits there, as it may at any time.
    unsafe { syscall(libc::SYS_futex, [&raw const nobodys as usize, operation, 0, 0, address, OR_ZERO]) >= 0 }
}

/// How many of the `bytes` from `start` on can be read. It makes a system call for each page.
pub fn readable_bytes(start: usize, bytes: usize) -> usize {
    let mut readable = 0;
    while readable < bytes {
        let piece = start.wrapping_add(readable) & !(MIN_PAGE_BYTES - 1);
        if !is_readable(piece) {
            break;
        }
        readable = piece + MIN_PAGE_BYTES - start;
    }
    readable.min(bytes)
}

/// Lets [`is_always_readable`] know of the program's variables, and of its heap.
pub fn note_program_variables(variables: Range<usize>) {
    // SAFETY: the kernel refuses this new end for the heap, and returns the present one.
    let heap_start = unsafe { syscall(libc::SYS_brk, [0]) } as usize;
    _ = FIRST_MEMORY.set(FirstMemory { variables, heap_start });
}

/// Whether a range lies among the program's own variables or in its main heap, both of which are mapped from end to
/// end. It makes no system call, and so does not know of a page there that the program has protected.
#[inline]
pub fn is_always_readable(range: &Range<usize>) -> bool {
    unsafe extern "C" {
        /// Where glibc last put the end of the heap.
        safe static __curbrk: AtomicUsize;
    }
    let lies_in = |start: usize, end: usize| start <= range.start && range.end <= end;
    FIRST_MEMORY.get().is_some_and(|FirstMemory { variables, heap_start }| {
        lies_in(variables.start, variables.end) || lies_in(*heap_start, __curbrk.load(Relaxed))
    })
}

/// Whether all of a range is mapped. Unlike reading, asking does not grow a stack.
pub fn is_mapped(start: usize, bytes: usize) -> bool {
    let page = page_of(start);
    // SAFETY: MS_ASYNC does nothing but check the range.
    unsafe { syscall(libc::SYS_msync, [page, start + bytes - page, libc::MS_ASYNC as usize]) == 0 }
}

/// Makes the pages under a range writable.
pub fn make_writable(start: usize, bytes: usize, executable: bool) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE | if executable { libc::PROT_EXEC } else { 0 };
    let page = page_of(start);
    // SAFETY: the pages lose no right that the caller says they need.
    unsafe { syscall(libc::SYS_mprotect, [page, start + bytes - page, access as usize]) == 0 }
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
