//! One word for each thread. Rust's `thread_local!` would go through `__tls_get_addr`, which may call malloc.

std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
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
            "mov {0}, qword ptr [rip + leakline_thread_word@GOTTPOFF]", "mov {0}, qword ptr fs:[{0}]",
            out(reg) word, options(nostack, preserves_flags, readonly),
        );
    }
    word
}

#[inline(always)]
pub fn set(word: usize) {
    // SAFETY: as in `get`.
    unsafe {
        std::arch::asm!(
            "mov {0}, qword ptr [rip + leakline_thread_word@GOTTPOFF]", "mov qword ptr fs:[{0}], {1}",
            out(reg) _, in(reg) word, options(nostack, preserves_flags),
        );
    }
}
