//! One function of the system, and its hook.

use crate::arch::{Arguments, Caller, Saved};
use crate::os::Module;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Besides the base libraries, these offer hooked functions.
const OTHER_LIBRARIES: [&str; 2] = ["advapi32.dll", "ws2_32.dll"];

pub struct Row {
    pub name: &'static CStr,
    pub hook: unsafe extern "C" fn(),
    pub real: &'static AtomicUsize,
}

impl Row {
    /// Nothing if the function at `real` is not the system's, but somebody else's of the same name.
    pub fn hook_for(&self, real: usize) -> Option<usize> {
        let module =
            Module::at(real).filter(|module| module.is_base_library() || module.is_called(&OTHER_LIBRARIES))?;
        // Several libraries offer one function. Any will do for all, and the base libraries are never unloaded.
        let in_base = || Module::find_map(|other| other.is_base_library().then(|| other.exports().find(self.name))?);
        self.real.store(if module.is_base_library() { real } else { in_base().unwrap_or(real) }, Relaxed);
        Some(self.hook as usize)
    }
}

/// A call on its way through a hook.
pub struct Call {
    pub arguments: Arguments,
    pub caller: Caller,
    real: usize,
}

impl Call {
    #[inline(always)]
    pub fn new(saved: &Saved, count: usize, real: &AtomicUsize) -> Call {
        Call { arguments: saved.arguments(count), caller: saved.caller(), real: real.load(Relaxed) }
    }

    #[inline(always)]
    pub fn forward(&self) -> usize {
        // SAFETY: it is the function that these arguments were meant for, which ignores those that it does not take.
        unsafe { self.arguments.call(self.real) }
    }
}

/// Defines `ROWS`. Each line has some functions, each with its number of arguments, and what is done with a [`Call`] of one.
macro_rules! rows {
    ($($($name:ident $count:literal),+ => $handler:expr;)*) => {
        pub static ROWS: &[$crate::host::native::rows::Row] = &[$($({
            static REAL: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
            extern "C-unwind" fn body(saved: &$crate::arch::Saved) -> usize {
                let handler: fn($crate::host::native::rows::Call) -> usize = $handler;
                handler($crate::host::native::rows::Call::new(saved, $count, &REAL))
            }
            $crate::arch::enter_with_saved!(hook, body);
            let name = $crate::os::c_string(concat!(stringify!($name), "\0"));
            $crate::host::native::rows::Row { name, hook, real: &REAL }
        },)+)*];
    };
}
pub(super) use rows;
