//! What the body of a hook gets from its *entry code*: the few instructions after its name, which note where the call
//! came from. Each processor has these macros for that code.
//!
//! | Macro | The body gets | Afterwards |
//! |---|---|---|
//! | `enter_with_caller` | up to four arguments and the [`Caller`] | it returns to the program |
//! | `enter_with_saved` | all arguments, as a [`Saved`] | it returns to the program |
//! | `before` | the arguments in registers | the real function is jumped to |
//! | `answer_or_jump` | two arguments and the return address | either of the above |

use super::arguments::{Arguments, Floats, MAX_ARGUMENTS};
use super::native::entry::{ARGUMENT_REGISTERS, SPARE_WORDS};

/// The registers that it takes to walk a stack.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

/// Where a hook was called from. It is valid only until that hook returns.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller {
    /// Where the return address lies, just below the frame of the caller.
    sp: usize,
    fp: usize,
}

impl Caller {
    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: only the entry code makes a Caller, and the agent uses none after its hook has returned.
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
        Registers { pc: self.return_address(), sp: self.sp + size_of::<usize>(), fp: self.fp }
    }
}

/// Where a hook that is made by `before` goes on. The other arguments stay as they were.
#[repr(C)]
pub struct Jump {
    pub to: usize,
    pub first_argument: usize,
}

/// A hook that is made by `answer_or_jump` jumps to `jump_to`, or if that is zero, returns `result`.
#[repr(C)]
pub struct Answer {
    pub result: usize,
    pub jump_to: usize,
}

/// Whether a return address lies in the entry code of a hook that saves its arguments.
pub fn is_in_entry_code(return_address: usize) -> bool {
    unsafe extern "C" {
        static leakline_after_call: u8;
        static leakline_after_call_with_floats: u8;
    }
    [&raw const leakline_after_call, &raw const leakline_after_call_with_floats].contains(&(return_address as _))
}

/// A call whose arguments are all integers or pointers, as it lies on the stack. Those that have no register follow it.
#[repr(C)]
pub struct Saved {
    registers: [usize; Saved::IN_REGISTERS],
    fp: usize,
    return_address: usize,
}

impl Saved {
    /// How many arguments are passed in registers. So many can be read, whatever the caller has passed.
    pub const IN_REGISTERS: usize = ARGUMENT_REGISTERS;

    pub fn caller(&self) -> Caller {
        Caller { sp: &raw const self.return_address as usize, fp: self.fp }
    }

    /// One argument. A 32-bit one may have anything in its upper half, and one that was not passed may be anything.
    pub fn argument(&self, index: usize) -> usize {
        if let Some(&value) = self.registers.get(index) {
            return value;
        }
        let on_stack = (self.caller().sp as *const usize).wrapping_add(1 + SPARE_WORDS + index - Self::IN_REGISTERS);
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
