//! The frame that [`crate::arch::landing`] describes.

use crate::arch::landing::decide;

std::arch::global_asm!(
    ".pushsection .text.leakline_stop_panics,\"ax\",@progbits",
    ".globl leakline_stop_panics, leakline_panic_stopped",
    ".hidden leakline_stop_panics, leakline_panic_stopped",
    "leakline_stop_panics:",
    ".cfi_startproc",
    // The routine's address is a signed distance of four bytes.
    ".cfi_personality 0x1b, {decide}",
    "push rax",
    ".cfi_adjust_cfa_offset 8",
    "call rsi",
    "xor eax, eax",
    "leakline_panic_stopped:",
    "pop rcx",
    ".cfi_adjust_cfa_offset -8",
    "ret",
    ".cfi_endproc",
    ".popsection",
    decide = sym decide,
);
