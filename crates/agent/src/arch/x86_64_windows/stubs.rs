//! Rows of *stubs*: tiny functions that differ only in their index, so that each can stand for one real function.

/// Defines the symbol `$name`, a row of `$count` stubs. Each puts its index in r10 and `$body` in r11, and jumps to `$next`.
macro_rules! row_of_stubs {
    ($name:ident, $count:expr, $body:path, $next:ident) => {
        unsafe extern "C" {
            static $name: [[u8; $crate::arch::STUB_BYTES]; $count];
        }
        std::arch::global_asm!(
            ".text",
            ".balign 16",
            concat!(".globl ", stringify!($name)),
            concat!(stringify!($name), ":"),
            ".set index, 0",
            ".rept {count}",
            "movl $index, %r10d",
            "jmp 2f",
            ".balign {bytes}",
            ".set index, index + 1",
            ".endr",
            "2:",
            "leaq {body}(%rip), %r11",
            "jmp {next}",
            count = const $count,
            bytes = const $crate::arch::STUB_BYTES,
            body = sym $body,
            next = sym $crate::arch::$next,
            options(att_syntax),
        );
    };
}
pub(crate) use row_of_stubs;

/// A row of stubs that call `$body` with a `SavedWithFloats` and their index, and return its result.
macro_rules! calling_stubs {
    ($name:ident, $count:expr, $body:path) => {
        $crate::arch::row_of_stubs!($name, $count, $body, save_with_floats_and_call);
    };
}
pub(crate) use calling_stubs;

/// A row of stubs that call `$before` with their index, and jump to the address that it returns. They keep every
/// register that can hold an argument, so they suit a function of any signature.
macro_rules! jumping_stubs {
    ($name:ident, $count:expr, $before:path) => {
        $crate::arch::row_of_stubs!($name, $count, $before, call_and_jump);
    };
}
pub(crate) use jumping_stubs;
