//! The entry code of hooks, as [`crate::arch::call`] describes it.
//!
//! Each of the first four arguments is in the integer or the floating-point register for its position. No function in an
//! API's table has a floating-point argument before one that its handler reads.

use crate::arch::arguments::{Arguments, Floats};

/// How many arguments are passed in registers.
pub const ARGUMENT_REGISTERS: usize = 4;
/// How many words lie between the return address and the arguments that have no register.
pub const SPARE_WORDS: usize = 4;

/// Defines `$name`, which calls `$body` with a `Caller` after its own one to four arguments. A value of that size is passed
/// by its address.
macro_rules! enter_with_caller {
    ($(#[$export:meta])? $name:ident, 1, $body:path) => { $crate::arch::enter_with_caller!(@at "rdx" $(#[$export])? $name, $body); };
    ($(#[$export:meta])? $name:ident, 2, $body:path) => { $crate::arch::enter_with_caller!(@at "r8" $(#[$export])? $name, $body); };
    ($(#[$export:meta])? $name:ident, 3, $body:path) => { $crate::arch::enter_with_caller!(@at "r9" $(#[$export])? $name, $body); };
    ($(#[$export:meta])? $name:ident, 4, $body:path) => { $crate::arch::enter_with_caller!(@at "[rsp + 32]" $(#[$export])? $name, $body); };
    (@at $place:literal $(#[$export:meta])? $name:ident, $body:path) => {
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".seh_proc {own}", "sub rsp, 56", ".seh_stackalloc 56", ".seh_endprologue",
                "lea rax, [rsp + 56]",
                "mov [rsp + 40], rax",
                "mov [rsp + 48], rbp",
                "lea rax, [rsp + 40]",
                concat!("mov ", $place, ", rax"),
                "call {body}",
                "add rsp, 56", "ret", ".seh_endproc",
                own = sym $name, body = sym $body,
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
                $(concat!("lea r10, [rip + {data}] # ", stringify!($data)),)? "lea r11, [rip + {body}]", "jmp {save}",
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
    std::arch::naked_asm!("jmp r9")
}

/// As [`Arguments::call`], for a function that may take floating-point arguments too.
///
/// # Safety
/// `function` must take these arguments, and return at most one integer or pointer.
#[rustfmt::skip]
pub unsafe fn call_with_floats(function: usize, arguments: &Arguments, floats: &Floats) -> usize {
    type W = usize;
    /// Its last two arguments are the function and the floating-point registers.
    #[unsafe(naked)]
    unsafe extern "C-unwind" fn load_and_jump(
        _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: W, _: &Floats,
    ) -> W {
        std::arch::naked_asm!(
            "mov rax, [rsp + 8 * 16]",
            ".irp n, 0, 1, 2, 3", "movsd xmm\\n, qword ptr [rax + 8 * \\n]", ".endr",
            "jmp qword ptr [rsp + 8 * 15]",
        )
    }
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = arguments.0;
    // SAFETY: the caller vouches for the function, which ignores the arguments that it does not take.
    unsafe { load_and_jump(a, b, c, d, e, f, g, h, i, j, k, l, m, n, function, floats) }
}

/// Defines `$name`, which puts a `Saved` on the stack with `$below` bytes under it for the instructions `$more` to
/// fill. It calls the function in r11 with the address of the whole, and with r10. `$after` labels the return address.
macro_rules! saver {
    ($name:ident, $after:literal, $below:expr, [$($more:literal),*]) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".seh_proc {own}", "sub rsp, {below} + 72", ".seh_stackalloc {below} + 72", ".seh_endprologue",
                $($more,)*
                "mov [rsp + {below} + 32], rcx",
                "mov [rsp + {below} + 40], rdx",
                "mov [rsp + {below} + 48], r8",
                "mov [rsp + {below} + 56], r9",
                "mov [rsp + {below} + 64], rbp",
                "lea rcx, [rsp + 32]",
                "mov rdx, r10",
                "call r11",
                concat!(".globl ", $after),
                concat!($after, ":"),
                "add rsp, {below} + 72", "ret", ".seh_endproc",
                own = sym $name, below = const $below,
            )
        }
    };
}
saver!(save_and_call, "leakline_after_call", 0, []);
saver!(
    save_with_floats_and_call,
    "leakline_after_call_with_floats",
    size_of::<Floats>(),
    [".irp n, 0, 1, 2, 3", "movsd qword ptr [rsp + 32 + 8 * \\n], xmm\\n", ".endr"]
);

/// Calls the function in r11 with r10, and jumps to the address that it returns, with all arguments as they were. It
/// leaves the 2 KiB below its return address alone, since the variables of a `main` that has returned may lie there.
#[unsafe(naked)]
pub unsafe extern "C" fn call_and_jump() {
    std::arch::naked_asm!(
        ".seh_proc {own}", "sub rsp, 2184", ".seh_stackalloc 2184", ".seh_endprologue",
        "mov [rsp + 32], rcx", "mov [rsp + 40], rdx", "mov [rsp + 48], r8", "mov [rsp + 56], r9",
        ".irp n, 0, 1, 2, 3", "movups [rsp + 64 + 16 * \\n], xmm\\n", ".endr",
        "mov rcx, r10",
        "call r11",
        ".irp n, 0, 1, 2, 3", "movups xmm\\n, [rsp + 64 + 16 * \\n]", ".endr",
        "mov rcx, [rsp + 32]", "mov rdx, [rsp + 40]", "mov r8, [rsp + 48]", "mov r9, [rsp + 56]",
        "add rsp, 2184", "jmp rax", ".seh_endproc",
        own = sym call_and_jump,
    )
}
