//! The functions that a program gets by asking for an address.

use crate::intercept::{Call, unknown};
use std::ffi::CStr;

/// A function that is newer than the table and starts with one of these makes or ends an object.
const VERBS: [&[u8]; 4] = [b"vkCreate", b"vkAllocate", b"vkDestroy", b"vkFree"];
/// It starts so too, but a display's modes belong to the display and can't be destroyed.
const MAKES_NO_OBJECT: &CStr = c"vkCreateDisplayModeKHR";

/// `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr`. The second gives a driver's own functions, past the loader.
pub fn get_address(call: &mut Call) -> usize {
    let (real, name) = (call.forward(), call.arguments[1]);
    if real == 0 || name == 0 {
        return real;
    }
    // SAFETY: the call has found a function, and so has read the name as a C string.
    let name = unsafe { CStr::from_ptr(name as _) };
    let has_effect = || VERBS.iter().any(|verb| name.to_bytes().starts_with(verb)) && name != MAKES_NO_OBJECT;
    match call.hook_for(name, real) {
        Some(hook) => hook,
        None if has_effect() => unknown::wrap(name, real),
        None => real,
    }
}
