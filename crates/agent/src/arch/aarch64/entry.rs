//! The entry code of hooks, as [`crate::arch::call`] describes it.
//!
//! A call leaves its return address in a register. So all entry code first saves that just below the caller's frame, in
//! a *record* with the frame pointer.

pub use crate::arch::separate_floats::call_with_floats;

use crate::arch::arguments::Floats;

/// How many arguments that are integers or pointers are passed in registers.
pub const ARGUMENT_REGISTERS: usize = 8;
/// How many words lie between the return address and the arguments that have no register.
pub const SPARE_WORDS: usize = 0;

/// The instructions that save a record and point the frame pointer at it. The stack pointer is free to move after them.
macro_rules! push_record {
    () => {
        "stp x29, x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x29, -16
        .cfi_offset x30, -8
        mov x29, sp
        .cfi_def_cfa_register x29"
    };
}
pub(crate) use push_record;

/// The instructions that undo [`push_record`].
macro_rules! pop_record {
    () => {
        "mov sp, x29
        ldp x29, x30, [sp], #16
        .cfi_def_cfa sp, 0
        .cfi_restore x29
        .cfi_restore x30"
    };
}
pub(crate) use pop_record;

/// Defines `$name` as a function of these instructions, which run between [`push_record`] and [`pop_record`], and of those
/// that end it.
macro_rules! with_record {
    ($(#[$export:meta])? $visibility:vis $name:ident, [$($inside:expr),* $(,)?], [$($last:expr),*], $($operand:tt)*) => {
        $(#[$export])?
        #[unsafe(naked)]
        $visibility unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc", $crate::arch::push_record!(), $($inside,)* $crate::arch::pop_record!(), $($last,)*
                ".cfi_endproc", $($operand)*
            )
        }
    };
}
pub(crate) use with_record;

