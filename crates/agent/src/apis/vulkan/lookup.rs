//! The functions that a program gets by asking for an address.

use super::Vulkan;
use crate::intercept::Pointers;
use crate::intercept::{Call, HasOlder, unknown};
use crate::os::{Exports, Module};
use crate::record::session;
use leakline_wire::{Api, Gap};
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

impl HasOlder for Vulkan {
    /// Which addresses `vkGetDeviceProcAddr` has given can be asked only with the device, and that is not known. So it is a
    /// gap if a driver is loaded, and some module but the loader and the drivers can have asked.
    fn find_older_pointers(&self, _: &mut Pointers) {
        let is_driver = |module: Exports| module.has(c"vk_icdGetInstanceProcAddr");
        let is_loader =
            |module: Exports| module.has(c"vkCreateInstance") && module.find_variable(c"vkCreateInstance").is_none();
        let (mut has_driver, mut is_linked, mut asks) = (false, false, false);
        Module::find_map(|module| {
            let exports = Some(module.exports()).filter(|exports| !exports.is_agent())?;
            has_driver |= is_driver(exports);
            if !is_driver(exports) && !is_loader(exports) {
                for import in exports.imports() {
                    is_linked |= import.name == c"vkCreateDevice";
                    asks |= import.name == c"vkGetDeviceProcAddr";
                }
            }
            None::<()>
        });
        if has_driver && (asks || !is_linked) {
            session::report(Gap::OlderPointers(Api::Vulkan));
        }
    }
}
