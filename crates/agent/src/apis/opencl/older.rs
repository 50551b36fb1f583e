//! The ways into a driver that a program may have found before the agent was loaded.

use super::{OpenCl, dispatch};
use crate::intercept::Pointers;
use crate::intercept::{HasOlder, HasTable, stub};
use crate::os::Module;
use crate::record::session;
use leakline_wire::{Api, Gap};
use libc::c_char;
use std::ffi::CStr;

const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";
/// A driver has one or two.
const MAX_PLATFORMS: usize = 8;

impl HasOlder for OpenCl {
    /// Asks each driver that is loaded for the functions of its extensions. If no library exports the API, the loader is
    /// linked into the program, and the drivers' tables get stubs.
    fn find_older_pointers(&self, pointers: &mut Pointers) {
        let mut drivers = Vec::new();
        Module::find_map(|module| {
            let exports = Some(module.exports()).filter(|exports| !exports.has(c"clCreateBuffer"))?;
            drivers.extend(exports.find(c"clGetExtensionFunctionAddress"));
            None::<()>
        });
        let has_loader = Module::first_definition(c"clCreateBuffer").is_some();
        for get_address in drivers {
            // SAFETY: it is that function of a driver, and the platforms are that driver's.
            unsafe {
                for platform in platforms_of(get_address) {
                    add_extensions(platform, pointers);
                    if !has_loader && dispatch::patch(get_address, platform).is_none() {
                        session::report(Gap::UnseenLoader(Api::Opencl));
                    }
                }
            }
        }
    }
}

/// # Safety
/// `get_address` must be a driver's `clGetExtensionFunctionAddress`.
unsafe fn platforms_of(get_address: usize) -> Vec<usize> {
    type List = extern "C" fn(u32, *mut usize, &mut u32) -> i32;
    // SAFETY: the caller vouches for the function, which gives null or the function that it is asked for.
    let list = unsafe { std::mem::transmute::<usize, extern "C" fn(*const c_char) -> Option<List>>(get_address) };
    let (mut platforms, mut count) = ([0; MAX_PLATFORMS], 0);
    match list(LIST_PLATFORMS.as_ptr()).map(|list| list(MAX_PLATFORMS as u32, platforms.as_mut_ptr(), &mut count)) {
        Some(0) => platforms.into_iter().take(count as usize).filter(|&platform| platform != 0).collect(),
        _ => Vec::new(),
    }
}

/// # Safety
/// `platform` must come from a driver.
unsafe fn add_extensions(platform: usize, pointers: &mut Pointers) -> Option<()> {
    type GetAddress = Option<extern "C" fn(usize, *const c_char) -> usize>;
    let index = dispatch::index_of(b"clGetExtensionFunctionAddressForPlatform")?;
    // SAFETY: a platform starts with the address of its table, which has had this function since OpenCL 1.2.
    let get_address = unsafe {
        std::mem::transmute::<usize, GetAddress>(stub::unwrap(*(*(platform as *const *const usize)).add(index)))
    }?;
    for &function in OpenCl.table().functions {
        let is_in_table = dispatch::index_of(function.name.to_bytes()).is_some();
        if !is_in_table && function.name != LIST_PLATFORMS {
            pointers.add(function, get_address(platform, function.name.as_ptr()));
        }
    }
    Some(())
}
