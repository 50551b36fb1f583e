//! The frame that [`crate::arch::landing`] describes.

use crate::arch::landing::decide;

std::arch::global_asm!(
    ".pushsection .text.leakline_stop_panics,\"ax\",%progbits",
    ".balign 4",
    ".globl leakline_stop_panics, leakline_panic_stopped",
    ".hidden leakline_stop_panics, leakline_panic_stopped",
    "leakline_stop_panics:",
    ".cfi_startproc",
    // The routine's address is a signed distance of four bytes.
    ".cfi_personality 0x1b, {decide}",
    crate::arch::push_record!(),
    "blr x1",
    "mov x0, xzr",
    "leakline_panic_stopped:",
    crate::arch::pop_record!(),
    "ret",
    ".cfi_endproc",
    ".popsection",
    decide = sym decide,
);
