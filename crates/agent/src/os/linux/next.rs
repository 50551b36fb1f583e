//! Finds the function of libc that a hook stands in for.

use super::elf::Exports;
use crate::os::strings::c_string;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The definition of a libc function that the program would have reached without the agent.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name_with_nul: &'static str) -> Next {
        Next { name: c_string(name_with_nul), address: AtomicUsize::new(0) }
    }

    /// The address, or 0 if this libc has no such function.
    #[inline(always)]
    pub fn get(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.resolve(),
            address => address,
        }
    }

    /// A name that libc lacks is sought in all modules, without the loader's lock. That search can race with `dlclose`.
    #[cold]
    fn resolve(&self) -> usize {
        let address = Exports::after_agent().find_map(|module| module.find(self.name)).unwrap_or(0);
        self.address.store(address, Relaxed);
        address
    }
}

/// The address of the next definition of a libc function, or with a type, that function.
macro_rules! next {
    ($name:ident) => {{
        static NEXT: $crate::os::Next = $crate::os::Next::new(concat!(stringify!($name), "\0"));
        NEXT.get()
    }};
    ($name:ident: fn($($argument:ty),*) $(-> $result:ty)?) => {
        std::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) $(-> $result)?>($crate::os::next!($name))
    };
}
pub(crate) use next;

/// The result of a function that this libc does not have, and that the program has found only in the agent.
#[cold]
pub fn fail_as_missing() -> usize {
    // SAFETY: errno's location is valid for the life of the thread.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    !0
}
