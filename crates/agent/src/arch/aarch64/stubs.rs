//! Rows of *stubs*: tiny functions that differ only in their index, so that each can stand for one real function.

/// Defines the symbol `$name`, a row of `$count` stubs. Each puts its index in x9 and goes on to the instructions given.
macro_rules! row_of_stubs {
    ($name:ident, $count:expr, [$($instruction:expr),* $(,)?], $($operand:tt)*) => {
        unsafe extern "C" {
            static $name: [[u8; $crate::arch::STUB_BYTES]; $count];
        }
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",%progbits"),
            ".balign 16",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ":"),
            ".cfi_startproc",
            ".set index, 0",
            ".rept {count}",
            "mov x9, #index",
            "b 2f",
            ".set index, index + 1",
            ".endr",
            "2:",
            $($instruction,)*
            ".cfi_endproc",
            ".popsection",
            count = const $count,
            $($operand)*,
        );
    };
}
pub(crate) use row_of_stubs;

/// A row of stubs that call `$body` with a `SavedWithFloats` and their index, and return its result.
macro_rules! calling_stubs {
    ($name:ident, $count:expr, $body:path) => {
        $crate::arch::row_of_stubs!(
            $name, $count, ["adrp x10, {body}", "add x10, x10, :lo12:{body}", "b {save}"],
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
                $crate::arch::push_record!(),
                "sub sp, sp, #208",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "str q\\n, [sp, #16 * \\n]", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8", "str x\\n, [sp, #128 + 8 * \\n]", ".endr",
                "mov x0, x9",
                "bl {before}",
                "mov x16, x0",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "ldr q\\n, [sp, #16 * \\n]", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8", "ldr x\\n, [sp, #128 + 8 * \\n]", ".endr",
                $crate::arch::pop_record!(),
                "br x16",
            ],
            before = sym $before
        );
    };
}
pub(crate) use jumping_stubs;
