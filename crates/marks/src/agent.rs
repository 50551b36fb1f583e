//! Finds and calls the one function that the agent exports for marks.

use std::ffi::{c_int, c_void};

type Entry = unsafe extern "C" fn(c_int, *const c_void, *const c_void, usize);

/// The numbers are fixed by `leakline_mark_v1`.
pub enum Kind {
    Pass = 1,
    Phase = 2,
    IgnoreBegin = 3,
    IgnoreEnd = 4,
    PoolAlloc = 5,
    PoolFree = 6,
}

pub fn mark(kind: Kind, a: *const c_void, b: *const c_void, n: usize) {
    if let Some(entry) = entry() {
        // SAFETY: the agent reads through no pointer but a phase's name, and that comes from a `CStr`.
        unsafe { entry(kind as c_int, a, b, n) }
    }
}

#[cfg(windows)]
pub fn entry() -> Option<Entry> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleA(name: *const std::ffi::c_char) -> *mut c_void;
        fn GetProcAddress(module: *mut c_void, name: *const std::ffi::c_char) -> Option<Entry>;
        fn GetLastError() -> u32;
        fn SetLastError(error: u32);
    }
    static ENTRY: std::sync::OnceLock<Option<Entry>> = std::sync::OnceLock::new();
    // SAFETY: the name is a C string. The agent answers for it, whichever module is asked, with a function of this type.
    *ENTRY.get_or_init(|| unsafe {
        let error = GetLastError();
        let entry = GetProcAddress(GetModuleHandleA(std::ptr::null()), c"leakline_mark_v1".as_ptr());
        SetLastError(error);
        entry
    })
}

#[cfg(not(any(target_os = "linux", windows)))]
pub fn entry() -> Option<Entry> {
    None
}

#[cfg(target_os = "linux")]
pub fn entry() -> Option<Entry> {
    // `dlsym` discards a message that waits in `dlerror`, so the look-up is done at load, before there can be one.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static AT_LOAD: extern "C" fn() = {
        extern "C" fn look_up() {
            entry();
        }
        look_up
    };
    static ENTRY: std::sync::OnceLock<Option<Entry>> = std::sync::OnceLock::new();
    // SAFETY: errno is this thread's own, the name is a C string, and the symbol is null or has the type `Entry`.
    *ENTRY.get_or_init(|| unsafe {
        let errno = *libc::__errno_location();
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"leakline_mark_v1".as_ptr());
        libc::dlerror();
        *libc::__errno_location() = errno;
        std::mem::transmute::<*mut c_void, Option<Entry>>(symbol)
    })
}
