//! Holds a process at the start of its end, before destructors free what it holds, so that the collector can look for
//! what keeps its leaks alive. The looking is all done from outside.

use crate::channel::ONE_ORDER;
use crate::os::elf::next;
use crate::{os, process, thread};
use leakline_wire::Event;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The search is bounded well below this. It is for a collector that hangs.
const LONGEST_WAIT_NS: u64 = 60_000_000_000;
const NAP_NS: u32 = 20_000_000;

static MAIN: AtomicUsize = AtomicUsize::new(0);
/// The image that has had its pause.
static PAUSED: AtomicU32 = AtomicU32::new(0);

pub extern "C" fn pause() {
    thread::with(|thread| {
        let session = process::joined()?;
        let (image, slot) = (session.image(), session.first_slot()?);
        // A vfork child is not the image that it runs in.
        if image.pid != os::process_id() || PAUSED.swap(image.number, Relaxed) == image.number {
            return None;
        }
        slot.pause();
        thread.channel.send(ONE_ORDER, 0, Event::Ending {});
        let started = os::now_ns();
        os::keeping_errno(|| {
            session.header.ring_doorbell();
            while !session.collector_is_gone() && !slot.await_resume(NAP_NS) && os::now_ns() - started < LONGEST_WAIT_NS
            {
            }
        });
        Some(())
    });
}

/// Defines a hook that calls `$prepare` with its first argument, and jumps to the function that it returns with
/// the first argument that it returns. So the hook leaves no frame behind.
macro_rules! before {
    ($name:ident, $prepare:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, rsi, rdx, rcx, r8, r9", "push \\register", ".cfi_adjust_cfa_offset 8", ".endr",
                "call {prepare}",
                "mov rdi, rdx",
                ".irp register, r9, r8, rcx, rdx, rsi", "pop \\register", ".cfi_adjust_cfa_offset -8", ".endr",
                "jmp rax",
                ".cfi_endproc",
                prepare = sym $prepare,
            )
        }
    };
}

#[repr(C)]
struct Jump {
    to: usize,
    first_argument: usize,
}

before!(exit, before_exit);
extern "C" fn before_exit(status: usize) -> Jump {
    pause();
    Jump { to: next!(exit), first_argument: status }
}

// When `main` returns, libc calls its own `exit`, past the hook.
before!(__libc_start_main, before_start);
extern "C" fn before_start(main: usize) -> Jump {
    MAIN.store(main, Relaxed);
    Jump { to: next!(__libc_start_main), first_argument: around_main as unsafe extern "C" fn() as usize }
}

/// Leaves room above `main`'s frame and pauses in that, so that what its variables pointed to can still be read.
#[unsafe(naked)]
unsafe extern "C" fn around_main() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 2056",
        ".cfi_adjust_cfa_offset 2056",
        "call qword ptr [rip + {main}]",
        "add rsp, 2056",
        ".cfi_adjust_cfa_offset -2056",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call {pause}",
        "pop rax",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        main = sym MAIN,
        pause = sym pause,
    )
}
