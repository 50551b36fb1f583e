//! The few instructions between an exported name and Rust, which note where the call came from.

/// The stack and frame pointers on entry to a hook. The return address is at `sp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller {
    pub sp: usize,
    pub bp: usize,
}

impl Caller {
    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: a Caller is made only by the entry code below, and is used only until the hook returns.
        unsafe { *(self.sp as *const usize) }
    }
}

/// Defines `$name`, which jumps to `$body` with a [`Caller`] after its own one to four arguments.
macro_rules! enter_with_caller {
    ($(#[$export:meta])? $name:ident, 1, $body:path) => { $crate::hook::enter_with_caller!($(#[$export])? $name, "rsi" "rdx", $body); };
    ($(#[$export:meta])? $name:ident, 2, $body:path) => { $crate::hook::enter_with_caller!($(#[$export])? $name, "rdx" "rcx", $body); };
    ($(#[$export:meta])? $name:ident, 3, $body:path) => { $crate::hook::enter_with_caller!($(#[$export])? $name, "rcx" "r8", $body); };
    ($(#[$export:meta])? $name:ident, 4, $body:path) => { $crate::hook::enter_with_caller!($(#[$export])? $name, "r8" "r9", $body); };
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

/// Defines `$name`, which calls `$body` with its [`Saved`] registers and, if given, a reference to the static `$data`.
macro_rules! enter_with_saved {
    ($(#[$export:meta])? $name:ident, $body:path $(, $data:path)?) => {
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc", $(concat!("lea r10, [rip + {data}] # ", stringify!($data)),)? "lea r11, [rip + {body}]",
                "jmp {save}", ".cfi_endproc", $(data = sym $data,)? body = sym $body, save = sym $crate::hook::save_and_call,
            )
        }
    };
}
pub(crate) use enter_with_saved;

/// Defines a hook that calls `$prepare` with its arguments, and jumps to the function that it returns with
/// the first argument that it returns. So the hook leaves no frame behind.
macro_rules! before {
    ($name:ident, $prepare:path) => {
        $crate::hook::before!(@private #[unsafe(no_mangle)] $name, $prepare);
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

/// Where a hook that is made by [`before`] goes on.
#[repr(C)]
pub struct Jump {
    pub to: usize,
    pub first_argument: usize,
}

/// Builds a [`Saved`] on the stack and calls the function in r11 with it and r10.
#[unsafe(naked)]
pub unsafe extern "C" fn save_and_call() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov [rsp + 48], rbp",
        "mov rdi, rsp",
        "mov rsi, r10",
        "call r11",
        ".globl leakline_after_call",
        ".hidden leakline_after_call",
        "leakline_after_call:",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// Whether a return address is that of the call in [`save_and_call`].
pub fn is_in_entry_code(return_address: usize) -> bool {
    unsafe extern "C" {
        static leakline_after_call: u8;
    }
    return_address == &raw const leakline_after_call as usize
}

/// A call whose arguments are all integers or pointers, as it lies on the stack. Those past the sixth follow it.
#[repr(C)]
pub struct Saved {
    registers: [usize; 6],
    bp: usize,
    return_address: usize,
}

impl Saved {
    pub fn caller(&self) -> Caller {
        Caller { sp: &raw const self.return_address as usize, bp: self.bp }
    }

    /// One argument, which the caller must have passed. A 32-bit one may have anything in its upper half.
    pub fn argument(&self, index: usize) -> usize {
        match self.registers.get(index) {
            Some(&value) => value,
            // SAFETY: the caller pushed its further arguments just above the return address.
            None => unsafe { *((self.caller().sp + (index - 5) * 8) as *const usize) },
        }
    }

    pub fn arguments(&self, count: usize) -> Arguments {
        Arguments(std::array::from_fn(|index| if index < count { self.argument(index) } else { 0 }))
    }
}

/// A copy of a call's arguments. No hooked function has more.
#[derive(Clone, Copy)]
pub struct Arguments(pub [usize; 14]);

impl Arguments {
    /// Calls `function`. It ignores the arguments that it does not take, and the caller pops them.
    ///
    /// # Safety
    /// `function` must take these arguments, all as integers or pointers, and return at most one word.
    pub unsafe fn call(&self, function: usize) -> usize {
        type W = usize;
        type Wide = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = self.0;
        // SAFETY: the caller vouches for the function.
        unsafe { std::mem::transmute::<usize, Wide>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
    }

    /// An argument that C declares as a 32-bit integer.
    pub fn int(&self, index: usize) -> usize {
        self.0[index] as u32 as usize
    }

    /// What a pointer argument points to, unless it is null.
    ///
    /// # Safety
    /// The API must require the pointer to be null or valid for a `T`.
    pub unsafe fn read<T>(&self, index: usize) -> Option<T> {
        // SAFETY: the caller vouches for the pointer.
        (self.0[index] != 0).then(|| unsafe { (self.0[index] as *const T).read_unaligned() })
    }

    /// The first `count` handles of an array argument, or none if it is null.
    ///
    /// # Safety
    /// The API must require the array to be null or that long.
    pub unsafe fn list(&self, index: usize, count: usize) -> impl Iterator<Item = u64> + use<> {
        let start = self.0[index] as *const u64;
        // SAFETY: the caller vouches for the array.
        (0..if start.is_null() { 0 } else { count }).map(move |at| unsafe { start.add(at).read_unaligned() })
    }
}
