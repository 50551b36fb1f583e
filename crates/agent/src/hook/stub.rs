//! Function pointers to hand out in place of real ones. Each stub is tied to one real function for good.

use super::{Function, Saved, pass, save_and_call};
use crate::process;
use leakline_wire::Gap;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU64};

const STUBS: usize = 4096;
pub const STUB_BYTES: usize = 16;

/// For each stub, its function's number above the real address. Zero: unused.
static TIES: [AtomicU64; STUBS] = [const { AtomicU64::new(0) }; STUBS];
static FUNCTIONS: [AtomicPtr<Function>; STUBS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; STUBS];

/// The start of the assembly for a row of `{count}` stubs, each `{bytes}` long, at the symbol `$name`. Each puts its index
/// in r10 and jumps to the label `2`. The caller supplies that, and ends with `.cfi_endproc` and `.popsection`.
macro_rules! numbered_stubs {
    ($name:literal) => {
        concat!(
            concat!(".pushsection .text.", $name, ",\"ax\",@progbits\n"),
            ".balign 16\n",
            concat!(".globl ", $name, "\n"),
            concat!(".hidden ", $name, "\n"),
            concat!($name, ":\n"),
            ".cfi_startproc\n",
            ".set index, 0\n",
            ".rept {count}\n",
            "movl $index, %r10d\n",
            "jmp 2f\n",
            ".balign {bytes}\n",
            ".set index, index + 1\n",
            ".endr",
        )
    };
}
pub(crate) use numbered_stubs;

std::arch::global_asm!(
    numbered_stubs!("leakline_stubs"),
    "2: leaq {body}(%rip), %r11",
    "jmp {save}",
    ".cfi_endproc",
    ".popsection",
    count = const STUBS,
    bytes = const STUB_BYTES,
    body = sym called,
    save = sym save_and_call,
    options(att_syntax),
);

unsafe extern "C" {
    static leakline_stubs: [[u8; STUB_BYTES]; STUBS];
}

extern "C-unwind" fn called(saved: &Saved, index: usize) -> usize {
    // SAFETY: `wrap` stores the function before it hands the stub out.
    let function = unsafe { &*FUNCTIONS[index % STUBS].load(Acquire) };
    pass(saved, function, real_of(&TIES[index % STUBS]))
}

/// The real function behind a pointer that may be a stub.
pub fn unwrap(pointer: usize) -> usize {
    let index = pointer.wrapping_sub(&raw const leakline_stubs as usize) / STUB_BYTES;
    TIES.get(index).map_or(pointer, real_of)
}

fn real_of(tie: &AtomicU64) -> usize {
    (tie.load(Acquire) & ((1 << 48) - 1)) as usize
}

/// A pointer that behaves as `real` does, and is watched as `function`.
pub fn wrap(function: &'static Function, real: usize) -> usize {
    if crate::os::module::Module::at(real).is_some_and(|module| module.exports().is_agent()) {
        return real;
    }
    let tie = u64::from(function.number) << 48 | real as u64;
    let start = (tie.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
    let is_ours = |&index: &usize| match TIES[index].compare_exchange(0, tie, AcqRel, Acquire) {
        Ok(_) => true,
        Err(other) => other == tie,
    };
    let Some(index) = (start..start + STUBS).map(|index| index % STUBS).find(is_ours) else {
        process::report(Gap::LostEvents);
        return real;
    };
    FUNCTIONS[index].swap((&raw const *function).cast_mut(), AcqRel);
    &raw const leakline_stubs as usize + index * STUB_BYTES
}
