//! One word for each thread. Rust's `thread_local!` would go through `__tls_get_addr`, which may call malloc.

std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",%nobits",
    ".balign 8",
    ".globl leakline_thread_word",
    ".hidden leakline_thread_word",
    "leakline_thread_word: .zero 8",
    ".popsection",
);

#[inline(always)]
pub fn get() -> usize {
    let word;
    // SAFETY: a preloaded library's thread-local block lies at a fixed distance from the thread pointer.
    unsafe {
        std::arch::asm!(
            "adrp {0}, :gottprel:leakline_thread_word", "ldr {0}, [{0}, :gottprel_lo12:leakline_thread_word]",
            "mrs {1}, tpidr_el0", "ldr {0}, [{1}, {0}]",
            out(reg) word, out(reg) _, options(nostack, preserves_flags, readonly),
        );
    }
    word
}

#[inline(always)]
pub fn set(word: usize) {
    // SAFETY: as in `get`.
    unsafe {
        std::arch::asm!(
            "adrp {0}, :gottprel:leakline_thread_word", "ldr {0}, [{0}, :gottprel_lo12:leakline_thread_word]",
            "mrs {1}, tpidr_el0", "str {2}, [{1}, {0}]",
            out(reg) _, out(reg) _, in(reg) word, options(nostack, preserves_flags),
        );
    }
}
