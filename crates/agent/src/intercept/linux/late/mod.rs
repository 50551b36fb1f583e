//! How calls reach an agent that was loaded into a running program, where the loader has bound nothing to it.
//!
//! [`imports`] points each module's imports at the hooks, and [`pointers`] finds the addresses that the program has
//! looked up and kept. [`changes`] remembers both, to put all back when the watching is over.

mod changes;
mod imports;
mod pointers;

pub use changes::while_unloading;
pub use imports::{UnexportedHooks, bind_new_modules};
pub use pointers::uses_device_api;

use crate::os;
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Has all calls go to the hooks. It takes the loader's lock, and may call drivers. `offered` are the names of the
/// agent's that the program is to find.
pub fn bind(offered: &[&CStr]) {
    static HAS_OFFERED: AtomicBool = AtomicBool::new(false);
    if !HAS_OFFERED.swap(true, Relaxed) {
        // Without this, a new module is bound at the next `dlsym` and not before its constructors.
        os::late::offer_only(&[offered, &[c"__gmon_start__"]].concat());
    }
    imports::bind_all_modules();
    pointers::replace_all();
}

/// Puts back what [`bind`] has changed in modules. It never waits, and returns whether it could be done now.
pub fn unbind() -> bool {
    imports::stop_binding();
    changes::undo_all()
}
