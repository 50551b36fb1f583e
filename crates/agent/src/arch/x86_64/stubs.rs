//! Rows of *stubs*: tiny functions that differ only in their index, so that each can stand for one real function.

/// Defines the symbol `$name`, a row of `$count` stubs. Each puts its index in r10 and goes on to the instructions
/// given.
macro_rules! row_of_stubs {
    ($name:ident, $count:expr, [$($instruction:literal),* $(,)?], $($operand:tt)*) => {
        unsafe extern "C" {
            static $name: [[u8; $crate::arch::STUB_BYTES]; $count];
        }
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",@progbits"),
            ".balign 16",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ":"),
            ".cfi_startproc",
            ".set index, 0",
            ".rept {count}",
            "movl $index, %r10d",
            "jmp 2f",
            ".balign {bytes}",
            ".set index, index + 1",
            ".endr",
            "2:",
            $($instruction,)*
            ".cfi_endproc",
            ".popsection",
            count = const $count,
            bytes = const $crate::arch::STUB_BYTES,
            $($operand)*,
            options(att_syntax),
        );
    };
}
pub(crate) use row_of_stubs;

/// A row of stubs that call `$body` with a `SavedWithFloats` and their index, and return its result.
macro_rules! calling_stubs {
    ($name:ident, $count:expr, $body:path) => {
        $crate::arch::row_of_stubs!(
            $name, $count, ["leaq {body}(%rip), %r11", "jmp {save}"],
            body = sym $body, save = sym $crate::arch::save_with_floats_and_call
        );
    };
}
pub(crate) use calling_stubs;

/// A row of stubs that call `$before` with their index, and jump to the address that it returns. They keep every
/// register that can hold an argument, so they suit a function of any signature.
macro_rules! jumping_stubs {
    ($name:ident, $count:expr, $before:path) => {
        $crate::arch::row_of_stubs!(
            $name,
            $count,
            [
                ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax", "push %\\register", ".cfi_adjust_cfa_offset 8", ".endr",
                "sub $128, %rsp",
                ".cfi_adjust_cfa_offset 128",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups %xmm\\n, 16 * \\n(%rsp)", ".endr",
                "mov %r10, %rdi",
                "call {before}",
                "mov %rax, %r11",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups 16 * \\n(%rsp), %xmm\\n", ".endr",
                "add $128, %rsp",
                ".cfi_adjust_cfa_offset -128",
                ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi", "pop %\\register", ".cfi_adjust_cfa_offset -8", ".endr",
                "jmp *%r11",
            ],
            before = sym $before
        );
    };
}
pub(crate) use jumping_stubs;
