//! The few instructions between a hook's name and its body in Rust, which note where the call came from.
//!
//! | Macro | The body gets | Afterwards |
//! |---|---|---|
//! | [`enter_with_caller`] | up to four arguments and the [`Caller`] | it returns to the program |
//! | [`enter_with_saved`] | all arguments, as a [`Saved`] | it returns to the program |
//! | [`before`] | the arguments in registers | the real function is jumped to |
//! | [`answer_or_jump`] | two arguments and the return address | either of the above |

use super::arguments::{Arguments, Floats, MAX_ARGUMENTS};
use super::unwind::Registers;

/// Where a hook was called from. It is valid only until that hook returns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller {
    /// The stack pointer on entry to the hook, at which the return address lies.
    sp: usize,
    bp: usize,
}

impl Caller {
    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: only the entry code in this file makes a Caller, and the agent uses none after its hook has returned.
        unsafe { *(self.sp as *const usize) }
    }

    /// Where on the stack the return address lies. It tells this call from all others that are in progress.
    #[inline(always)]
    pub fn return_place(self) -> usize {
        self.sp
    }

    /// The caller's registers, as they will be when the hook has returned.
    #[inline(always)]
    pub fn registers(self) -> Registers {
        Registers { pc: self.return_address(), sp: self.sp + size_of::<usize>(), fp: self.bp }
    }
}

/// Defines `$name`, which jumps to `$body` with a [`Caller`] after its own one to four arguments.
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

/// Defines `$name`, which calls `$body` with a [`Saved`] and, if given, a reference to the static `$data`. After
/// `@floats`, the body gets a [`SavedWithFloats`].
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

/// Defines a hook that calls `$prepare` with its arguments, and then makes the [`Jump`] which that returns. So the hook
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

/// Where a hook that is made by [`before`] goes on. The other arguments stay as they were.
#[repr(C)]
pub struct Jump {
    pub to: usize,
    pub first_argument: usize,
}

/// Exports a hook that calls `$decide` with its two arguments and its return address, and acts on the [`Answer`].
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

/// A hook that is made by [`answer_or_jump`] jumps to `jump_to`, or if that is zero, returns `result`.
#[repr(C)]
pub struct Answer {
    pub result: usize,
    pub jump_to: usize,
}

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

/// Defines `$name`, which puts a [`Saved`] on the stack with `$below` bytes under it for the instructions `$more` to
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

/// Whether a return address lies in the entry code of a hook that saves its arguments.
pub fn is_in_entry_code(return_address: usize) -> bool {
    unsafe extern "C" {
        static leakline_after_call: u8;
        static leakline_after_call_with_floats: u8;
    }
    [&raw const leakline_after_call, &raw const leakline_after_call_with_floats].contains(&(return_address as _))
}

/// A call whose arguments are all integers or pointers, as it lies on the stack. Those past the sixth follow it.
#[repr(C)]
pub struct Saved {
    registers: [usize; Saved::IN_REGISTERS],
    bp: usize,
    return_address: usize,
}

impl Saved {
    /// How many arguments are passed in registers. So many can be read, whatever the caller has passed.
    pub const IN_REGISTERS: usize = 6;

    pub fn caller(&self) -> Caller {
        Caller { sp: &raw const self.return_address as usize, bp: self.bp }
    }

    /// One argument. A 32-bit one may have anything in its upper half, and one that was not passed may be anything.
    pub fn argument(&self, index: usize) -> usize {
        if let Some(&value) = self.registers.get(index) {
            return value;
        }
        let on_stack = (self.caller().sp as *const usize).wrapping_add(1 + index - Self::IN_REGISTERS);
        // SAFETY: the further arguments lie just above the return address. Where a table counts a few more than this
        // version of a function takes, those words belong to the frames of its callers, on the same stack.
        unsafe { on_stack.read_volatile() }
    }

    /// The first `count` arguments, and at least those in registers. The others are zero.
    #[inline(always)]
    pub fn arguments(&self, count: usize) -> Arguments {
        let mut arguments = Arguments([0; MAX_ARGUMENTS]);
        let (in_registers, on_stack) = arguments.split_at_mut(Self::IN_REGISTERS);
        // A volatile read takes one word at a time. A wider one would have to wait for the stores that wrote them.
        for (argument, register) in in_registers.iter_mut().zip(&self.registers) {
            // SAFETY: the pointer comes from a reference.
            *argument = unsafe { std::ptr::read_volatile(register) };
        }
        for (argument, index) in on_stack.iter_mut().zip(Self::IN_REGISTERS..count) {
            *argument = self.argument(index);
        }
        arguments
    }
}

/// A call that may have floating-point arguments too.
#[repr(C)]
pub struct SavedWithFloats {
    pub floats: Floats,
    pub words: Saved,
}
