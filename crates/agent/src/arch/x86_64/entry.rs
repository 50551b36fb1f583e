//! The entry code of hooks, as [`crate::arch::call`] describes it.

pub use crate::arch::separate_floats::call_with_floats;

use crate::arch::arguments::Floats;

/// How many arguments that are integers or pointers are passed in registers.
pub const ARGUMENT_REGISTERS: usize = 6;
/// How many words lie between the return address and the arguments that have no register.
pub const SPARE_WORDS: usize = 0;

/// Defines `$name`, which jumps to `$body` with a `Caller` after its own one to four arguments.
macro_rules! enter_with_caller {
    ($(#[$export:meta])? $name:ident, 1, $body:path) => { $crate::arch::enter_with_caller!($(#[$export])? $name, "rsi" "rdx", $body); };
    ($(#[$export:meta])? $name:ident, 2, $body:path) => { $crate::arch::enter_with_caller!($(#[$export])? $name, "rdx" "rcx", $body); };
    ($(#[$export:meta])? $name:ident, 3, $body:path) => { $crate::arch::enter_with_caller!($(#[$export])? $name, "rcx" "r8", $body); };
    ($(#[$export:meta])? $name:ident, 4, $body:path) => { $crate::arch::enter_with_caller!($(#[$export])? $name, "r8" "r9", $body); };
    ($(#[$export:meta])? $name:ident, $sp:literal $bp:literal, $body:path) => {
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc", concat!("mov ", $sp, ", rsp"), concat!("mov ", $bp, ", rbp"), "jmp {body}",
                ".cfi_endproc", body = sym $body,
            )
        }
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
                ".cfi_startproc", $(concat!("lea r10, [rip + {data}] # ", stringify!($data)),)? "lea r11, [rip + {body}]",
                "jmp {save}", ".cfi_endproc", $(data = sym $data,)? body = sym $body, save = sym $crate::arch::$save,
            )
        }
    };
}
pub(crate) use enter_with_saved;

/// Defines `$name`, which calls `$body` with a `Saved`, for a function of two arguments whose result is too large for
/// registers. The place for that result comes before them.
macro_rules! enter_for_large_result {
    ($name:ident, $body:path) => {
        $crate::arch::enter_with_saved!($name, $body);
    };
}
pub(crate) use enter_for_large_result;

/// Calls a function of two arguments whose result is too large for registers, and returns the place of that.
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
    std::arch::naked_asm!(".cfi_startproc", "jmp rcx", ".cfi_endproc")
}

/// Defines a hook that calls `$prepare` with its arguments, and then makes the `Jump` which that returns. So the hook
/// leaves no frame behind. It is exported, unless `@private` comes first.
macro_rules! before {
    ($name:ident, $prepare:path) => {
        $crate::arch::before!(@private #[unsafe(no_mangle)] $name, $prepare);
    };
    (@private $(#[$export:meta])? $name:ident, $prepare:path) => {
        $(#[$export])?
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
pub(crate) use before;

/// Exports a hook that calls `$decide` with its two arguments and its return address, and acts on the `Answer`.
macro_rules! answer_or_jump {
    ($name:ident, $decide:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "mov rdx, [rsp]",
                "sub rsp, 24",
                ".cfi_adjust_cfa_offset 24",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "call {decide}",
                "mov rdi, [rsp]",
                "mov rsi, [rsp + 8]",
                "add rsp, 24",
                ".cfi_adjust_cfa_offset -24",
                "test rdx, rdx",
                "jz 2f",
                "jmp rdx",
                "2: ret",
                ".cfi_endproc",
                decide = sym $decide,
            )
        }
    };
}
pub(crate) use answer_or_jump;

/// Defines `$name`, which calls the function whose address is in the static `$main`, then `$after`, and returns the
/// first one's result. `$main` runs 2 KiB further down the stack, so that `$after` does not write over its variables.
macro_rules! around_main {
    ($name:ident, $main:path, $after:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 2056",
                ".cfi_adjust_cfa_offset 2056",
                "call qword ptr [rip + {main}]",
                "add rsp, 2056",
                ".cfi_adjust_cfa_offset -2056",
                "push rax",
                ".cfi_adjust_cfa_offset 8",
                "call {after}",
                "pop rax",
                ".cfi_adjust_cfa_offset -8",
                "ret",
                ".cfi_endproc",
                main = sym $main,
                after = sym $after,
            )
        }
    };
}
pub(crate) use around_main;

/// Defines `$name`, which puts a `Saved` on the stack with `$below` bytes under it for the instructions `$more` to
/// fill. It calls the function in r11 with the address of the whole, and with r10. `$after` labels the return address.
macro_rules! saver {
    ($name:ident, $after:literal, $below:expr, [$($more:literal),*]) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, {below} + 56",
                ".cfi_adjust_cfa_offset {below} + 56",
                $($more,)*
                "mov [rsp + {below}], rdi",
                "mov [rsp + {below} + 8], rsi",
                "mov [rsp + {below} + 16], rdx",
                "mov [rsp + {below} + 24], rcx",
                "mov [rsp + {below} + 32], r8",
                "mov [rsp + {below} + 40], r9",
                "mov [rsp + {below} + 48], rbp",
                "mov rdi, rsp",
                "mov rsi, r10",
                "call r11",
                concat!(".globl ", $after),
                concat!(".hidden ", $after),
                concat!($after, ":"),
                "add rsp, {below} + 56",
                ".cfi_adjust_cfa_offset -({below} + 56)",
                "ret",
                ".cfi_endproc",
                below = const $below,
            )
        }
    };
}
saver!(save_and_call, "leakline_after_call", 0, []);
saver!(
    save_with_floats_and_call,
    "leakline_after_call_with_floats",
    size_of::<Floats>(),
    [".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movsd qword ptr [rsp + 8 * \\n], xmm\\n", ".endr"]
);