/// Defines `$name`, which calls `$body` with a `Caller` after its own one to four arguments.
macro_rules! enter_with_caller {
    ($(#[$export:meta])? $name:ident, $count:tt, $body:path) => {
        $crate::arch::with_record!(
            $(#[$export])? $name, ["add x{place}, sp, #8", "ldr x{fp}, [sp]", "bl {body}"], ["ret"],
            place = const $count, fp = const $count + 1, body = sym $body
        );
    };
}
pub(crate) use enter_with_caller;

/// Defines `$name`, which calls `$body` with a `Saved` and, if given, a reference to the static `$data`. After
/// `@floats`, the body gets a `SavedWithFloats`.
macro_rules! enter_with_saved {
    ($(#[$export:meta])? $name:ident, $body:path $(, $data:path)?) => {
        $crate::arch::enter_with_saved!(@through save_and_call $(#[$export])? $name, $body $(, $data)?);
    };
    (@floats $(#[$export:meta])? $name:ident, $body:path $(, $data:path)?) => {
        $crate::arch::enter_with_saved!(@through save_with_floats_and_call $(#[$export])? $name, $body $(, $data)?);
    };
    (@through $save:ident $(#[$export:meta])? $name:ident, $body:path $(, $data:path)?) => {
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc", $(concat!("adrp x9, {data} // ", stringify!($data)), "add x9, x9, :lo12:{data}",)?
                "adrp x10, {body}", "add x10, x10, :lo12:{body}", "b {save}", ".cfi_endproc",
                $(data = sym $data,)? body = sym $body, save = sym $crate::arch::$save,
            )
        }
    };
}
pub(crate) use enter_with_saved;

/// Defines `$name`, which calls `$body` with a `Saved`, for a function of two arguments whose result is too large for
/// registers. The place for that result comes before them.
macro_rules! enter_for_large_result {
    ($name:ident, $body:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            $crate::arch::enter_with_saved!(with_place_first, $body);
            std::arch::naked_asm!(
                ".cfi_startproc", "mov x2, x1", "mov x1, x0", "mov x0, x8", "b {next}", ".cfi_endproc",
                next = sym with_place_first,
            )
        }
    };
}
pub(crate) use enter_for_large_result;

/// Calls a function of two arguments whose result is too large for registers. Its caller here ignores what that returns.
///
/// # Safety
/// `function` must take these arguments, and its result must fit into the place.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_for_large_result(
    place: usize,
    first: usize,
    second: usize,
    function: usize,
) -> usize {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "mov x8, x0",
        "mov x0, x1",
        "mov x1, x2",
        "mov x16, x3",
        "br x16",
        ".cfi_endproc"
    )
}

/// Defines a hook that calls `$prepare` with its arguments, and then makes the `Jump` which that returns. So the hook
/// leaves no frame behind. It is exported, unless `@private` comes first.
macro_rules! before {
    ($name:ident, $prepare:path) => {
        $crate::arch::before!(@private #[unsafe(no_mangle)] $name, $prepare);
    };
    (@private $(#[$export:meta])? $name:ident, $prepare:path) => {
        $crate::arch::with_record!(
            $(#[$export])? $name,
            [
                "sub sp, sp, #64",
                ".irp n, 1, 2, 3, 4, 5, 6, 7, 8", "str x\\n, [x29, #-8 * \\n]", ".endr",
                "bl {prepare}",
                "mov x16, x0",
                "mov x0, x1",
                ".irp n, 1, 2, 3, 4, 5, 6, 7, 8", "ldr x\\n, [x29, #-8 * \\n]", ".endr",
            ],
            ["br x16"],
            prepare = sym $prepare
        );
    };
}
pub(crate) use before;

/// Exports a hook that calls `$decide` with its two arguments and its return address, and acts on the `Answer`.
macro_rules! answer_or_jump {
    ($name:ident, $decide:path) => {
        $crate::arch::with_record!(
            #[unsafe(no_mangle)] $name,
            ["stp x0, x1, [sp, #-16]!", "mov x2, x30", "bl {decide}", "mov x16, x1", "cbz x16, 2f", "ldp x0, x1, [sp]", "2:"],
            ["cbz x16, 3f", "br x16", "3: ret"],
            decide = sym $decide
        );
    };
}
pub(crate) use answer_or_jump;

/// Defines `$name`, which calls the function whose address is in the static `$main`, then `$after`, and returns the
/// first one's result. `$main` runs 2 KiB further down the stack, so that `$after` does not write over its variables.
macro_rules! around_main {
    ($name:ident, $main:path, $after:path) => {
        $crate::arch::with_record!(
            $name,
            [
                "sub sp, sp, #2048",
                "adrp x9, {main}",
                "ldr x9, [x9, :lo12:{main}]",
                "blr x9",
                "mov sp, x29",
                "str x0, [sp, #-16]!",
                "bl {after}",
                "ldr x0, [sp]",
            ],
            ["ret"],
            main = sym $main, after = sym $after
        );
    };
}
pub(crate) use around_main;

/// Defines `$name`, which puts a `Saved` on the stack with `$below` bytes under it for the instructions `$more` to
/// fill. It calls the function in x10 with the address of the whole, and with x9. `$after` labels the return address.
macro_rules! saver {
    ($name:ident, $after:literal, $below:expr, [$($more:literal),*]) => {
        with_record!(
            pub $name,
            [
                "sub sp, sp, #{below} + 64",
                $($more,)*
                "stp x0, x1, [x29, #-64]",
                "stp x2, x3, [x29, #-48]",
                "stp x4, x5, [x29, #-32]",
                "stp x6, x7, [x29, #-16]",
                "mov x0, sp",
                "mov x1, x9",
                "blr x10",
                concat!(".globl ", $after),
                concat!(".hidden ", $after),
                concat!($after, ":"),
            ],
            ["ret"],
            below = const $below
        );
    };
}
saver!(save_and_call, "leakline_after_call", 0, []);
saver!(
    save_with_floats_and_call,
    "leakline_after_call_with_floats",
    size_of::<Floats>(),
    [".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "str d\\n, [sp, #8 * \\n]", ".endr"]
);
